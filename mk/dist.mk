# `make dist` gives one static program in a tarball, and `make tool` a .NET tool package of it. Both go to build/dist.
# ARCH is Debian's name of the architecture. Another than this machine's is cross-built: `make dist ARCH=arm64`.
HOST_ARCH := $(patsubst x86_64,amd64,$(patsubst aarch64,arm64,$(shell uname -m)))
ARCH := $(HOST_ARCH)
CROSS := $(filter-out $(HOST_ARCH),$(ARCH))
DIST_CC := $(if $(CROSS),aarch64-linux-gnu-gcc,$(CC))

# The objects are those of the usual build. Only what they are linked with differs.
DIST_OBJECTS = $(patsubst %.c,build$(CROSS:%=/%)/obj/%.o,daemon/main.c $(SOURCES) $(GENERATED_SOURCES) $(wildcard static/*.c))
STATIC := build/static/$(ARCH)
STATIC_BUILT := $(STATIC)/lib/libcurl.a $(STATIC)/lib/libmicrohttpd.a
DIST_NAME := build/dist/dotprof-$(VERSION)-linux-$(ARCH)
PACK = static/pack.sh $(1) $(VERSION) $(ARCH) $@

.PHONY: dist dist-files dist-sources tool

dist:
	@$(if $(filter-out arm64,$(CROSS)),$(error ARCH may be $(HOST_ARCH), or arm64 for a cross build))
	@scripts/install-packages.sh build dist
	@+$(if $(CROSS),$(REMAKE) $(CROSS)-setup)
	@+$(REMAKE) dist-files
	@ls $(DIST_NAME).tar.gz

dist-files: $(DIST_NAME).tar.gz $(STATIC)/image-base.tar

$(STATIC)/fetched.ok: static/packages.txt
	@static/fetch.sh libraries $(ARCH) $(@D)
	@touch $@

$(STATIC)/lib/libcurl.a: LIBRARY := curl
$(STATIC)/lib/libmicrohttpd.a: LIBRARY := libmicrohttpd
$(STATIC_BUILT): $(STATIC)/fetched.ok static/build-library.sh
	@MAKEFLAGS=-j$$(nproc) CC='$(DIST_CC)' static/build-library.sh $(LIBRARY) $(STATIC)

# Expanded late, because fragments that are read after this one may generate sources.
.SECONDEXPANSION:
$(STATIC)/dotprof: $$(DIST_OBJECTS) $(STATIC_BUILT) static/data.S static/link.sh
	@echo "  LD  $@"
	@CC='$(DIST_CC)' static/link.sh $(@D) $(filter %.o,$^)

$(DIST_NAME).tar.gz: $(STATIC)/dotprof static/pack.sh static/notice.txt LICENSE
	@$(call PACK,program)

$(STATIC)/image-base.tar: $(STATIC)/fetched.ok static/pack.sh
	@$(call PACK,image-base)

# What the LGPL asks of whoever publishes the program.
dist-sources: dist
	@static/fetch.sh lgpl-sources $(ARCH) $(STATIC)
	@static/pack.sh sources $(VERSION) $(ARCH) $(DIST_NAME)-sources.tar
	@ls $(DIST_NAME)-sources.tar

# The package holds every architecture that `make dist` has built.
tool: dist
	@tool/pack.sh $(VERSION) build/dist

build/unit/static/test_utf16: build/obj/static/utf16.o
build/asan/unit/static/test_utf16: build/asan/obj/static/utf16.o
build/arm64/unit/static/test_utf16: build/arm64/obj/static/utf16.o
