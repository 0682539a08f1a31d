#include "base/random.h"
#include "daemon/collect/feed.h"
#include "daemon/collect/merger.h"
#include "tests/unit/support/suite.h"

#include <string.h>

enum { SOURCES = 3, THREADS = 4, FLUSH_NS = 1000, FLUSHES = 30 };

struct delivered {
    size_t count;
    size_t late;
    int64_t last_ns;
};

static void check_event(void *context, const struct event *event) {
    struct delivered *delivered = context;
    ck_assert_int_eq(event->late, event->body.time_ns < delivered->last_ns);
    ck_assert_mem_eq(event->body.payload, &event->body.time_ns, sizeof(int64_t));
    ck_assert_uint_eq(event->body.stack[1], event->source);
    delivered->count++;
    delivered->late += event->late;
    delivered->last_ns = MAX(delivered->last_ns, event->body.time_ns);
}

static void push_at(struct merger *merger, struct merger_source *source, int64_t time_ns) {
    uint64_t stack[] = {7, source->id};
    struct event event = {
        .body = {.time_ns = time_ns, .payload = (void *)&time_ns, .payload_size = 8, .stack = stack, .stack_depth = 2}};
    merger_push(merger, source, &event);
}

/* Each source flushes at its own pace, one thread's run after another, as the runtime does. Returns the count. */
static size_t push_flushes(struct merger *merger, uint64_t seed, size_t limit) {
    struct merger_source sources[SOURCES];
    for (size_t i = 0; i < SOURCES; i++)
        merger_add_source(merger, &sources[i], 0);
    struct random random = {seed};
    size_t count = 0;
    for (int flush = 0; flush < SOURCES * FLUSHES; flush++) {
        struct merger_source *source = &sources[random_below(&random, SOURCES)];
        for (int thread = 0; thread < THREADS; thread++)
            for (int64_t at = (int64_t)random_below(&random, 99); at < FLUSH_NS;
                 at += (int64_t)random_below(&random, 99), count++)
                push_at(merger, source, source->settled_ns + at);
        ck_assert_uint_le(merger_bytes(merger), limit + 33 * KIB);
        source->settled_ns += FLUSH_NS;
        merger_advance(merger, INT64_MAX);
    }
    for (size_t i = 0; i < SOURCES; i++)
        merger_remove_source(merger, &sources[i]);
    return count;
}

static struct delivered replay(uint64_t seed, size_t limit, size_t failing_allocation) {
    struct delivered delivered = {0};
    struct merger *merger = merger_new(limit, check_event, &delivered);
    fail_allocation(failing_allocation);
    size_t pushed = push_flushes(merger, seed, limit);
    fail_allocation(0);
    ck_assert_uint_eq(delivered.count, pushed);
    ck_assert_uint_eq(merger_bytes(merger), 0);
    merger_free(merger);
    return delivered;
}

START_TEST(sources_merge_in_time_order) {
    for (uint64_t seed = 1; seed <= 3; seed++)
        ck_assert_uint_eq(replay(seed, 64 * MIB, 0).late, 0);
}
END_TEST

START_TEST(past_the_limit_events_come_early_but_all_come) {
    ck_assert_uint_gt(replay(1, 40 * KIB, 0).late, 0);
}
END_TEST

START_TEST(without_memory_no_event_is_lost) {
    for (size_t nth = 1; nth <= 4; nth++) {
        replay(1, 64 * MIB, nth);
        ck_assert(allocation_failed());
    }
}
END_TEST

static bool accepts(struct feeds *feeds, uint32_t source, int64_t time_ns) {
    return feeds_accept(feeds, FEED_EXCEPTIONS, &(struct event){.source = source, .body.time_ns = time_ns});
}

enum { EVENTS = 10 };

/* Both sessions carry every event, 10 us apart, but for one whose writer is preempted between its copies. */
static int count_across_change(uint32_t first, int change, int preempted) {
    enum { GAP_NS = 5000000, LAG_NS = 10000, PREEMPTION_NS = 2000000 };
    struct feeds feeds = {0};
    feeds_listen(&feeds, 0, 1, FEED_BIT(FEED_EXCEPTIONS));
    int counted = 0;
    for (int copy = 0; copy < 2 * EVENTS; copy++) {
        int64_t time_ns = (1 + copy / 2) * GAP_NS + copy % 2 * (copy / 2 == preempted ? PREEMPTION_NS : LAG_NS);
        if (copy == change)
            feeds_listen(&feeds, time_ns, 2, FEED_BIT(FEED_EXCEPTIONS));
        counted += accepts(&feeds, copy % 2 == 0 ? first : 3 - first, time_ns);
    }
    ck_assert_uint_eq(feeds_unlisten(&feeds, INT32_MAX, 1), 0);
    return counted;
}

START_TEST(a_change_of_source_counts_each_event_once) {
    for (uint32_t first = 1; first <= 2; first++)
        for (int change = 2; change < 2 * EVENTS - 2; change++)
            for (int preempted = 0; preempted <= EVENTS; preempted++)
                ck_assert_int_eq(count_across_change(first, change, preempted), EVENTS);
}
END_TEST

START_TEST(time_in_bursts_is_accounted) {
    struct feeds feeds = {0};
    feeds_listen(&feeds, 100, 1, FEED_BIT(FEED_LOCKS));
    feeds_unlisten(&feeds, 300, 1);
    feeds_limit(&feeds, 300, FEED_BIT(FEED_LOCKS));
    feeds_listen(&feeds, 500, 2, FEED_BIT(FEED_LOCKS));
    ck_assert_uint_eq(feeds_unlisten(&feeds, 550, 2), FEED_BIT(FEED_LOCKS));
    struct feed_totals totals = feeds_totals(&feeds, FEED_LOCKS, 1300);
    ck_assert_int_eq(totals.listened_ns, 250);
    ck_assert_int_eq(totals.limited_ns, 1000);
    ck_assert_int_eq(totals.burst_ns, 50);
}
END_TEST

TEST_MAIN(sources_merge_in_time_order, past_the_limit_events_come_early_but_all_come, without_memory_no_event_is_lost,
          a_change_of_source_counts_each_event_once, time_in_bursts_is_accounted)
