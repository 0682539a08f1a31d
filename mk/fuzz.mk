# `make fuzz` runs each tests/fuzz/fuzz_*.c under libFuzzer; `make fuzz F=pprof FUZZ_SECONDS=60` runs one, briefly.
# A failing input is left in build/fuzz/findings, and `build/fuzz/fuzz_NAME FILE` repeats it.
F := *
FUZZ_SECONDS := 600
FUZZERS := $(patsubst tests/fuzz/%.c,%,$(sort $(wildcard tests/fuzz/fuzz_$(F).c)))
FUZZ_SUPPORT := tests/fuzz/folder.c tests/fuzz/small_history.c tests/unit/support/trace_writer.c
FUZZ_OBJECTS = $(patsubst %.c,build/fuzz/obj/%.o,$(SOURCES) $(GENERATED_SOURCES) $(FUZZ_SUPPORT))

.PHONY: fuzz fuzz-all

fuzz:
	@scripts/install-packages.sh build test fuzz
	@scripts/install-dotnet.sh tests
	@+$(REMAKE) --keep-going fuzz-all

fuzz-all: $(FUZZERS:%=run-%)

run-fuzz_%: build/fuzz/fuzz_% build/fuzz/seeds.ok
	@mkdir -p build/fuzz/corpus/$* build/fuzz/findings
	@echo "FUZZ  $* for $(FUZZ_SECONDS) s, with its log in build/fuzz/$*.log"
	@$< -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -timeout=25 -close_fd_mask=3 \
	    -artifact_prefix=build/fuzz/findings/$*- build/fuzz/corpus/$* build/fuzz/seeds/$* 2>build/fuzz/$*.log || \
	    { tail -n 60 build/fuzz/$*.log; exit 1; }
	@echo "FUZZ  $*: $$(tail -n 1 build/fuzz/$*.log), no finding"

build/fuzz/seeds.ok: tests/fuzz/record_seeds.py tests/fuzz/made_up_seeds.py | build/dotprof build/fuzz/cut_seeds
	PYTHONPATH=tests/live /usr/bin/python3 $< build/fuzz/seeds
	@touch $@

build/fuzz/cut_seeds: build/obj/tests/fuzz/cut_seeds.o build/libdotprof.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(PROJECT_LIBS) -o $@

.SECONDEXPANSION:
build/fuzz/obj/%.o: %.c | $$(GENERATED_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $@"
	@clang $(PROJECT_CPPFLAGS) -std=c11 -g $(SANITIZERS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

build/fuzz/libdotprof.a: $$(FUZZ_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

build/fuzz/fuzz_proc: FUZZ_LDFLAGS := -Wl,--wrap=open,--wrap=openat,--wrap=opendir,--wrap=stat,--wrap=lstat,--wrap=readlink
build/fuzz/fuzz_heap: FUZZ_LDFLAGS := -Wl,--wrap=loaded_assemblies_visit
build/fuzz/fuzz_utf16: build/fuzz/obj/static/utf16.o
build/fuzz/fuzz_%: build/fuzz/obj/tests/fuzz/fuzz_%.o build/fuzz/libdotprof.a
	@clang $(SANITIZERS) -fsanitize=fuzzer $(FUZZ_LDFLAGS) $^ $(PROJECT_LIBS) -o $@

-include $(shell find build/fuzz/obj -name '*.d' 2>/dev/null)
