# The targets that first install what they need. Each builds in a second make, which then finds the new libraries.
REMAKE = $(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

# `make bench B=convert` runs only tests/bench/bench_convert.py.
B := *

.PHONY: run sample test test-all test-setup bench

run:
	@scripts/install-packages.sh build
	@+$(REMAKE) all sample
	@scripts/run-sample.sh

sample: build/shop/shop.dll

# The empty folder as the only package source keeps the build off the network.
build/shop/shop.dll: $(wildcard samples/shop/*.cs samples/shop/*.csproj)
	@mkdir -p build/no-packages
	@scripts/dotnet.sh build samples/shop --configuration Release --verbosity quiet --disable-build-servers \
	    --source $(CURDIR)/build/no-packages --artifacts-path build/msbuild -p:OutDir=$(CURDIR)/$(@D)/
	@touch $@

test-setup unit: export WERROR := -Werror
test-setup:
	@scripts/install-packages.sh build test deb
	@scripts/install-dotnet.sh tests
	@+$(REMAKE) --silent all sample $(UNIT_PROGRAMS) node_modules/.package-lock.json

test: test-setup
	@scripts/run-tests.sh

# Every live test on every runtime that it applies to, and those that need large downloads.
test-all: test-setup
	@scripts/install-packages.sh large
	@scripts/run-tests.sh --all-runtimes --large

bench:
	@scripts/install-packages.sh build test bench
	@scripts/install-dotnet.sh peers
	@+$(REMAKE) all node_modules/.package-lock.json
	@scripts/run-benchmarks.sh $(sort $(wildcard tests/bench/bench_$(B).py))

# Plain `make` installs nothing, but says what is missing before the compiler does.
OLDEST_VERSIONS := 'libuv >= 1.40' 'jansson >= 2.13' 'sqlite3 >= 3.34' 'libmicrohttpd >= 0.9.72' 'libcurl >= 7.74' \
    'libxxhash >= 0.8' 'libdw >= 0.183'
GENERATED_HEADERS += build/gen/libraries.ok
build/gen/libraries.ok:
	@pkg-config --exists --print-errors $(PACKAGES) && command -v nanopb_generator.py >/dev/null || \
	    { echo "Libraries are missing. On Debian, run: scripts/install-packages.sh build" >&2; exit 1; }
	@for needed in $(OLDEST_VERSIONS); do pkg-config --exists "$$needed" || { too_old=1; \
	    echo "dotprof needs $$needed, but this machine has $$(pkg-config --modversion $${needed%% *})." >&2; }; done; \
	    test -z "$$too_old"
	@echo 'struct perf_event_attr probe = {.inherit_thread = 1};' | \
	    $(CC) $(CPPFLAGS) -include linux/perf_event.h -fsyntax-only -x c - || \
	    { echo "dotprof needs a C compiler and the headers of Linux 5.13 or later." >&2; exit 1; }
	@mkdir -p $(@D) && touch $@
