#include "base/clock.h"
#include "base/random.h"
#include "daemon/snapshot/estimate.h"
#include "tests/unit/support/suite.h"

#include <string.h>

static const struct heap_size UNKNOWN_SIZE;

static struct headroom with_memory(int64_t bytes) {
    const struct room plenty = {INT64_MAX, ""};
    return (struct headroom){true, plenty, plenty, {bytes, "a limit"}, plenty, .stack_bytes = 8 * MIB};
}

static struct snapshot_look look_at(int64_t objects) {
    struct headroom plenty = with_memory(INT64_MAX);
    return (struct snapshot_look){{plenty, plenty, false}, objects * 24, .has_census = true, {objects, objects}};
}

START_TEST(the_buffer_and_our_own_memory_together_never_take_what_is_free) {
    struct random random = {15};
    int accepted = 0;
    for (int i = 0; i < 10000; i++) {
        struct snapshot_look look = look_at((int64_t)(random_fraction(&random) * 3e7));
        int64_t theirs = (int64_t)(4 * MIB) + (int64_t)(random_fraction(&random) * 4e9);
        int64_t ours = (int64_t)(4 * MIB) + (int64_t)(random_fraction(&random) * 4e9);
        look.rooms = (struct snapshot_rooms){with_memory(theirs), with_memory(ours), i % 2 == 0};
        struct snapshot_estimate estimate = snapshot_estimate(&look, &UNKNOWN_SIZE, 10);
        int64_t buffer = (int64_t)snapshot_buffer_bytes(&estimate, &look.rooms);
        int64_t own = snapshot_own_room_bytes(&estimate, &look.rooms);
        ck_assert_int_lt(buffer, theirs);
        ck_assert_int_lt(own + (look.rooms.is_shared ? MIN(buffer, estimate.inside_bytes) : 0), ours);
        if (snapshot_judge(&estimate, &look.rooms, NS_PER_DAY, &(struct error){0}) < 0)
            continue;
        accepted++;
        ck_assert_int_gt(buffer + (int64_t)MIB, estimate.inside_bytes);
        ck_assert_int_ge(own, estimate.own_bytes);
    }
    ck_assert(accepted > 1000 && accepted < 9000);
}
END_TEST

START_TEST(a_cpu_quota_stretches_the_pause) {
    struct snapshot_look look = look_at(1000000);
    int64_t free_ns = snapshot_estimate(&look, &UNKNOWN_SIZE, 10).pause_ns;
    look.cores = 4;
    ck_assert_int_eq(snapshot_estimate(&look, &UNKNOWN_SIZE, 10).pause_ns, free_ns);
    look.cores = 0.25;
    ck_assert_int_eq(snapshot_estimate(&look, &UNKNOWN_SIZE, 10).pause_ns, 4 * free_ns);
}
END_TEST

START_TEST(without_a_census_the_heap_is_taken_to_hold_the_smallest_objects) {
    struct snapshot_look look = look_at(1000000);
    look.has_census = false;
    ck_assert_int_eq(snapshot_estimate(&look, &UNKNOWN_SIZE, 10).objects, 1000000);
    struct heap_size size = {true, 12000000, 9600000};
    ck_assert_int_eq(snapshot_estimate(&look, &size, 10).objects, 100000);
    look.anonymous_bytes = -1;
    struct snapshot_estimate estimate = snapshot_estimate(&look, &UNKNOWN_SIZE, 10);
    struct error err;
    ck_assert_int_eq(snapshot_judge(&estimate, &look.rooms, NS_PER_DAY, &err), -EBUSY);
    ck_assert_ptr_nonnull(strstr(err.text, "unknown"));
}
END_TEST

TEST_MAIN(the_buffer_and_our_own_memory_together_never_take_what_is_free, a_cpu_quota_stretches_the_pause,
          without_a_census_the_heap_is_taken_to_hold_the_smallest_objects)
