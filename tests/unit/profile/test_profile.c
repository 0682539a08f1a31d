/* The profile value, and what is computed from it. */

#include "base/clock.h"
#include "base/error.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/heap_growth.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/methods.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

START_TEST(a_full_table_keeps_totals_and_says_who_allocated) {
    struct profile *profile = profile_new(PROFILE_ALLOC, 64 * KIB);
    for (int i = 0; i < 10000; i++) {
        char stack[64];
        snprintf(stack, sizeof stack, "A%d;B%d;Shop.Fill;new Order", i % 100, i / 100 % 100);
        add_stack(profile, stack, 1, 10);
    }
    ck_assert_int_eq(profile_total_value(profile), 100000);
    ck_assert_uint_lt(profile_memory_bytes(profile), 192 * KIB);
    ck_assert_int_eq(value_of(profile, "[overflow];Shop.Fill;new Order"),
                     10 * (int64_t)profile_get_info(profile)->stacks_overflowed);
    ck_assert(has_warning(profile, "under [overflow]"));
    profile_free(profile);
}
END_TEST

START_TEST(odd_stacks_and_amounts_are_tamed) {
    struct profile *profile = profile_new(PROFILE_CPU, PROFILE_NO_LIMIT);
    static uint32_t deep[PROFILE_MAX_DEPTH + 10];
    for (size_t i = 0; i < ARRAY_LENGTH(deep); i++)
        deep[i] = profile_frame(profile, "Recurse", NULL);
    profile_add(profile, deep, ARRAY_LENGTH(deep), 1, 30);
    profile_add(profile, NULL, 0, 1, 10);
    ck_assert_uint_eq(profile_stack_at(profile, 0).depth, PROFILE_MAX_DEPTH);
    ck_assert(has_warning(profile, "75.0% is under [truncated]"));
    ck_assert(has_warning(profile, "25.0% is in stacks with an [unknown]"));
    profile_add(profile, deep, 1, -5, INT64_MAX);
    ck_assert_int_eq(profile_total_value(profile), INT64_MAX);
    ck_assert_int_eq(profile_total_count(profile), 2);
    profile_free(profile);
}
END_TEST

static struct profile *window(const char *lines, int64_t start_s, const char *pid, const char *source) {
    struct error err;
    struct profile *profile = profile_of(PROFILE_CPU, lines);
    struct profile_info *info = profile_edit_info(profile);
    *info =
        (struct profile_info){.start_ns = start_s * NS_PER_SECOND, .duration_ns = 10 * NS_PER_SECOND, .events_lost = 2};
    snprintf(info->source, sizeof info->source, "%s", source);
    profile_set_label(profile, "pid", pid, &err);
    profile_set_label(profile, "service", "shop", &err);
    profile_add_note(profile, "An estimate.", &err);
    return profile;
}

START_TEST(merging_adds_stacks_and_reconciles_facts) {
    struct error err;
    struct profile *first = window("Main;A 5\nMain;B 7", 100, "1", "kernel");
    struct profile *second = window("Main;C 1\nMain;B 3", 130, "2", "runtime");
    profile_edit_info(second)->in_bursts = true;
    profile_edit_info(second)->observed_ns = 2 * NS_PER_SECOND;
    struct profile *sum = profile_new(PROFILE_CPU, MIB);
    ck_assert_int_eq(profile_merge(sum, second, &err), 0);
    ck_assert_int_eq(profile_merge(sum, first, &err), 0);

    ck_assert_uint_eq(profile_stack_count(sum), 3);
    ck_assert_int_eq(value_of(sum, "Main;B"), 10);
    ck_assert_int_eq(profile_get_info(sum)->start_ns, 100 * NS_PER_SECOND);
    ck_assert_int_eq(profile_get_info(sum)->duration_ns, 40 * NS_PER_SECOND);
    ck_assert_int_eq(profile_covered_ns(sum), 20 * NS_PER_SECOND);
    ck_assert_str_eq(profile_get_info(sum)->source, "runtime and kernel");
    ck_assert_str_eq(profile_get_label(sum, "service"), "shop");
    ck_assert_ptr_null(profile_get_label(sum, "pid"));
    ck_assert_uint_eq(profile_note_count(sum), 1);
    ck_assert(has_warning(sum, "4 events were lost"));
    ck_assert(has_warning(sum, "Observed 60.0%"));
    profile_free(first);
    profile_free(second);
    profile_free(sum);
}
END_TEST

static int64_t filtered_total(const char *focus, const char *ignore) {
    struct error err;
    struct profile *profile = profile_of(PROFILE_ALLOC, "Main;Shop.Checkout;new System.Byte[] 1\nMain;[GC] 10\n"
                                                        "Main;Shop.Browse;List<Int32>.Add 100\nMain;operator+(x 1000");
    struct profile_filter *filter = NULL;
    struct profile *kept = NULL;
    ck_assert_int_eq(profile_filter_new(focus, ignore, &filter, &err), 0);
    ck_assert_int_eq(profile_filter_apply(filter, profile, &kept, &err), 0);
    int64_t total = profile_total_value(kept);
    profile_filter_free(filter);
    profile_free(kept);
    profile_free(profile);
    return total;
}

START_TEST(filters_take_names_as_typed_and_expressions) {
    ck_assert_int_eq(filtered_total("checkout", NULL), 1);
    ck_assert_int_eq(filtered_total("Byte[]", NULL), 1);
    ck_assert_int_eq(filtered_total("[GC]", NULL), 10);
    ck_assert_int_eq(filtered_total(NULL, "[GC]|Browse"), 1001);
    ck_assert_int_eq(filtered_total("List<Int32>", NULL), 100);
    ck_assert_int_eq(filtered_total("operator+(", NULL), 1000);
    ck_assert_int_eq(filtered_total("^Shop\\.(Checkout|Browse)$", NULL), 101);
    ck_assert_int_eq(filtered_total("^Shop.[A-B]", NULL), 100);
    ck_assert_int_eq(filtered_total("Shop", "Add"), 1);
    ck_assert_int_eq(filtered_total("Nothing", NULL), 0);
}
END_TEST

static void assert_row(const struct method_table *table, size_t index, const char *name, int64_t self, int64_t total) {
    ck_assert_uint_lt(index, table->count);
    ck_assert_str_eq(table->rows[index].name, name);
    ck_assert_int_eq(table->rows[index].self, self);
    ck_assert_int_eq(table->rows[index].total, total);
}

START_TEST(tables_count_recursion_once_and_look_past_types) {
    struct error err;
    struct profile *profile = profile_of(PROFILE_ALLOC, "App.Main;App.Walk;App.Walk;App.Walk;new Node 30\n"
                                                        "App.Main;App.Walk;System.String.Concat;new System.String 50\n"
                                                        "App.Main;new Node 20");
    struct method_table table;
    ck_assert_int_eq(method_table_of_methods(profile, false, &table, &err), 0);
    assert_row(&table, 0, "System.String.Concat", 50, 50);
    assert_row(&table, 1, "App.Walk", 30, 80);
    assert_row(&table, 2, "App.Main", 20, 100);
    uint32_t walk = table.rows[1].frame;
    method_table_free(&table);

    ck_assert_int_eq(method_table_of_sites(profile, false, &table, &err), 0);
    assert_row(&table, 0, "App.Walk", 80, 80);
    method_table_free(&table);

    ck_assert_int_eq(method_table_of_types(profile, true, &table, &err), 0);
    assert_row(&table, 0, "new Node", 2, 2);
    method_table_free(&table);

    ck_assert_int_eq(method_table_of_callers(profile, walk, false, &table, &err), 0);
    assert_row(&table, 0, "App.Walk", 30, 30);
    assert_row(&table, 1, "App.Main", 0, 80);
    method_table_free(&table);
    profile_free(profile);
}
END_TEST

START_TEST(only_what_keeps_growing_is_a_leak) {
    struct error err;
    struct heap_growth *growth = heap_growth_new(PROFILE_HEAP, MIB);
    for (int64_t minute = 0; minute < 30; minute++) {
        struct profile *heap = profile_new(PROFILE_HEAP, MIB);
        *profile_edit_info(heap) = (struct profile_info){.start_ns = (1 + minute) * NS_PER_MINUTE, .duration_ns = 1};
        const struct {
            const char *stack;
            int64_t megabytes;
        } shapes[] = {
            {"Steady", 5 + minute},
            {"Stairs", minute / 3 * 6},
            {"Late", minute < 22 ? 0 : (minute - 21) * 3},
            {"Level", 900},
            {"FilledCache", MIN(minute, 12) * 50},
            {"Step", minute < 25 ? 0 : 400},
            {"Sawtooth", 10 + minute % 6 * 40},
            {"Freed", minute < 28 ? minute * 10 : 0},
        };
        for (size_t i = 0; i < ARRAY_LENGTH(shapes); i++)
            add_stack(heap, shapes[i].stack, 0, shapes[i].megabytes * 1000000);
        ck_assert_int_eq(heap_growth_add(growth, heap, &err), 0);
        profile_free(heap);
    }
    heap_growth_end_process(growth);
    const struct profile *rates = heap_growth_rates(growth);
    ck_assert_double_eq_tol((double)value_of(rates, "Steady"), 60e6, 1e3);
    ck_assert_double_eq_tol((double)value_of(rates, "Stairs"), 120e6, 6e6);
    ck_assert_double_eq_tol((double)value_of(rates, "Late"), 180e6, 1e3);
    ck_assert_int_eq(value_of(rates, "Sawtooth"), 0);
    ck_assert_uint_eq(profile_stack_count(rates), 3);
    const struct profile *stopped = heap_growth_stopped(growth);
    ck_assert_int_eq(value_of(stopped, "FilledCache"), 600000000);
    ck_assert_int_eq(value_of(stopped, "Step"), 400000000);
    ck_assert_uint_eq(profile_stack_count(stopped), 2);
    heap_growth_free(growth);
}
END_TEST

/* The leak runs for so many minutes, and then its service is idle for 16. */
static int64_t gain_of_idle_leak(int64_t leaking_minutes, bool began_empty) {
    struct error err;
    struct heap_growth *growth = heap_growth_new(PROFILE_NATIVE, MIB);
    if (began_empty)
        heap_growth_begin_empty(growth);
    for (int64_t minute = 1; minute <= leaking_minutes + 16; minute++) {
        struct profile *level = profile_new(PROFILE_NATIVE, MIB);
        *profile_edit_info(level) = (struct profile_info){.start_ns = minute * NS_PER_MINUTE, .duration_ns = 1};
        add_stack(level, "Leak", 0, MIN(minute, leaking_minutes) * 10000000);
        add_stack(level, "Sawtooth", 0, 10000000 + minute % 6 * 40000000);
        ck_assert_int_eq(heap_growth_add(growth, level, &err), 0);
        profile_free(level);
    }
    heap_growth_end_process(growth);
    ck_assert_uint_eq(profile_stack_count(heap_growth_rates(growth)), 0);
    ck_assert_int_eq(value_of(heap_growth_stopped(growth), "Sawtooth"), 0);
    int64_t gain = value_of(heap_growth_stopped(growth), "Leak");
    heap_growth_free(growth);
    return gain;
}

START_TEST(a_leak_is_named_after_its_service_has_gone_idle) {
    ck_assert_int_eq(gain_of_idle_leak(10, false), 90000000);
    ck_assert_int_eq(gain_of_idle_leak(10, true), 100000000);
    ck_assert_int_eq(gain_of_idle_leak(1, true), 10000000);
    ck_assert_int_eq(gain_of_idle_leak(1, false), 0);
}
END_TEST

TEST_MAIN(a_full_table_keeps_totals_and_says_who_allocated, odd_stacks_and_amounts_are_tamed,
          merging_adds_stacks_and_reconciles_facts, filters_take_names_as_typed_and_expressions,
          tables_count_recursion_once_and_look_past_types, only_what_keeps_growing_is_a_leak,
          a_leak_is_named_after_its_service_has_gone_idle)
