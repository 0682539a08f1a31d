#include "daemon/perf/fault_sampler.h"

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/perf/events.h"
#include "daemon/perf/fault_pace.h"
#include "daemon/perf/threads.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A user may lock little, and the CPU samples need their part. */
#define RING_BYTES (4 * MIB)
#define USER_RING_BYTES MIB

#define FORGET_THREAD_NS (5 * NS_PER_SECOND)
#define RENEWAL_PAUSE_NS (NS_PER_SECOND / 4)
#define RENEWAL_PAUSE_PER_EVENT_NS (5 * NS_PER_MS)

enum {
    MAX_THREADS = 4096, /* the faults of further ones get no stack */
    HEIR_FAULTS = 32,   /* that make it worth giving a thread events of its own */
    STACK_POINTER = 7,  /* among the registers */
};

struct faulting_thread {
    struct fault_pace pace;
    struct fault_gap gap;
    int64_t faulted_ns;
    uint32_t inherited_faults;
    struct perf_event_header *stack; /* a copy of the record of a fault that has not ended yet; or NULL */
    uint64_t stack_address;
};

struct fault_subscription {
    struct fault_sampler *sampler;
    struct fault_subscription *next;
    pid_t pid;
    struct fault_sink sink;
    struct kernel_events events; /* closed in a pause: even disabled ones slow down each switch of threads */
    int64_t opened_ns;
    bool wants_events;
    bool wants_short_stacks;
    bool is_paused;
    bool is_cancelled;    /* while its events are being opened */
    struct error failure; /* of an opening while there were no events */
    struct map threads;   /* id to struct faulting_thread *; 0 stands for a cgroup */
    double recent_faults;
    struct kernel_threads names;
    struct fault_tally tally;
};

/* One set at a time, on the thread pool. */
struct opening {
    uv_work_t work;
    struct fault_subscription *subscription; /* NULL while none is under way */
    struct kernel_events_request request;
    pid_t pid;
    struct kernel_events events;
    struct error failure;
};

struct fault_sampler {
    uv_loop_t *loop;
    struct kernel_rings *rings; /* NULL without subscriptions */
    struct fault_subscription *subscriptions;
    struct opening opening;
    size_t max_descriptors;
    unsigned max_depth;
    uint64_t page_bytes;
    int64_t drained_ns;
    int64_t stacks_lost_ns;
    struct random random;
    bool is_closed;
};

/* Threads */

static struct faulting_thread *thread_at(const struct map_entry *entry) {
    return (struct faulting_thread *)(uintptr_t)entry->value;
}

/* NULL without room. */
static struct faulting_thread *thread_of(struct fault_subscription *subscription, uint32_t id, int64_t time_ns) {
    uint64_t *slot = map_insert_within(&subscription->threads, id, MAX_THREADS);
    if (slot == NULL)
        return NULL;
    if (*slot == 0)
        *slot = (uintptr_t)calloc(1, sizeof(struct faulting_thread));
    struct faulting_thread *thread = thread_at(&(struct map_entry){id, *slot});
    if (thread == NULL)
        map_remove(&subscription->threads, id);
    else
        thread->faulted_ns = time_ns;
    return thread;
}

static void free_thread(struct faulting_thread *thread) {
    free(thread->stack);
    free(thread);
}

static void review_threads(struct fault_subscription *subscription, struct fault_fading fading, int64_t now_ns) {
    struct map *threads = &subscription->threads;
    uint64_t idle[64];
    size_t idle_count = 0;
    for (const struct map_entry *entry = map_next(threads, NULL); entry != NULL; entry = map_next(threads, entry)) {
        struct faulting_thread *thread = thread_at(entry);
        if (fault_pace_review(&thread->pace, fading, subscription->recent_faults, &subscription->sampler->random))
            kernel_events_set_fault_period(&subscription->events, (pid_t)entry->key, thread->pace.period);
        if (thread->pace.period <= 1 && now_ns - thread->faulted_ns > FORGET_THREAD_NS &&
            idle_count < ARRAY_LENGTH(idle)) {
            idle[idle_count++] = entry->key;
            free_thread(thread);
        }
    }
    while (idle_count > 0)
        map_remove(threads, idle[--idle_count]);
    subscription->recent_faults *= fading.recent;
}

/* Events */

static void settle(struct fault_sampler *sampler);

static void open_on_pool(uv_work_t *work) {
    struct opening *opening = CONTAINER_OF(work, struct opening, work);
    if (kernel_events_open_process(&opening->events, &opening->request, opening->pid, &opening->failure) == 0)
        opening->failure.code = 0;
}

static void take_events(struct fault_subscription *subscription, const struct kernel_events *events) {
    kernel_events_close_later(&subscription->events, subscription->sampler->loop);
    subscription->events = *events;
    subscription->tally.openings += events->count;
    const struct map *threads = &subscription->threads;
    for (const struct map_entry *entry = map_next(threads, NULL); entry != NULL; entry = map_next(threads, entry)) {
        thread_at(entry)->inherited_faults = 0;
        if (thread_at(entry)->pace.period > 1)
            kernel_events_set_fault_period(events, (pid_t)entry->key, thread_at(entry)->pace.period);
    }
}

/* Records count only while their events are the subscription's, so none counts twice. If a renewal fails, the events
 * stay. */
static void on_opened(uv_work_t *work, int status) {
    (void)status;
    struct fault_sampler *sampler = CONTAINER_OF(work, struct fault_sampler, opening.work);
    struct fault_subscription *subscription = sampler->opening.subscription;
    fault_sampler_drain(sampler);
    sampler->opening.subscription = NULL;
    subscription->wants_events = subscription->wants_short_stacks != sampler->opening.request.with_short_stacks;
    subscription->opened_ns = clock_monotonic();
    if (subscription->is_paused)
        kernel_events_close_later(&sampler->opening.events, sampler->loop);
    else if (sampler->opening.failure.code == 0)
        take_events(subscription, &sampler->opening.events);
    else if (subscription->events.count == 0)
        subscription->failure = sampler->opening.failure;
    settle(sampler);
    if (sampler->is_closed)
        free(sampler);
}

/* Those that are being replaced do not count. */
static size_t descriptors_beside(const struct fault_subscription *subscription) {
    size_t count = 0;
    for (const struct fault_subscription *other = subscription->sampler->subscriptions; other != NULL;
         other = other->next)
        count += other != subscription ? other->events.count : 0;
    return count;
}

static void open_if_wanted(struct fault_subscription *subscription) {
    struct fault_sampler *sampler = subscription->sampler;
    int64_t pause_ns = MAX(RENEWAL_PAUSE_NS, (int64_t)subscription->events.count * RENEWAL_PAUSE_PER_EVENT_NS);
    bool must_wait = subscription->is_paused ||
                     (subscription->events.count > 0 && sampler->drained_ns - subscription->opened_ns < pause_ns);
    if (!subscription->wants_events || must_wait || sampler->opening.subscription != NULL)
        return;
    struct kernel_events_request request = {sampler->rings,
                                            0,
                                            sampler->max_depth,
                                            descriptors_beside(subscription),
                                            sampler->max_descriptors,
                                            true,
                                            subscription->wants_short_stacks};
    sampler->opening = (struct opening){.subscription = subscription, .request = request, .pid = subscription->pid};
    uv_queue_work(sampler->loop, &sampler->opening.work, open_on_pool, on_opened);
}

static void free_subscription(struct fault_subscription *subscription) {
    struct map *threads = &subscription->threads;
    for (const struct map_entry *entry = map_next(threads, NULL); entry != NULL; entry = map_next(threads, entry))
        free_thread(thread_at(entry));
    map_free(threads);
    kernel_events_close_later(&subscription->events, subscription->sampler->loop);
    free(subscription);
}

/* Frees what has been cancelled, and opens what is wanted. */
static void settle(struct fault_sampler *sampler) {
    for (struct fault_subscription **link = &sampler->subscriptions, *subscription; (subscription = *link) != NULL;) {
        if (subscription->is_cancelled && subscription != sampler->opening.subscription) {
            *link = subscription->next;
            free_subscription(subscription);
            continue;
        }
        open_if_wanted(subscription);
        link = &subscription->next;
    }
    if (sampler->subscriptions == NULL) {
        kernel_rings_close(sampler->rings);
        sampler->rings = NULL;
    }
}

/* Records */

/* How both kinds of sample begin. */
struct sample_start {
    struct perf_event_header header;
    uint32_t pid;
    uint32_t thread_id;
    int64_t time_ns;
    uint64_t address;
    uint64_t event_id;
};

static struct cursor rest_of(const struct perf_event_header *header) {
    return cursor_over((const struct sample_start *)header + 1, header->size - sizeof(struct sample_start));
}

/* Without the leaf, which may be anywhere in its loop. */
static uint64_t hash_of(const struct kernel_sample *sample) {
    struct random hash = {sample->registers[STACK_POINTER]};
    for (size_t i = 1; i < sample->depth; i++)
        hash.state = random_next(&hash) ^ sample->addresses[i];
    return hash.state;
}

static bool read_sample(struct fault_subscription *subscription, const struct perf_event_header *header,
                        unsigned max_depth, struct kernel_sample *sample) {
    const struct sample_start *start = (const void *)header;
    const struct kernel_thread *thread = kernel_threads_get(&subscription->names, start->thread_id);
    *sample =
        (struct kernel_sample){start->time_ns, .thread_id = thread->inner_id, .thread_name = thread->name,
                               .in_kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER};
    struct cursor rest = rest_of(header);
    return kernel_sample_read_stack(sample, &rest, max_depth);
}

/* It waits for the end of its fault, which may turn out to be a major one, or an invalid access. */
static void on_stack(struct fault_subscription *subscription, const struct sample_start *start) {
    struct faulting_thread *thread = thread_of(subscription, start->thread_id, start->time_ns);
    subscription->tally.stacks++;
    if (thread == NULL)
        return;
    free(thread->stack);
    thread->stack = malloc(start->header.size);
    thread->stack_address = start->address;
    if (thread->stack != NULL)
        memcpy(thread->stack, start, start->header.size);
}

/* A thread keeps the period that it inherited, until the events are renewed. What it does sets that of later heirs. */
static void count_for_owner(struct fault_subscription *subscription, struct faulting_thread *thread, pid_t owner_id,
                            const struct page_fault *fault) {
    struct faulting_thread *owner = thread_of(subscription, (uint32_t)owner_id, fault->time_ns);
    if (owner != NULL)
        fault_pace_count(&owner->pace, fault->sample != NULL);
    if (owner_id != 0)
        subscription->wants_events |= ++thread->inherited_faults >= HEIR_FAULTS || fault->sample == NULL;
}

/* The page's size ends the record. It is 0 if the page has gone again, and missing if the kernel does not tell. */
static struct page_fault fault_of(const struct fault_sampler *sampler, const struct sample_start *start) {
    const uint64_t *end = (const uint64_t *)start + start->header.size / sizeof *end;
    uint64_t page_bytes = MAX(start->header.size > sizeof *start ? end[-1] : 0, sampler->page_bytes);
    return (struct page_fault){start->time_ns, start->address & ~(page_bytes - 1), .page_bytes = page_bytes};
}

/* A huge page is too large to stand for others. */
static void on_address(struct fault_subscription *subscription, const struct sample_start *start,
                       struct kernel_event *event) {
    const struct fault_sampler *sampler = subscription->sampler;
    struct page_fault fault = fault_of(sampler, start);
    struct faulting_thread *thread = thread_of(subscription, start->thread_id, start->time_ns);
    subscription->recent_faults++;
    subscription->tally.faults++;
    subscription->tally.short_stacks += subscription->events.has_short_stacks;
    if (thread == NULL) {
        subscription->sink.on_fault(subscription->sink.context, &fault);
        return;
    }
    bool is_fair = event->restarted_ns == 0 || start->time_ns < event->restarted_ns;
    event->restarted_ns = is_fair ? event->restarted_ns : 0;
    struct kernel_sample sample;
    if (is_fair && thread->stack != NULL && thread->stack_address == start->address &&
        read_sample(subscription, thread->stack, sampler->max_depth, &sample))
        fault.sample = &sample;
    fault_pace_count(&thread->pace, fault.sample != NULL);
    if ((uint32_t)event->thread != start->thread_id)
        count_for_owner(subscription, thread, event->thread, &fault);
    if (fault.page_bytes == sampler->page_bytes) {
        fault_gap_add(&thread->gap, fault.address, fault.page_bytes);
        if (fault.sample != NULL)
            fault.weight = fault_gap_end(&thread->gap, hash_of(&sample), fault.time_ns, sampler->stacks_lost_ns);
    } else if (fault.sample != NULL || (subscription->events.has_short_stacks &&
                                        read_sample(subscription, &start->header, KERNEL_SHORT_STACK_DEPTH, &sample))) {
        fault.sample = &sample;
        fault.weight = 1;
    }
    subscription->sink.on_fault(subscription->sink.context, &fault);
    free(thread->stack);
    thread->stack = NULL;
}

static void on_sample(struct fault_subscription *subscription, const struct sample_start *start) {
    const struct kernel_events *events = &subscription->events;
    const uint64_t *index = map_find(&events->ids, start->event_id);
    if (index != NULL && events->items[*index].has_fault_stacks)
        on_stack(subscription, start);
    else if (index != NULL)
        on_address(subscription, start, &events->items[*index]);
}

static void on_record(void *context, const struct kernel_record *record) {
    struct fault_sampler *sampler = context;
    const struct sample_start *start = (const void *)record->header;
    bool is_loss = record->header->type == PERF_RECORD_LOST;
    if (is_loss && kernel_ring_has_fault_stacks(record->ring)) {
        sampler->stacks_lost_ns = record->time_ns;
        return;
    }
    for (struct fault_subscription *each = sampler->subscriptions; each != NULL; each = each->next) {
        if (each->is_cancelled)
            continue;
        if (is_loss) /* the count follows the header and the event's id */
            each->sink.on_lost(each->sink.context, ((const uint64_t *)record->header)[2], record->previous_ns);
        else if (record->header->type == PERF_RECORD_SAMPLE && start->pid == (uint32_t)each->pid)
            on_sample(each, start);
    }
}

void fault_sampler_drain(struct fault_sampler *sampler) {
    int64_t now_ns = clock_monotonic();
    int64_t elapsed_ns = now_ns - KERNEL_WRITE_LAG_NS - sampler->drained_ns;
    sampler->drained_ns += elapsed_ns;
    if (sampler->rings == NULL)
        return;
    kernel_rings_read(sampler->rings, sampler->drained_ns, on_record, sampler);
    for (struct fault_subscription *each = sampler->subscriptions; each != NULL; each = each->next)
        review_threads(each, fault_fading_after(elapsed_ns), now_ns);
    settle(sampler);
}

int64_t fault_sampler_drained_ns(const struct fault_sampler *sampler) {
    return sampler->drained_ns;
}

/* Subscriptions */

struct fault_sampler *fault_sampler_new(uv_loop_t *loop) {
    struct fault_sampler *sampler = malloc(sizeof *sampler);
    if (sampler != NULL)
        *sampler = (struct fault_sampler){loop, .page_bytes = (uint64_t)sysconf(_SC_PAGESIZE),
                                          .random = {(uint64_t)clock_monotonic()}};
    return sampler;
}

void fault_sampler_close(struct fault_sampler *sampler) {
    if (sampler != NULL && sampler->opening.subscription != NULL)
        sampler->is_closed = true;
    else
        free(sampler);
}

static void on_ring_filling(void *context) {
    fault_sampler_drain(context);
}

struct fault_subscription *fault_sampler_subscribe(struct fault_sampler *sampler, pid_t pid, size_t max_descriptors,
                                                   const struct fault_sink *sink, struct error *err) {
    struct kernel_rings_request request = {geteuid() == 0 ? RING_BYTES : USER_RING_BYTES, on_ring_filling, sampler,
                                           true};
    if (pid <= 0) {
        kernel_event_refuse_unseen(err);
        return NULL;
    }
    if (sampler->rings == NULL && kernel_rings_open(sampler->loop, request, &sampler->rings, err) < 0)
        return NULL;
    sampler->max_depth = kernel_sample_max_depth();
    sampler->max_descriptors = max_descriptors;
    struct fault_subscription *added = malloc(sizeof *added);
    if (added != NULL) {
        *added = (struct fault_subscription){sampler, sampler->subscriptions, pid, *sink, .wants_events = true};
        kernel_threads_reset(&added->names, pid);
        sampler->subscriptions = added;
    } else {
        error_out_of_memory(err);
    }
    settle(sampler);
    return added;
}

void fault_sampler_unsubscribe(struct fault_subscription *subscription) {
    if (subscription == NULL)
        return;
    subscription->is_cancelled = true;
    settle(subscription->sampler);
}

int fault_subscription_check(const struct fault_subscription *subscription, struct error *err) {
    if (subscription->failure.code != 0)
        return (*err = subscription->failure).code;
    return subscription->events.count > 0;
}

void fault_subscription_expect_huge_pages(struct fault_subscription *subscription) {
    if (subscription->wants_short_stacks)
        return;
    subscription->wants_short_stacks = subscription->wants_events = true;
    subscription->opened_ns = 0;
    open_if_wanted(subscription);
}

struct fault_tally fault_subscription_take_tally(struct fault_subscription *subscription) {
    struct fault_tally tally = subscription->tally;
    subscription->tally = (struct fault_tally){0};
    return tally;
}

void fault_subscription_pause(struct fault_subscription *subscription, bool is_paused) {
    subscription->is_paused = is_paused;
    subscription->wants_events = true;
    fault_sampler_drain(subscription->sampler);
    if (is_paused)
        kernel_events_close_later(&subscription->events, subscription->sampler->loop);
}
