#include "daemon/perf/sampler.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/perf/filter.h"
#include "daemon/perf/threads.h"

#include <stdlib.h>
#include <sys/queue.h>

enum { BUCKETS = 64 };

/* What a ring should hold. */
#define RING_WISH_NS (300 * NS_PER_MS)

/* A per-thread event first fires after a whole period, so it never sees a thread that runs for less. While threads
 * end this often, the process is sampled at the fine period. */
#define CHURN_ENDED_THREADS 10
#define CHURN_SPAN_NS NS_PER_SECOND
#define CHURN_MEMORY_NS (30 * NS_PER_SECOND)
#define FINE_PERIOD_NS (NS_PER_SECOND / 997)

struct kernel_subscription {
    struct kernel_sampler *sampler;
    LIST_ENTRY(kernel_subscription) link;
    pid_t pid;
    int64_t period_ns;
    struct kernel_sink sink;
    bool is_cancelled; /* during a drain, which frees it at its end */
    bool is_paused;
    struct kernel_events events;
    bool may_use_system;
    bool uses_system;         /* in place of its own events */
    int64_t system_period_ns; /* that it wants of those */
    int64_t wanted_period_ns; /* of the events that are to be opened; 0 if none are */
    struct error failure;     /* of the first opening; code 0 if it has not failed */
    int64_t span_start_ns;
    unsigned ended_in_span;
    int64_t fine_until_ns;
    struct kernel_threads threads;
};

LIST_HEAD(subscription_list, kernel_subscription);

/* Thousands of events take long to open and to close, so the thread pool does it. It opens one set at a time, which
 * keeps the count of descriptors true. */
struct opening {
    uv_work_t work;
    struct kernel_subscription *subscription; /* NULL while none is under way */
    struct kernel_events_request request;
    pid_t pid;
    struct kernel_events events;
    struct error failure;
};

struct kernel_sampler {
    uv_loop_t *loop;
    struct kernel_rings *rings; /* NULL without subscriptions */
    struct kernel_events system;
    struct kernel_filter *filter;              /* of those, while they are open; NULL if none is allowed */
    struct subscription_list buckets[BUCKETS]; /* by pid */
    size_t subscriptions;
    size_t process_descriptors;
    size_t max_descriptors;
    unsigned max_depth;
    bool is_draining;
    bool is_closed;
    struct opening opening;
};

#define FOR_EACH_SUBSCRIPTION(subscription, sampler)                                                            \
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)                                                         \
        for (struct kernel_subscription * (subscription) = LIST_FIRST(&(sampler)->buckets[bucket]), *following; \
             (subscription) != NULL && (following = LIST_NEXT(subscription, link), true); (subscription) = following)

static void on_ring_filling(void *context) {
    kernel_sampler_drain(context);
}

static void close_system(struct kernel_sampler *sampler) {
    kernel_events_close(&sampler->system);
    kernel_filter_close(sampler->filter);
    sampler->filter = NULL;
}

static void close_rings(struct kernel_sampler *sampler) {
    close_system(sampler);
    kernel_rings_close(sampler->rings);
    sampler->rings = NULL;
}

/* Events */

static struct kernel_events_request request_for(const struct kernel_sampler *sampler, int64_t period_ns) {
    return (struct kernel_events_request){sampler->rings, period_ns, sampler->max_depth, sampler->process_descriptors,
                                          .max_descriptors = sampler->max_descriptors};
}

static int set_system_period(struct kernel_sampler *sampler, int64_t period_ns) {
    if (sampler->system.period_ns == period_ns)
        return 0;
    struct kernel_events events;
    struct kernel_events_request request = request_for(sampler, period_ns);
    int status = kernel_events_open_system(&events, &request);
    if (status < 0)
        return status;
    if (!kernel_filter_attach(sampler->filter, &events)) {
        kernel_events_close(&events);
        return -EPERM;
    }
    kernel_events_close(&sampler->system);
    sampler->system = events;
    return 0;
}

/* Never without the filter: the kernel would copy the stacks of every process. */
static bool join_system(struct kernel_subscription *subscription) {
    struct kernel_sampler *sampler = subscription->sampler;
    if (!subscription->may_use_system)
        return false;
    if (sampler->system.count == 0 && sampler->filter == NULL)
        sampler->filter = kernel_filter_open();
    if (sampler->filter == NULL || !kernel_filter_set(sampler->filter, subscription->pid, true))
        return false;
    int64_t period_ns =
        MIN(subscription->system_period_ns, sampler->system.count > 0 ? sampler->system.period_ns : INT64_MAX);
    subscription->uses_system = set_system_period(sampler, period_ns) == 0;
    return subscription->uses_system;
}

static void leave_system(struct kernel_subscription *subscription) {
    struct kernel_sampler *sampler = subscription->sampler;
    bool is_shared = false;
    subscription->uses_system = false;
    FOR_EACH_SUBSCRIPTION(other, sampler) {
        is_shared |= other->pid == subscription->pid && other->uses_system;
    }
    if (sampler->filter != NULL && !is_shared)
        (void)kernel_filter_set(sampler->filter, subscription->pid, false);
}

static void close_process_events(struct kernel_subscription *subscription) {
    subscription->sampler->process_descriptors -= subscription->events.count;
    kernel_events_close_later(&subscription->events, subscription->sampler->loop);
}

bool kernel_subscription_keeps_events(const struct kernel_subscription *subscription) {
    return subscription->events.count > 0 && !subscription->events.is_by_thread;
}

static void silence(struct kernel_subscription *subscription) {
    if (kernel_subscription_keeps_events(subscription))
        kernel_events_switch(&subscription->events, false);
    else
        close_process_events(subscription);
}

static void open_on_pool(uv_work_t *work) {
    struct opening *opening = CONTAINER_OF(work, struct opening, work);
    if (kernel_events_open_process(&opening->events, &opening->request, opening->pid, &opening->failure) == 0)
        opening->failure.code = 0;
}

static void settle(struct kernel_sampler *sampler);

/* A period cannot be changed in the threads that inherited it, so the events are replaced. On failure they stay. */
static void on_opened(uv_work_t *work, int status) {
    (void)status;
    struct kernel_sampler *sampler = CONTAINER_OF(work, struct kernel_sampler, opening.work);
    struct kernel_subscription *subscription = sampler->opening.subscription;
    bool was_sampling = subscription->events.count > 0 || subscription->uses_system;
    if (was_sampling && !sampler->is_closed)
        kernel_sampler_drain(sampler); /* what the old events have sampled */
    sampler->opening.subscription = NULL;
    subscription->wanted_period_ns = 0;
    if (sampler->opening.failure.code == 0) {
        leave_system(subscription);
        close_process_events(subscription);
        subscription->events = sampler->opening.events;
        sampler->process_descriptors += subscription->events.count;
        if (subscription->is_paused)
            silence(subscription);
    } else if (!was_sampling && (sampler->opening.failure.code != -EMFILE || !join_system(subscription))) {
        subscription->failure = sampler->opening.failure;
    }
    settle(sampler);
    if (sampler->is_closed)
        free(sampler);
}

static void open_if_wanted(struct kernel_subscription *subscription) {
    struct kernel_sampler *sampler = subscription->sampler;
    if (subscription->wanted_period_ns == 0 || sampler->opening.subscription != NULL)
        return;
    sampler->opening = (struct opening){.subscription = subscription,
                                        .request = request_for(sampler, subscription->wanted_period_ns),
                                        .pid = subscription->pid};
    uv_queue_work(sampler->loop, &sampler->opening.work, open_on_pool, on_opened);
}

static void follow_churn(struct kernel_subscription *subscription, int64_t now_ns) {
    if (!subscription->events.is_by_thread || now_ns - subscription->span_start_ns < CHURN_SPAN_NS / 4)
        return;
    if (subscription->ended_in_span >= CHURN_ENDED_THREADS)
        subscription->fine_until_ns = now_ns + CHURN_MEMORY_NS;
    else if (now_ns - subscription->span_start_ns < CHURN_SPAN_NS)
        return;
    subscription->span_start_ns = now_ns;
    subscription->ended_in_span = 0;
    int64_t period_ns = MIN(subscription->period_ns, now_ns < subscription->fine_until_ns ? FINE_PERIOD_NS : INT64_MAX);
    if (period_ns != subscription->events.period_ns && subscription->wanted_period_ns == 0)
        subscription->wanted_period_ns = period_ns;
}

/* Frees what has been cancelled, and fits the events to what remains. */
static void settle(struct kernel_sampler *sampler) {
    int64_t shortest_period_ns = INT64_MAX;
    FOR_EACH_SUBSCRIPTION(subscription, sampler) {
        if (subscription->is_cancelled && subscription != sampler->opening.subscription) {
            leave_system(subscription);
            close_process_events(subscription);
            LIST_REMOVE(subscription, link);
            sampler->subscriptions--;
            free(subscription);
            continue;
        }
        if (subscription->uses_system)
            shortest_period_ns = MIN(shortest_period_ns, subscription->system_period_ns);
        open_if_wanted(subscription);
    }
    if (sampler->subscriptions == 0)
        close_rings(sampler);
    else if (shortest_period_ns == INT64_MAX)
        close_system(sampler);
    else
        set_system_period(sampler, shortest_period_ns);
}

/* Records */

static struct kernel_subscription *next_of_process(struct kernel_subscription *subscription, uint32_t pid) {
    while (subscription != NULL && (subscription->is_cancelled || (uint32_t)subscription->pid != pid))
        subscription = LIST_NEXT(subscription, link);
    return subscription;
}

#define FOR_EACH_OF_PROCESS(subscription, sampler, pid)                              \
    for (struct kernel_subscription * (subscription) =                               \
             next_of_process(LIST_FIRST(&(sampler)->buckets[(pid) % BUCKETS]), pid); \
         (subscription) != NULL; (subscription) = next_of_process(LIST_NEXT(subscription, link), pid))

/* Several sets of events can see one process, and only one of them may count. */
static bool is_own_event(const struct kernel_subscription *subscription, uint64_t event_id) {
    const struct kernel_events *events =
        subscription->uses_system ? &subscription->sampler->system : &subscription->events;
    return kernel_events_include(events, event_id);
}

static void on_sample(struct kernel_sampler *sampler, struct cursor *record, bool in_kernel) {
    uint32_t pid = cursor_u32(record);
    uint32_t thread_id = cursor_u32(record);
    struct kernel_sample sample = {.time_ns = cursor_i64(record), .in_kernel = in_kernel};
    uint64_t event_id = cursor_u64(record);
    sample.period_ns = cursor_i64(record);
    if (!kernel_sample_read_stack(&sample, record, sampler->max_depth))
        return;
    FOR_EACH_OF_PROCESS(subscription, sampler, pid) {
        if (!is_own_event(subscription, event_id))
            continue;
        const struct kernel_thread *thread = kernel_threads_get(&subscription->threads, thread_id);
        sample.thread_id = thread->inner_id;
        sample.thread_name = thread->name;
        subscription->sink.on_sample(subscription->sink.context, &sample);
    }
}

static void on_thread_change(struct kernel_sampler *sampler, struct cursor *record, bool has_started) {
    uint32_t pid = cursor_u32(record);
    cursor_skip(record, sizeof(uint32_t)); /* the parent's pid */
    uint32_t thread_id = cursor_u32(record);
    uint32_t parent_id = cursor_u32(record);
    FOR_EACH_OF_PROCESS(subscription, sampler, pid) {
        if (has_started)
            kernel_threads_started(&subscription->threads, thread_id, parent_id);
        else
            subscription->ended_in_span++;
    }
}

static void on_rename(struct kernel_sampler *sampler, struct cursor *record) {
    uint32_t pid = cursor_u32(record);
    uint32_t thread_id = cursor_u32(record);
    FOR_EACH_OF_PROCESS(subscription, sampler, pid) {
        kernel_threads_renamed(&subscription->threads, thread_id, (const char *)record->at);
    }
}

static void on_lost(struct kernel_sampler *sampler, uint64_t records, int64_t from_ns, int64_t until_ns) {
    FOR_EACH_SUBSCRIPTION(subscription, sampler) {
        if (subscription->is_cancelled)
            continue;
        kernel_threads_reset(&subscription->threads, subscription->pid);
        subscription->sink.on_lost(subscription->sink.context, records, from_ns, until_ns);
    }
}

static void on_record(void *context, const struct kernel_record *taken) {
    const struct perf_event_header *header = taken->header;
    struct kernel_sampler *sampler = context;
    struct cursor record = cursor_over(header + 1, header->size - sizeof *header);
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        on_sample(sampler, &record, (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        on_thread_change(sampler, &record, header->type == PERF_RECORD_FORK);
        break;
    case PERF_RECORD_COMM:
        on_rename(sampler, &record);
        break;
    case PERF_RECORD_LOST:
        cursor_skip(&record, sizeof(uint64_t)); /* the event's id */
        on_lost(sampler, cursor_u64(&record), taken->previous_ns, taken->time_ns);
        break;
    case PERF_RECORD_THROTTLE: /* the kernel skips samples until its next tick: at least one */
        on_lost(sampler, 1, taken->time_ns, taken->time_ns);
        break;
    default:
        break;
    }
}

int64_t kernel_sampler_drain(struct kernel_sampler *sampler) {
    int64_t until_ns = clock_monotonic() - KERNEL_WRITE_LAG_NS;
    if (sampler->rings == NULL)
        return until_ns;
    sampler->is_draining = true;
    kernel_rings_read(sampler->rings, until_ns, on_record, sampler);
    sampler->is_draining = false;
    settle(sampler);
    FOR_EACH_SUBSCRIPTION(subscription, sampler) {
        follow_churn(subscription, until_ns);
    }
    return until_ns;
}

/* Subscriptions */

struct kernel_sampler *kernel_sampler_new(uv_loop_t *loop) {
    struct kernel_sampler *sampler = calloc(1, sizeof *sampler);
    if (sampler != NULL)
        sampler->loop = loop;
    return sampler;
}

void kernel_sampler_close(struct kernel_sampler *sampler) {
    if (sampler != NULL && sampler->opening.subscription != NULL)
        sampler->is_closed = true;
    else
        free(sampler);
}

static int start_events(struct kernel_subscription *subscription, struct error *err) {
    struct kernel_sampler *sampler = subscription->sampler;
    if (sampler->rings == NULL) {
        sampler->max_depth = kernel_sample_max_depth();
        struct kernel_rings_request request = {KERNEL_COPY_BYTES * (size_t)(RING_WISH_NS / subscription->period_ns),
                                               on_ring_filling, sampler, false};
        int status = kernel_rings_open(sampler->loop, request, &sampler->rings, err);
        if (status < 0)
            return status;
    }
    subscription->wanted_period_ns = subscription->period_ns;
    open_if_wanted(subscription);
    return 0;
}

int kernel_sampler_subscribe(struct kernel_sampler *sampler, const struct kernel_request *request,
                             const struct kernel_sink *sink, struct kernel_subscription **subscription,
                             struct error *error) {
    pid_t pid = request->pid;
    if (pid <= 0)
        return kernel_event_refuse_unseen(error);
    sampler->max_descriptors = request->max_descriptors;
    struct kernel_subscription *added = calloc(1, sizeof *added);
    if (added == NULL)
        return error_out_of_memory(error);
    added->sampler = sampler;
    added->pid = pid;
    added->period_ns = NS_PER_SECOND / MAX(request->frequency_hz, 1);
    added->system_period_ns = added->period_ns;
    added->may_use_system = request->may_sample_machine;
    added->sink = *sink;
    added->span_start_ns = clock_monotonic();
    kernel_threads_reset(&added->threads, pid);
    LIST_INSERT_HEAD(&sampler->buckets[pid % BUCKETS], added, link);
    sampler->subscriptions++;
    int status = start_events(added, error);
    if (status < 0)
        kernel_sampler_unsubscribe(added);
    else
        *subscription = added;
    return status;
}

void kernel_sampler_unsubscribe(struct kernel_subscription *subscription) {
    if (subscription == NULL)
        return;
    subscription->is_cancelled = true;
    if (!subscription->sampler->is_draining)
        settle(subscription->sampler);
}

bool kernel_subscription_widen(struct kernel_subscription *subscription, unsigned frequency_hz) {
    kernel_sampler_drain(subscription->sampler);
    if (subscription->uses_system || subscription->wanted_period_ns != 0)
        return true;
    subscription->system_period_ns = NS_PER_SECOND / MAX(frequency_hz, 1);
    if (join_system(subscription))
        close_process_events(subscription);
    settle(subscription->sampler);
    return subscription->uses_system;
}

void kernel_subscription_narrow(struct kernel_subscription *subscription) {
    if (!subscription->uses_system || subscription->wanted_period_ns != 0)
        return;
    subscription->wanted_period_ns = subscription->period_ns;
    open_if_wanted(subscription);
}

void kernel_subscription_pause(struct kernel_subscription *subscription) {
    if (!kernel_subscription_keeps_events(subscription))
        kernel_sampler_drain(subscription->sampler);
    subscription->is_paused = true;
    silence(subscription);
}

void kernel_subscription_resume(struct kernel_subscription *subscription, unsigned frequency_hz) {
    subscription->period_ns = NS_PER_SECOND / MAX(frequency_hz, 1);
    bool is_fit = subscription->events.period_ns == subscription->period_ns;
    if (subscription->is_paused) {
        kernel_threads_reset(&subscription->threads, subscription->pid); /* no change was reported meanwhile */
        if (is_fit)
            kernel_events_switch(&subscription->events, true);
        else
            close_process_events(subscription);
    }
    subscription->is_paused = false;
    if (!is_fit && !subscription->uses_system)
        subscription->wanted_period_ns = subscription->period_ns;
    open_if_wanted(subscription);
}

int kernel_subscription_check(const struct kernel_subscription *subscription, struct error *error) {
    if (subscription->failure.code != 0)
        return (*error = subscription->failure).code;
    return subscription->uses_system || subscription->events.count > 0;
}

bool kernel_subscription_has_gaps(const struct kernel_subscription *subscription) {
    return subscription->events.is_by_thread;
}
