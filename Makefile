# `make` builds build/dotprof and needs no .NET. The other targets are in mk/.
.DEFAULT_GOAL := all
.SUFFIXES:
.SECONDARY:
.DELETE_ON_ERROR:

VERSION := 0.1.0
PACKAGES := libuv jansson sqlite3 libmicrohttpd libcurl zlib libxxhash libelf libdw libmd libsystemd ncursesw

CFLAGS ?= -O2 -g
# Another compiler's warnings must not stop a user's build. CI and the tests set this to -Werror.
WERROR ?=
PROJECT_CFLAGS = -std=c11 -Wall -Wextra $(WERROR) -Wshadow -Wstrict-prototypes -Wformat-security -Wvla -pthread
PROJECT_CPPFLAGS := -I. -Ibuild/gen -D_GNU_SOURCE -DDOTPROF_VERSION='"$(VERSION)"' \
    $(shell pkg-config --cflags $(PACKAGES) 2>/dev/null)
PROJECT_LIBS = $(shell pkg-config --libs $(PACKAGES)) -lprotobuf-nanopb -lm -pthread
HARDENING := -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
SANITIZERS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

SOURCE_DIRS := base intern nettrace ipc config daemon
SOURCES := $(filter-out daemon/main.c,$(sort $(shell find $(wildcard $(SOURCE_DIRS)) -name '*.c')))
PROTOS := $(sort $(shell find daemon -name '*.proto'))
GENERATED_SOURCES := $(PROTOS:%.proto=build/gen/%.pb.c)
GENERATED_HEADERS := $(PROTOS:%.proto=build/gen/%.pb.h)

# Fragments may add to GENERATED_SOURCES, GENERATED_HEADERS and PROJECT_LIBS.
include $(sort $(wildcard mk/*.mk))

.PHONY: all asan clean
all: build/dotprof
asan: build/asan/dotprof

clean:
	rm -rf build

build/gen/%.pb.c build/gen/%.pb.h: %.proto
	@mkdir -p $(@D)
	nanopb_generator.py --quiet --output-dir=build/gen $<

# A source is built as shipped under build/, with sanitizers under build/asan/, and for arm64 under build/arm64/.
define variant
$(1)/obj/%.o: %.c | $$(GENERATED_HEADERS)
	@mkdir -p $$(@D)
	@echo "  CC  $$@"
	@$$(CC) $$(PROJECT_CPPFLAGS) $$(CPPFLAGS) $$(PROJECT_CFLAGS) $$(CFLAGS) $(2) -MMD -MP -c $$< -o $$@

$(1)/libdotprof.a: $$(patsubst %.c,$(1)/obj/%.o,$$(SOURCES) $$(GENERATED_SOURCES))
	@rm -f $$@
	@$$(AR) qcs $$@ $$^

$(1)/dotprof: $(1)/obj/daemon/main.o $$(patsubst %.c,$(1)/obj/%.o,$$(SOURCES) $$(GENERATED_SOURCES))
	@echo "  LD  $$@"
	@$$(CC) $$(CFLAGS) $(2) -Wl,-z,relro,-z,now $$(LDFLAGS) $$^ $$(PROJECT_LIBS) -o $$@

$(1)/unit/%: $(1)/obj/tests/unit/%.o $$(UNIT_SUPPORT:%.c=$(1)/obj/%.o) $(1)/libdotprof.a
	@mkdir -p $$(@D)
	@$$(CC) $$(CFLAGS) $(2) $$(LDFLAGS) $$(UNIT_LDFLAGS) $$^ $$(UNIT_LIBS) $$(PROJECT_LIBS) -o $$@
endef
$(eval $(call variant,build,$(HARDENING)))
$(eval $(call variant,build/asan,$(SANITIZERS) -Werror))
$(eval $(call variant,build/arm64,$(HARDENING)))

-include $(shell find build/obj build/asan/obj build/arm64/obj -name '*.d' 2>/dev/null)
