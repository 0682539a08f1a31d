/* Time spent waiting for locks and wait handles, by stack. The start of a wait has the stack and its end has none, so
 * they are paired by thread. A wait counts in each window that it lasts, with the time that lies there. */
#include "base/macros.h"
#include "daemon/collect/collector.h"
#include "daemon/collect/lock_waits.h"

#include <string.h>

static uint32_t owner_of(const struct code_events *code, const struct runtime_contention_start *start) {
    uint32_t owner = (uint32_t)start->owner_thread_id;
    return runtime_traits(code->runtime_major)->numbers_lock_owners ? thread_numbers_id(&code->threads, owner) : owner;
}

static void begin_wait(struct lock_waits *waits, const struct collect_context *context, const struct event *event,
                       bool is_contention) {
    const struct lock_wait *earlier = lock_waits_find(waits, event->body.thread_id);
    if (earlier != NULL && earlier->is_contention && !is_contention)
        return; /* a contended lock waits on a handle, which is the same wait */
    struct runtime_payload payload = event_payload(event);
    struct runtime_contention_start start = {0};
    if (is_contention && !runtime_contention_start_decode(&payload, &start))
        start = (struct runtime_contention_start){0};
    struct lock_wait wait = {is_contention, start.lock_id, raw_stack_of(event)};
    wait.stack.activity = context->activity;
    lock_waits_begin(waits, event->body.thread_id, &wait, owner_of(&context->code, &start));
}

static bool is_in_bursts(const struct collect_context *context) {
    return context->feeds.states[FEED_LOCKS].limited;
}

static void count_in(struct window *window, const struct lock_wait *wait, int64_t from_ns, int64_t until_ns) {
    window_add(window, PROFILE_LOCKS, LISTENING_CONTINUOUSLY,
               &(struct sample){wait->stack, .count = 1, .value = window_overlap_ns(window, from_ns, until_ns)});
}

/* Bursts count each wait whole when it ends. They would miss every long one if they took only those seen to begin. */
static void count_in_burst(struct collect_context *context, const struct lock_wait *wait, int64_t duration_ns) {
    struct raw_stack unseen = {.exact_leaf = true, .leaf = "[began before the burst]"};
    collect_sample(context, PROFILE_LOCKS, FEED_LOCKS,
                   &(struct sample){wait != NULL ? wait->stack : unseen, .count = 1, .value = duration_ns});
}

static void end_wait(struct lock_waits *waits, struct collect_context *context, const struct event *event,
                     bool is_contention) {
    struct runtime_payload payload = event_payload(event);
    struct runtime_contention_stop stop;
    int64_t told_ns = is_contention && runtime_contention_stop_decode(&payload, &stop) ? stop.duration_ns : 0;
    const struct lock_wait *wait = lock_waits_find(waits, event->body.thread_id);
    if (wait == NULL && told_ns > 0 && is_in_bursts(context))
        count_in_burst(context, NULL, told_ns);
    if (wait == NULL || wait->is_contention != is_contention)
        return;
    int64_t now_ns = event->body.time_ns;
    int64_t duration_ns = told_ns > 0 ? told_ns : MAX(now_ns - wait->stack.time_ns, 0);
    if (is_in_bursts(context))
        count_in_burst(context, wait, duration_ns);
    for (struct window *window = context->windows; window != NULL && !is_in_bursts(context); window = window->next)
        if (window->state == WINDOW_OPEN && (window->types & PROFILE_BIT(PROFILE_LOCKS)) != 0)
            count_in(window, wait, now_ns - duration_ns, now_ns);
    lock_waits_end(waits, event->body.thread_id, now_ns);
}

/* Tells the thread dumps that have just taken this sample. */
static void describe_sampled(const struct lock_waits *waits, const struct collect_context *context,
                             const struct event *sample) {
    const struct lock_wait *wait = lock_waits_find(waits, sample->body.thread_id);
    for (const struct window *window = context->windows; window != NULL && wait != NULL; window = window->next) {
        struct dumped_thread *thread = thread_capture_find(&window->threads, sample->body.thread_id);
        if (thread == NULL || window->threads.complete_ns != 0 || window->state != WINDOW_OPEN)
            continue;
        uint32_t owner = lock_waits_owner(waits, wait);
        thread->blocked_ns = MAX(sample->body.time_ns - wait->stack.time_ns, 1);
        thread->waits_for = owner != thread->id ? owner : 0;
    }
}

static void on_event(void *state, struct collect_context *context, enum feed feed, const struct event *event) {
    uint32_t id = event->body.metadata->id;
    if (feed == FEED_SAMPLER)
        describe_sampled(state, context, event);
    else if (feed == FEED_EXCEPTIONS) /* a wait that is interrupted has no event at its end */
        lock_waits_drop(state, event->body.thread_id);
    else if (id == RUNTIME_EVENT_CONTENTION_START || id == RUNTIME_EVENT_WAIT_HANDLE_START)
        begin_wait(state, context, event, id == RUNTIME_EVENT_CONTENTION_START);
    else
        end_wait(state, context, event, id == RUNTIME_EVENT_CONTENTION_STOP);
}

static void on_window_end(void *state, struct collect_context *context, struct window *window) {
    const struct lock_waits *waits = state;
    const struct map *all = &waits->by_thread;
    for (const struct map_entry *entry = map_next(all, NULL); entry != NULL; entry = map_next(all, entry)) {
        const struct lock_wait *wait = lock_waits_find(waits, entry->key);
        if (!is_in_bursts(context))
            count_in(window, wait, wait->stack.time_ns, window->end_ns);
        struct dumped_thread *thread = thread_capture_find(&window->threads, entry->key);
        if (thread != NULL)
            thread->stays_blocked =
                wait->stack.time_ns < window->threads.first_ns && lock_waits_owner(waits, wait) == thread->waits_for;
    }
}

static size_t memory_bytes(const void *state) {
    return lock_waits_bytes(state);
}

static void release(void *state) {
    lock_waits_free(state);
}

static void on_gap(void *state, unsigned feeds) {
    (void)feeds;
    release(state);
}

/* Newer runtimes do in managed code what older ones did natively. Without it, a stack ends in the method that locks. */
static bool is_locking(const char *name) {
    return text_starts_with(name, "System.Diagnostics.Tracing.NativeRuntimeEventSource.") ||
           text_starts_with(name, "System.Threading.Lock.") ||
           (text_starts_with(name, "System.Threading.Monitor.") && strstr(name, "Enter") != NULL);
}

static bool shape(void *context, struct frames *frames, struct named_stack *stack) {
    (void)context;
    named_stack_strip(stack, frames, 0, is_locking);
    return true;
}

static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    return collect_finish(context, window, &(struct burst_drain){FEED_LOCKS, true, shape, NULL}, profile, err);
}

const struct collector LOCKS_COLLECTOR = {
    .feeds = FEED_BIT(FEED_LOCKS),
    .helpful_feeds = FEED_BIT(FEED_SAMPLER) | FEED_BIT(FEED_EXCEPTIONS),
    .state_size = sizeof(struct lock_waits),
    .on_event = on_event,
    .on_gap = on_gap,
    .on_window_end = on_window_end,
    .finish = finish,
    .memory_bytes = memory_bytes,
    .release = release,
};
