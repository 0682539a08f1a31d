#include "daemon/target/native_feed.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/runtime_traits.h"
#include "daemon/collect/native_memory.h"
#include "daemon/perf/fault_sampler.h"
#include "daemon/target/fault_budget.h"
#include "daemon/target/kernel_capture.h"
#include "daemon/target/page_looks.h"
#include "daemon/target/switch_meter.h"

#include <stdlib.h>

#define LONGEST_RETRY_NS NS_PER_MINUTE
#define HEAP_PATIENCE_NS (2 * NS_PER_SECOND) /* a process that is starting has none yet */
#define NO_HEAP_TEXT "the managed heap was not found in the process's memory map"
#define NOTABLE_PAUSED_SHARE 0.005
#define REFUSAL_FORMAT "native cannot be had: %s."

struct native_feed {
    const struct target_context *context;
    struct fault_sampler *sampler;
    struct native_feed_state state;
    struct fault_subscription *subscription;
    struct merger_source source;
    struct backoff retry; /* after a refusal that was a shortage of ours */
    struct fault_budget budget;
    struct switch_meter switches;
    int64_t subscribed_ns;
    bool is_on;
    bool is_paused;
    bool is_resuming;
    bool has_huge_pages; /* outside the managed heap */
    struct page_looks looks;
};

const struct native_feed_state *native_feed_state(const struct native_feed *feed) {
    return &feed->state;
}

static struct native_memory *memory_of(const struct native_feed *feed) {
    return pipeline_context(feed->context->pipeline)->native;
}

/* Faults */

static void on_fault(void *context, const struct page_fault *fault) {
    struct native_feed *feed = context;
    struct native_memory *memory = memory_of(feed);
    if (memory == NULL || (fault->address >= feed->looks.heap.start && fault->address < feed->looks.heap.end))
        return;
    feed->has_huge_pages |= fault->page_bytes > memory->tracker.page_bytes && memory->totals.has_looked;
    struct page_touch touch = {fault->sample != NULL ? fault->sample->time_ns : fault->time_ns, fault->address,
                               fault->page_bytes};
    if (!page_tracker_touch(&memory->tracker, touch, fault->weight))
        return;
    feed->state.samples++;
    kernel_capture_push(feed->context->pipeline, &feed->source, fault->sample,
                        (struct address_range){fault->address, fault->address + fault->page_bytes});
}

static void on_lost(void *context, uint64_t records, int64_t from_ns) {
    struct native_feed *feed = context;
    feed->state.faults_lost += records;
    if (memory_of(feed) != NULL)
        native_memory_note_gap(memory_of(feed), from_ns);
}

static void unsubscribe(struct native_feed *feed) {
    fault_sampler_unsubscribe(feed->subscription);
    page_looks_close(&feed->looks);
    switch_meter_close(&feed->switches);
    feed->switches = (struct switch_meter){0};
    feed->budget.is_pausing = false; /* the debt stays, or switching off and on would lift the budget */
    feed->subscription = NULL;
    feed->state.is_starting = feed->is_paused = feed->is_resuming = false;
    feed->state.cost = 0;
    feed->source.settled_ns = NEVER;
}

/* What is known would go stale. */
static void refuse(struct native_feed *feed, const struct error *failure) {
    feed->state.refusal = *failure;
    unsubscribe(feed);
    if (memory_of(feed) != NULL)
        native_memory_lose_sight(memory_of(feed));
}

static void subscribe(struct native_feed *feed, int64_t now_ns) {
    const struct target_context *context = feed->context;
    if (!runtime_traits(context->candidate.version.major)->has_gc_regions) {
        error_set(&feed->state.refusal, -ENOTSUP,
                  "it needs .NET 8 or later, to tell the managed heap from other memory");
        return;
    }
    backoff_extend(&feed->retry, now_ns, NS_PER_SECOND, LONGEST_RETRY_NS);
    feed->subscription =
        fault_sampler_subscribe(feed->sampler, context->candidate.proc_pid, context->settings.max_perf_descriptors,
                                &(struct fault_sink){on_fault, on_lost, feed}, &feed->state.refusal);
    feed->state.is_starting = feed->subscription != NULL;
    feed->subscribed_ns = now_ns;
}

static void await_start(struct native_feed *feed) {
    int code = fault_subscription_check(feed->subscription, &feed->state.refusal);
    if (code < 0) {
        unsubscribe(feed);
    } else if (code == 0) {
        feed->context->wake(feed->context->target);
    } else {
        feed->state.is_starting = false;
        feed->state.refusal.code = 0;
        feed->retry = (struct backoff){0};
    }
}

static void step_budget(struct native_feed *feed, const struct cpu_feed_state *cpu, int64_t now_ns) {
    const struct target_context *context = feed->context;
    switch_meter_step(&feed->switches, context, cpu->threads, cpu->busy_cores, now_ns);
    fault_budget_review(&feed->budget, fault_subscription_take_tally(feed->subscription),
                        (struct switch_load){feed->switches.per_second, cpu->busy_cores}, context->overhead, now_ns);
    feed->state.cost = feed->budget.cost;
    if (feed->is_paused == (feed->budget.is_pausing || context->phase.is_paused || feed->state.refusal.code != 0))
        return;
    feed->is_paused = !feed->is_paused;
    feed->is_resuming = !feed->is_paused;
    fault_subscription_pause(feed->subscription, feed->is_paused);
    if (feed->is_paused && memory_of(feed) != NULL)
        native_memory_pause(memory_of(feed), now_ns);
}

/* The end of the process is no refusal: the latest look stands. */
static void await_resumption(struct native_feed *feed, int64_t now_ns) {
    struct error failure;
    int code = fault_subscription_check(feed->subscription, &failure);
    feed->is_resuming = code == 0;
    if (code == 0)
        feed->context->wake(feed->context->target);
    else if (code > 0 && memory_of(feed) != NULL)
        native_memory_resume(memory_of(feed), now_ns);
    else if (code < 0 && code != -ESRCH)
        refuse(feed, &failure);
}

/* Faults pause meanwhile, but the looks go on, and one of them may lift it. A recording goes on to its end. */
static void refuse_while_heapless(struct native_feed *feed) {
    const struct page_looks *looks = &feed->looks;
    if (looks->failure == 0)
        feed->state.refusal.code = 0;
    else if (looks->failure == -ENODATA && !feed->context->one_window &&
             looks->looked_ns - feed->subscribed_ns > HEAP_PATIENCE_NS)
        error_set(&feed->state.refusal, -ENODATA, NO_HEAP_TEXT);
}

static void step_looks(struct native_feed *feed) {
    int code = feed->looks.failure;
    if (code == 0 || code == -ESRCH || code == -ENODATA || error_is_shortage(code)) {
        refuse_while_heapless(feed);
        page_looks_step(&feed->looks, fault_sampler_drained_ns(feed->sampler));
        return;
    }
    struct error failure;
    if (code == -ENOTSUP)
        error_set(&failure, code, "the heap of libclrgc.so cannot be told from other memory; use the default GC");
    else
        error_system(&failure, code, "the process's pagemap in /proc cannot be read");
    refuse(feed, &failure);
}

static void turn(struct native_feed *feed, bool is_on) {
    feed->is_on = is_on;
    if (!is_on)
        unsubscribe(feed);
    if (is_on || error_is_shortage(feed->state.refusal.code))
        feed->state.refusal.code = 0;
}

void native_feed_step(struct native_feed *feed, bool is_wanted, const struct cpu_feed_state *cpu, int64_t now_ns) {
    if (feed->is_on != (is_wanted || memory_of(feed) != NULL))
        turn(feed, !feed->is_on);
    if (feed->subscription == NULL && is_wanted &&
        target_may_retry(feed->context, &feed->state.refusal, &feed->retry, now_ns))
        subscribe(feed, now_ns);
    if (feed->state.is_starting)
        await_start(feed);
    if (feed->subscription == NULL || feed->state.is_starting)
        return;
    feed->source.settled_ns = fault_sampler_drained_ns(feed->sampler);
    step_budget(feed, cpu, now_ns);
    if (feed->has_huge_pages)
        fault_subscription_expect_huge_pages(feed->subscription);
    step_looks(feed);
    if (feed->is_resuming)
        await_resumption(feed, now_ns);
}

bool native_feed_covers(struct native_feed *feed, const struct window *window) {
    return (window->types & PROFILE_BIT(PROFILE_NATIVE)) == 0 || feed->subscription == NULL ||
           page_looks_cover(&feed->looks, window->end_ns);
}

/* Telling */

static bool has_all_types(const struct window_result *result) {
    unsigned types = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        types |= result->profiles[type] != NULL ? PROFILE_BIT(type) : 0;
    return types == PROFILE_ALL_TYPES;
}

/* `all` means what can be had. */
void native_feed_annotate(const struct native_feed *feed, struct window_result *result) {
    struct error note = {0};
    if (result->profiles[PROFILE_NATIVE] == NULL)
        return;
    if (feed->state.refusal.code != 0 && has_all_types(result)) {
        profile_free(result->profiles[PROFILE_NATIVE]);
        result->profiles[PROFILE_NATIVE] = NULL;
    } else if (feed->state.refusal.code != 0) {
        error_set(&note, -1, REFUSAL_FORMAT, feed->state.refusal.text);
    } else if (feed->looks.failure == -ENODATA) {
        error_set(&note, -1, REFUSAL_FORMAT, NO_HEAP_TEXT);
    } else if (result->process_exited) {
        error_set(&note, -1, "The process has ended, so this is what it held at the last look before that.");
    }
    if (note.code != 0)
        window_result_note(result, PROFILE_BIT(PROFILE_NATIVE), note.text);
}

void native_feed_describe(const struct native_feed *feed, struct process_status *status) {
    if ((status->types & PROFILE_BIT(PROFILE_NATIVE)) == 0)
        return;
    if (feed->state.refusal.code != 0) {
        status->observed[PROFILE_NATIVE] = 0;
        process_status_note(status, REFUSAL_FORMAT, feed->state.refusal.text);
    } else if (feed->budget.paused_share >= NOTABLE_PAUSED_SHARE) {
        status->observed[PROFILE_NATIVE] = 1 - feed->budget.paused_share;
        process_status_note(
            status,
            "It has so many page faults or switches of threads that, to stay within the budget, native has lately "
            "listened %.0f%% of the time.",
            100 * status->observed[PROFILE_NATIVE]);
    }
}

struct native_feed *native_feed_new(const struct target_context *context, struct target_group *group) {
    struct native_feed *feed = malloc(sizeof *feed);
    if (feed == NULL)
        return NULL;
    *feed = (struct native_feed){context, target_group_faults(group), .looks.context = context};
    merger_add_source(pipeline_merger(context->pipeline), &feed->source, NEVER);
    return feed;
}

void native_feed_free(struct native_feed *feed) {
    if (feed == NULL)
        return;
    unsubscribe(feed);
    merger_remove_source(pipeline_merger(feed->context->pipeline), &feed->source);
    free(feed);
}
