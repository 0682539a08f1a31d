/* Time spent waiting for locks and wait handles, by stack. The start of a wait has the stack and its end has none, so
 * they are paired by thread. A wait counts in the window in which it ends. */
#include "base/macros.h"
#include "daemon/collect/collector.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_WAITING_THREADS = 16384 };

struct wait {
    bool is_contention;
    struct raw_stack stack;
    uint64_t addresses[];
};

static struct wait *wait_at(const uint64_t *value) {
    return value != NULL ? (struct wait *)(uintptr_t)*value : NULL; /* NOLINT(performance-no-int-to-ptr) */
}

static void begin_wait(struct map *waits, const struct event *event, bool is_contention) {
    uint64_t *slot = map_insert_within(waits, event->body.thread_id, MAX_WAITING_THREADS);
    struct wait *wait = wait_at(slot);
    if (slot == NULL || (wait != NULL && wait->is_contention && !is_contention))
        return; /* a contended lock waits on a handle, which is the same wait */
    free(wait);
    size_t size = event->body.stack_depth * sizeof *wait->addresses;
    wait = malloc(sizeof *wait + size);
    *slot = (uintptr_t)wait;
    if (wait == NULL)
        return;
    *wait = (struct wait){is_contention, raw_stack_of(event)};
    if (size > 0)
        wait->stack.addresses = memcpy(wait->addresses, event->body.stack, size);
}

/* A burst would miss every long wait if it took only those that it saw begin. */
static void end_wait(struct map *waits, struct collect_context *context, const struct event *event,
                     bool is_contention) {
    struct runtime_payload payload = event_payload(event);
    struct runtime_contention_stop stop;
    int64_t told_ns = is_contention && runtime_contention_stop_decode(&payload, &stop) ? stop.duration_ns : 0;
    struct wait *wait = wait_at(map_find(waits, event->body.thread_id));
    if (wait == NULL && told_ns > 0 && context->feeds.states[FEED_LOCKS].limited)
        collect_sample(
            context, PROFILE_LOCKS, FEED_LOCKS,
            &(struct sample){{.exact_leaf = true, .leaf = "[began before the burst]"}, .count = 1, .value = told_ns});
    if (wait == NULL || wait->is_contention != is_contention)
        return;
    struct sample sample = {wait->stack, .count = 1,
                            .value = told_ns > 0 ? told_ns : MAX(event->body.time_ns - wait->stack.time_ns, 0)};
    collect_sample(context, PROFILE_LOCKS, FEED_LOCKS, &sample);
    map_remove(waits, event->body.thread_id);
    free(wait);
}

static void on_event(void *state, struct collect_context *context, enum feed feed, const struct event *event) {
    (void)feed;
    uint32_t id = event->body.metadata->id;
    if (id == RUNTIME_EVENT_CONTENTION_START || id == RUNTIME_EVENT_WAIT_HANDLE_START)
        begin_wait(state, event, id == RUNTIME_EVENT_CONTENTION_START);
    else
        end_wait(state, context, event, id == RUNTIME_EVENT_CONTENTION_STOP);
}

static void release(void *state) {
    for (const struct map_entry *entry = map_next(state, NULL); entry != NULL; entry = map_next(state, entry))
        free(wait_at(&entry->value));
    map_free(state);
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
    .state_size = sizeof(struct map),
    .on_event = on_event,
    .on_gap = on_gap,
    .finish = finish,
    .release = release,
};
