# `make arm64` cross-builds build/arm64/dotprof on Debian. `make test-arm64` runs the unit tests and tests/arm64 on an
# emulated machine; `make test-arm64 T=walk K=callers` picks unit tests by their file and live tests by their name.
ARM64_SYSROOT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/dotprof/arm64/sysroot
ARM64_PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(ARM64_SYSROOT) PKG_CONFIG_PATH= \
    PKG_CONFIG_LIBDIR=$(ARM64_SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_SYSROOT)/usr/share/pkgconfig pkg-config
ARM64_UNIT_PROGRAMS = $(UNIT_TESTS:%=build/arm64/unit/%)

# Debian gives a library the same name on every architecture, so only the places to look in differ.
build/arm64/%: CC = aarch64-linux-gnu-gcc --sysroot=$(ARM64_SYSROOT)
build/arm64/%: AR = aarch64-linux-gnu-ar
build/arm64/%: PROJECT_CPPFLAGS := $(filter-out -I/%,$(PROJECT_CPPFLAGS)) \
    $(shell $(ARM64_PKG_CONFIG) --cflags-only-I $(PACKAGES) 2>/dev/null)

.PHONY: arm64 arm64-setup test-arm64

arm64-setup:
	@scripts/install-packages.sh build arm64
	@scripts/install-arm64.sh

arm64: arm64-setup
	@+$(REMAKE) build/arm64/dotprof

test-arm64: export WERROR := -Werror
test-arm64: arm64-setup
	@scripts/install-packages.sh qemu
	@scripts/install-dotnet.sh tests
	@+$(REMAKE) --silent build/arm64/dotprof $(ARM64_UNIT_PROGRAMS)
	@PYTHONPATH=tests/live /usr/bin/python3 tests/arm64/emulate.py $(if $(K),-k '$(K)') $(ARM64_UNIT_PROGRAMS)
