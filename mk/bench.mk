# What tests/bench/bench_history.py builds for itself.
build/bench/draw_day: build/obj/tests/bench/draw_day.o build/obj/tests/bench/stack_urn.o build/libdotprof.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(PROJECT_LIBS) -o $@
