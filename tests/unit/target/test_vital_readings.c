#include "daemon/collect/runtime_vitals.h"
#include "daemon/profile/life.h"
#include "daemon/target/usage_vitals.h"
#include "tests/unit/support/gc_events.h"
#include "tests/unit/support/suite.h"

#include <signal.h>
#include <sys/wait.h>

static double value_of(const struct vitals *vitals, enum vital vital) {
    return vitals_have(vitals, vital) ? vitals->values[vital] : -1;
}

/* The fields that matter, as a runtime lays them out. Its interval is 5 s. */
static struct vitals count(struct counter_memory *memory, int64_t time_s, const char *name, double value) {
    static const struct nettrace_field fields[] = {{"Name", .type = NETTRACE_TYPE_STRING},
                                                   {"Mean", .type = NETTRACE_TYPE_DOUBLE},
                                                   {"IntervalSec", .type = NETTRACE_TYPE_FLOAT}};
    const struct nettrace_metadata metadata = {.name = "EventCounters", .fields = fields, .field_count = 3};
    struct gc_event payload = {0};
    for (size_t i = 0; i <= strlen(name); i++)
        gc_event_put(&payload, (uint64_t)name[i], 2);
    memcpy(payload.bytes + payload.size, &value, 8);
    memcpy(payload.bytes + payload.size + 8, &(float){5}, 4);
    struct event event = {.body = {.metadata = &metadata,
                                   .time_ns = time_s * NS_PER_SECOND,
                                   .payload = payload.bytes,
                                   .payload_size = payload.size + 12}};
    struct vitals read = {0};
    vitals_of_counter(memory, &event, &read);
    return read;
}

static double errors_at(struct counter_memory *memory, int64_t time_s, double total) {
    struct vitals read = count(memory, time_s, "failed-requests", total);
    return value_of(&read, VITAL_REQUEST_ERRORS);
}

START_TEST(a_total_gives_no_rate_across_a_gap) {
    struct counter_memory memory = {0};
    ck_assert(errors_at(&memory, 5, 1000) == -1);
    ck_assert(errors_at(&memory, 10, 1010) == 2);
    ck_assert(errors_at(&memory, 60, 1500) == -1);
    ck_assert(errors_at(&memory, 65, 1500) == 0);
    memory = (struct counter_memory){0};
    ck_assert(count(&memory, 5, "requests-per-second", 100).values[VITAL_REQUESTS] == 20);
    count(&memory, 5, "total-requests", 100);
    ck_assert(errors_at(&memory, 5, 25) == 5);
    ck_assert(count(&memory, 5, "current-requests", -3).known == 0 && count(&memory, 5, "other", 1).known == 0);
}
END_TEST

START_TEST(what_was_not_heard_whole_is_absent) {
    struct event_totals before = {0};
    struct event_totals now = {.gc = {.collections = {3, 0, 1}, .pause_ns = NS_PER_SECOND}, .starvations = 1};
    struct vitals unheard = {0}, heard = {0}, lossy = {0};
    vitals_of_events(&before, &now, &unheard);
    now.gc_feed.listened_ns = 2 * NS_PER_SECOND;
    vitals_of_events(&before, &now, &heard);
    now.gc_feed.events_lost = 1;
    vitals_of_events(&before, &now, &lossy);
    ck_assert(unheard.known == 0 && lossy.known == 0);
    ck_assert(value_of(&heard, VITAL_COLLECTIONS) == 2 && value_of(&heard, VITAL_PAUSE) == 0.5);
    ck_assert(value_of(&heard, VITAL_POOL_STARVATIONS) == -1 && value_of(&heard, VITAL_HEAP) == -1);
}
END_TEST

static bool adjust(uint32_t *goal, uint32_t id, uint32_t threads, uint32_t reason) {
    struct gc_event payload = gc_event_of(id, (uint32_t[]){0, 0, threads, reason}, 4);
    struct event event = {.body = {.metadata = &(struct nettrace_metadata){.id = id},
                                   .payload = payload.bytes,
                                   .payload_size = payload.size}};
    return pool_adjustment_is_starvation(&event, goal);
}

START_TEST(only_growth_for_blocked_threads_is_starvation) {
    uint32_t goal = 0;
    ck_assert(!adjust(&goal, 55, 4, 3));
    ck_assert(adjust(&goal, 55, 5, 6));
    ck_assert(adjust(&goal, 55, 6, 8));
    ck_assert(!adjust(&goal, 55, 2, 8));
    ck_assert(!adjust(&goal, 57, 9, 6));
}
END_TEST

START_TEST(usage_gives_rates_between_two_readings) {
    const struct cgroup_state cgroup = {.memory_limit_bytes = INT64_MAX, .quota = {0.5, 10, 1, 0}};
    struct usage before = {NS_PER_SECOND, .cgroup = cgroup, .delays = (struct thread_delay[]){{1, 100}, {2, 900}},
                           .delay_count = 2};
    struct usage now = {3 * NS_PER_SECOND,
                        NS_PER_SECOND,
                        500,
                        400,
                        .descriptors = -1,
                        .cgroup = cgroup,
                        .delays = (struct thread_delay[]){{1, 100 + NS_PER_SECOND}, {3, NS_PER_SECOND}},
                        .delay_count = 2};
    now.cgroup.quota = (struct cgroup_quota){0.5, 30, 16, NS_PER_SECOND};
    struct vitals first = {0}, second = {0};
    vitals_of_usage(&(struct usage){0}, &now, 401, &first);
    vitals_of_usage(&before, &now, 150, &second);
    ck_assert(value_of(&first, VITAL_RESIDENT) == 500 && value_of(&first, VITAL_CPU) == -1);
    ck_assert(value_of(&first, VITAL_NATIVE) == -1 && value_of(&second, VITAL_NATIVE) == 250);
    ck_assert(value_of(&second, VITAL_CPU) == 0.5 && value_of(&second, VITAL_CPU_WAIT) == 1);
    ck_assert(value_of(&second, VITAL_THROTTLED_SHARE) == 0.75 && value_of(&second, VITAL_THROTTLED_TIME) == 0.5);
    ck_assert(value_of(&second, VITAL_MEMORY_LIMIT) == -1 && value_of(&second, VITAL_DESCRIPTORS) == -1);
}
END_TEST

START_TEST(an_end_is_judged_by_what_was_seen) {
    static const struct {
        struct exit_signs signs;
        const char *text;
    } CASES[] = {
        {{true, W_EXITCODE(3, 0), STREAM_END_BROKEN, OOM_IN_ITS_GROUP}, "exited with code 3"},
        {{true, SIGSEGV, STREAM_END_BROKEN, OOM_IN_ITS_GROUP}, "crashed by signal 11 (Segmentation fault)"},
        {{true, SIGKILL, STREAM_END_BROKEN, OOM_NONE}, "was killed by signal 9 (Killed)"},
        {{true, SIGKILL, STREAM_END_BROKEN, OOM_ON_MACHINE}, "was killed for being out of memory"},
        {{false, 0, STREAM_END_BROKEN, OOM_IN_ITS_GROUP}, "was killed for being out of memory"},
        {{false, 0, STREAM_END_BROKEN, OOM_ON_MACHINE}, "crashed or was killed"},
        {{false, 0, STREAM_END_ORDERLY, OOM_IN_ITS_GROUP}, "exited"},
        {{false, 0, STREAM_END_UNSEEN, OOM_NONE}, "ended, and the kernel does not tell how"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        struct process_exit exit = process_exit_judge(&CASES[i].signs, 1);
        struct exit_text text = process_exit_text(&exit);
        ck_assert_str_eq(text.text, CASES[i].text);
    }
}
END_TEST

TEST_MAIN(a_total_gives_no_rate_across_a_gap, what_was_not_heard_whole_is_absent,
          only_growth_for_blocked_threads_is_starvation, usage_gives_rates_between_two_readings,
          an_end_is_judged_by_what_was_seen)
