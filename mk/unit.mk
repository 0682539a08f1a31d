# `make unit` runs every unit test, as shipped and under the sanitizers; `make unit T=map` only the tests/unit/*/test_map.c.
T := *
UNIT_JOBS := 3
UNIT_TESTS := $(patsubst tests/unit/%.c,%,$(sort $(wildcard tests/unit/*/test_$(T).c)))
UNIT_PROGRAMS := $(UNIT_TESTS:%=build/unit/%) $(UNIT_TESTS:%=build/asan/unit/%)
UNIT_SUPPORT := $(wildcard tests/unit/support/*.c)
UNIT_LDFLAGS := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=emalloc
UNIT_LIBS = $(shell pkg-config --libs check)

.PHONY: unit
unit: $(UNIT_PROGRAMS)
	@printf '%s\n' $^ | xargs --max-procs=$(UNIT_JOBS) --max-args=1 env
