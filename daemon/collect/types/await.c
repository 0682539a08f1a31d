/* Time that async methods spend at an `await`, by logical stack. A wait counts in each window that it lasts. */
#include "base/macros.h"
#include "daemon/collect/await_stacks.h"
#include "daemon/collect/collector.h"
#include "daemon/profile/runtime_async.h"

static const char FULL_NOTE[] = "Too many async methods were waiting at once, so some are missing: raise "
                                "stack_table_size.";
static const char BURST_NOTE[] = "In bursts, no wait counts for longer than a burst lasts, so long waits are "
                                 "underrated. `dotprof record -t await` listens all the time.";

struct awaits {
    struct collect_context *context; /* NULL before the first event */
    struct window *ending;           /* during its end */
    enum { TELLING_ENDS, TELLING_EARLIER_TIME, TELLING_OPEN_WAITS, TELLING_AGES } telling;
    bool began_in_burst;    /* and not with a session that the budget has since taken the feed from */
    int64_t first_event_ns; /* since the latest gap; 0 if there was none */
    int64_t last_event_ns;
    int64_t settled_ns;
    struct async_tasks tasks;
};

static enum listening listening_of(const struct collect_context *context) {
    return context->feeds.states[FEED_AWAITS].limited ? LISTENING_IN_BURSTS : LISTENING_CONTINUOUSLY;
}

static bool takes_time(const struct awaits *awaits, const struct window *window) {
    if ((window->types & PROFILE_BIT(PROFILE_AWAIT)) == 0 || (window->state != WINDOW_OPEN && window != awaits->ending))
        return false;
    return awaits->telling != TELLING_AGES ||
           (window->start_ns <= awaits->first_event_ns && (awaits->ending == NULL || window == awaits->ending));
}

/* A wait that goes on past a window's end counts in that window only. In a burst it counts with its age. */
static bool counts_wait(const struct awaits *awaits, const struct window *window) {
    if (awaits->telling != TELLING_OPEN_WAITS)
        return awaits->telling != TELLING_EARLIER_TIME;
    return listening_of(awaits->context) == LISTENING_CONTINUOUSLY &&
           (awaits->ending == NULL || window == awaits->ending);
}

static void add_time(void *state, const struct async_time *time) {
    const struct awaits *awaits = state;
    enum listening listening = listening_of(awaits->context);
    for (struct window *window = awaits->context->windows; window != NULL; window = window->next) {
        if (takes_time(awaits, window))
            await_stack_add(window, listening, time, time->is_wait && counts_wait(awaits, window),
                            MIN(time->amount_ns, window_overlap_ns(window, time->from_ns, time->until_ns)));
    }
}

/* Of the windows that have begun since all time was last handed out; INT64_MAX if none has. */
static int64_t first_start_ns(const struct awaits *awaits) {
    int64_t first_ns = INT64_MAX;
    for (const struct window *window = awaits->context->windows; window != NULL; window = window->next)
        if (window->start_ns > awaits->settled_ns && takes_time(awaits, window))
            first_ns = MIN(first_ns, window->start_ns);
    return first_ns;
}

/* A task sums its time and does not keep when it was. So a slice would get what was owed before it began. */
static void settle_starts(struct awaits *awaits, int64_t before_ns) {
    awaits->telling = TELLING_EARLIER_TIME;
    for (int64_t start_ns; awaits->context != NULL && (start_ns = first_start_ns(awaits)) < before_ns;) {
        async_tasks_settle(&awaits->tasks, start_ns);
        awaits->settled_ns = start_ns;
    }
    awaits->telling = TELLING_ENDS;
}

/* A burst misses the waits that were on when it began. On average, what was left of them equals the ages of those that
 * are on when it ends. That is made up to the windows in which it began. */
static void settle(struct awaits *awaits, int64_t now_ns, bool makes_up) {
    settle_starts(awaits, now_ns);
    awaits->telling = TELLING_OPEN_WAITS;
    async_tasks_settle(&awaits->tasks, now_ns);
    awaits->settled_ns = MAX(awaits->settled_ns, now_ns);
    awaits->telling = TELLING_AGES;
    if (makes_up && awaits->began_in_burst && listening_of(awaits->context) == LISTENING_IN_BURSTS)
        async_tasks_tell_ages(&awaits->tasks, now_ns);
    awaits->telling = TELLING_ENDS;
}

static void on_event(void *state, struct collect_context *context, enum feed feed, const struct event *event) {
    (void)feed;
    struct awaits *awaits = state;
    struct task_event decoded;
    if (!task_event_decode(&event->body, &decoded))
        return;
    awaits->context = context;
    awaits->tasks.sink = add_time;
    awaits->tasks.context = awaits;
    awaits->tasks.limit_bytes = 2 * context->limits.stack_table_bytes;
    awaits->tasks.is_server_silent = runtime_traits(context->code.runtime_major)->has_runtime_async;
    awaits->tasks.frames.symbols = context->code.symbols;
    struct raw_stack stack = raw_stack_of(event);
    stack.time_ns = awaits->last_event_ns = MAX(stack.time_ns, awaits->last_event_ns);
    if (awaits->first_event_ns == 0) {
        awaits->first_event_ns = stack.time_ns;
        awaits->began_in_burst = listening_of(context) == LISTENING_IN_BURSTS;
    }
    stack.activity = context->activity;
    settle_starts(awaits, INT64_MAX);
    async_tasks_feed(&awaits->tasks, &decoded, event->body.thread_id, &stack);
}

static void on_window_end(void *state, struct collect_context *context, struct window *window) {
    (void)context;
    struct awaits *awaits = state;
    awaits->ending = window;
    settle(awaits, window->end_ns, true);
    awaits->ending = NULL;
    if (awaits->tasks.refused_ns != 0 && awaits->tasks.refused_ns >= window->start_ns)
        window->incomplete_types |= PROFILE_BIT(PROFILE_AWAIT);
}

static void on_gap(void *state, unsigned feeds) {
    (void)feeds;
    struct awaits *awaits = state;
    if (awaits->context == NULL)
        return;
    const struct feed_state *feed = &awaits->context->feeds.states[FEED_AWAITS];
    int64_t until_ns = feed->source == 0 ? feed->accounted_ns : awaits->last_event_ns;
    settle(awaits, until_ns, feed->source == 0);
    async_tasks_clear(&awaits->tasks);
    awaits->first_event_ns = 0;
}

static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    if (collect_finish(context, window, &(struct burst_drain){FEED_AWAITS, true, await_stack_shape, NULL}, profile,
                       err) < 0)
        return err->code;
    if ((window->incomplete_types & PROFILE_BIT(PROFILE_AWAIT)) != 0 && profile_add_note(profile, FULL_NOTE, err) < 0)
        return err->code;
    if (code_events_traits(&context->code)->has_runtime_async &&
        profile_add_note(profile, RUNTIME_ASYNC_AWAIT_NOTE, err) < 0)
        return err->code;
    return profile_get_info(profile)->in_bursts ? profile_add_note(profile, BURST_NOTE, err) : 0;
}

static size_t memory_bytes(const void *state) {
    return sizeof(struct awaits) + async_tasks_bytes(&((const struct awaits *)state)->tasks);
}

static void release(void *state) {
    async_tasks_clear(&((struct awaits *)state)->tasks);
}

const struct collector AWAIT_COLLECTOR = {
    .feeds = FEED_BIT(FEED_AWAITS),
    .state_size = sizeof(struct awaits),
    .on_event = on_event,
    .on_gap = on_gap,
    .on_window_end = on_window_end,
    .finish = finish,
    .memory_bytes = memory_bytes,
    .release = release,
};
