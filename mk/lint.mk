# `make lint` checks every language; `make format` rewrites the C and the C#.
LINTED_C := $(sort $(shell find $(wildcard $(SOURCE_DIRS) scripts static tests) -name '*.[ch]'))
LINTED_SHELL := .ci/run $(sort $(shell find $(wildcard scripts static tests tool) -name '*.sh'))
FORMAT_CSHARP = scripts/dotnet.sh format whitespace --folder . --include samples tests tool

.PHONY: lint lint-all lint-format lint-tidy lint-shell lint-python lint-csharp format

lint:
	@scripts/install-packages.sh build lint
	@+$(REMAKE) --keep-going lint-all

lint-all: lint-format lint-shell lint-python lint-js lint-csharp lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(LINTED_C)

# A file is checked again only when it, a header or the checks have changed.
lint-tidy: $(patsubst %.c,build/tidy/%.ok,$(filter %.c,$(LINTED_C)))

# Expanded late, because fragments that are read after this one generate headers too.
.SECONDEXPANSION:
build/tidy/%.ok: %.c $(filter %.h,$(LINTED_C)) .clang-tidy | $$(GENERATED_HEADERS)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- -std=c11 -fno-caret-diagnostics $(PROJECT_CPPFLAGS)
	@touch $@

lint-shell:
	@shellcheck --external-sources $(LINTED_SHELL)

lint-python:
	@/usr/bin/python3 -m flake8

# Compiler warnings are errors wherever C# is built.
lint-csharp:
	@$(FORMAT_CSHARP) --verify-no-changes

format:
	clang-format -i $(LINTED_C)
	$(FORMAT_CSHARP)
