#include "daemon/collect/pipeline.h"

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/collect/activities.h"
#include "daemon/collect/gc_stats.h"
#include "daemon/collect/lock_waits.h"
#include "daemon/collect/requests.h"
#include "daemon/collect/window_finish.h"
#include "nettrace/counter_event.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct pipeline {
    struct collect_context context;
    struct merger *merger;
    struct activities *activities;      /* NULL unless asked for */
    void *states[PROFILE_TYPE_COUNT];   /* of the collectors that a window needs */
    unsigned types_by_feed[FEED_COUNT]; /* those collectors, by what they listen to */
    unsigned deferred_types;
    struct feed_index feed_index;
    struct kernel_stacks kernel_stacks;
    struct burst_memory bursts[PROFILE_TYPE_COUNT];
    uint32_t tapped_source;
    struct pipeline_tap tap;
    struct {
        unsigned feeds;
        pipeline_observer *on_event;
        void *context;
    } observer;
    int64_t short_poll_ns; /* the latest of so many in a row */
    unsigned short_polls;
};

struct control {
    enum { CONTROL_LISTEN, CONTROL_UNLISTEN, CONTROL_LIMIT, CONTROL_WEIGH, CONTROL_OPEN, CONTROL_CLOSE } action;
    uint32_t source;
    unsigned feeds;
    double burst_scale;
    struct window *window;
};

static void tell_gap(struct pipeline *pipeline, unsigned feeds) {
    if ((feeds & FEED_BIT(FEED_COLLECTIONS)) != 0)
        gc_stats_resync(pipeline->context.gc);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        const struct collector *collector = collector_for(type);
        if (pipeline->states[type] != NULL && collector->on_gap != NULL && (collector->feeds & feeds) != 0)
            collector->on_gap(pipeline->states[type], feeds);
    }
}

static void reach_start(struct pipeline *pipeline, struct window *window) {
    window->state = WINDOW_OPEN;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        window->feeds[feed] = feeds_totals(&pipeline->context.feeds, feed, window->start_ns);
}

static void reach_end(struct pipeline *pipeline, struct window *window) {
    window->state = WINDOW_CLOSED;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        window->feeds[feed] =
            feed_totals_since(feeds_totals(&pipeline->context.feeds, feed, window->end_ns), window->feeds[feed]);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((window->types & PROFILE_BIT(type)) != 0 && collector_for(type)->on_window_end != NULL)
            collector_for(type)->on_window_end(pipeline->states[type], &pipeline->context, window);
}

static void on_control(struct pipeline *pipeline, const struct event *event) {
    struct control control;
    memcpy(&control, event->body.payload, sizeof control);
    struct feeds *feeds = &pipeline->context.feeds;
    if (control.action == CONTROL_OPEN || control.action == CONTROL_CLOSE)
        requests_reach_edge(pipeline->context.requests, &pipeline->context, event->body.time_ns);
    switch (control.action) {
    case CONTROL_LISTEN:
        feeds_listen(feeds, event->body.time_ns, control.source, control.feeds);
        break;
    case CONTROL_UNLISTEN:
        tell_gap(pipeline, feeds_unlisten(feeds, event->body.time_ns, control.source));
        break;
    case CONTROL_LIMIT:
        feeds_limit(feeds, event->body.time_ns, control.feeds);
        pipeline->context.burst_scale = control.burst_scale;
        break;
    case CONTROL_WEIGH:
        feeds_weigh(feeds, event->body.time_ns, FEED_KERNEL, control.burst_scale);
        break;
    case CONTROL_OPEN:
        reach_start(pipeline, control.window);
        break;
    case CONTROL_CLOSE:
        reach_end(pipeline, control.window);
        break;
    }
    requests_follow_feeds(pipeline->context.requests, &pipeline->context, event->body.time_ns);
}

/* The runtime reports each round of its sampler as it does the pause of a collection. Those events are in the sampler's
 * price. As the collections', they would make the budget expect thousands a second after the burst has ended. */
static void discount_sampler_pause(struct feeds *feeds, const struct event *event) {
    if (feeds->states[FEED_SAMPLER].source != 0 && gc_event_is_of_pause(event->body.metadata->id))
        feeds->states[FEED_COLLECTIONS].totals.events--;
}

static void count_collection(struct collect_context *context, const struct event *event) {
    discount_sampler_pause(&context->feeds, event);
    struct runtime_payload payload = event_payload(event);
    if (gc_event_is_induction(event->body.metadata->id, &payload))
        for (struct window *window = context->windows; window != NULL; window = window->next)
            if (window->state == WINDOW_OPEN)
                thread_capture_add_call(&window->gc_callers, &window->frames, event);
    struct gc_summary change;
    if (!gc_stats_feed(context->gc, event->body.metadata->id, &payload, event->body.time_ns, event->body.thread_id,
                       &change))
        return;
    for (struct window *window = context->windows; window != NULL; window = window->next)
        if (window->state == WINDOW_OPEN)
            gc_summary_append(&window->gc, &change);
}

/* Requests give their name only where it does not multiply the stacks of a default profile. */
static const char *activity_of(struct pipeline *pipeline, enum feed feed, const struct event *event) {
    if (pipeline->activities != NULL) {
        uint32_t key = activities_of(pipeline->activities, event);
        return key != ACTIVITY_NONE ? activities_name(pipeline->activities, key) : NULL;
    }
    bool is_labelled = feed == FEED_AWAITS || (feed == FEED_EXCEPTIONS && pipeline->context.keeps_exception_details);
    return is_labelled ? requests_route_of(pipeline->context.requests, event) : NULL;
}

static void on_feed_event(struct pipeline *pipeline, enum feed feed, const struct event *event) {
    struct collect_context *context = &pipeline->context;
    if (!feeds_accept(&context->feeds, feed, event))
        return;
    if (event->kind == EVENT_TRACED)
        context->feeds.states[feed].totals.buffers +=
            thread_census_add(&context->writers, event->body.capture_thread_id, event->body.time_ns);
    if (feed == FEED_COLLECTIONS)
        count_collection(context, event);
    if ((pipeline->observer.feeds & FEED_BIT(feed)) != 0)
        pipeline->observer.on_event(pipeline->observer.context, context, feed, event);
    if ((REQUEST_FEEDS & FEED_BIT(feed)) != 0)
        requests_feed(context->requests, context, feed, event);
    context->activity = activity_of(pipeline, feed, event);
    if (feed == FEED_KERNEL)
        kernel_stacks_feed(&pipeline->kernel_stacks, event);
    for (unsigned types = pipeline->types_by_feed[feed] & ~pipeline->deferred_types; types != 0; types &= types - 1) {
        enum profile_type type = (enum profile_type)__builtin_ctz(types);
        collector_for(type)->on_event(pipeline->states[type], context, feed, event);
    }
}

static void count_loss(struct window *window, const struct event_loss *loss, double share) {
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        window->events_lost[feed] +=
            (loss->feeds & FEED_BIT(feed)) != 0 ? (uint64_t)ceil(share * (double)loss->count) : 0;
}

/* Windows share a loss by time. If all of its own are finished, the oldest that is left tells of it. */
static void on_loss(struct pipeline *pipeline, const struct event *event) {
    struct event_loss loss;
    memcpy(&loss, event->body.payload, sizeof loss);
    int64_t until_ns = MAX(loss.until_ns, loss.from_ns + 1);
    for (struct window *window = pipeline->context.windows; window != NULL; window = window->next) {
        int64_t overlap_ns = window_overlap_ns(window, loss.from_ns, until_ns);
        bool is_too_late = window->next == NULL && until_ns <= window->start_ns;
        count_loss(window, &loss, is_too_late ? 1 : (double)overlap_ns / (double)(until_ns - loss.from_ns));
    }
    code_events_feed(&pipeline->context.code, event);
    if ((loss.feeds & FEED_BIT(FEED_REQUESTS)) != 0) {
        requests_lose(pipeline->context.requests);
        collect_reading(&pipeline->context, SERIES_REQUEST_EVENTS_LOST, event->body.time_ns, (double)loss.count);
    }
    tell_gap(pipeline, feeds_lose(&pipeline->context.feeds, event->source, &loss));
}

/* One poll that is late makes the next interval short too, so it takes several in a row. */
static void note_counter(struct pipeline *pipeline, const struct nettrace_event *body) {
    enum { HURRIED_POLLS = 3 };
    const int64_t short_ns = FEED_COUNTER_SECONDS * NS_PER_SECOND * 9 / 10;
    struct counter_event counter;
    int64_t pause_ns = body->time_ns - pipeline->short_poll_ns;
    if (!counter_event_decode(body, &counter) || counter.interval_ns >= short_ns || pause_ns < counter.interval_ns / 2)
        return;
    pipeline->short_polls = pause_ns < short_ns ? pipeline->short_polls + 1 : 1;
    pipeline->short_poll_ns = body->time_ns;
    if (pipeline->short_polls >= HURRIED_POLLS)
        pipeline->context.hurried_counter_ns = body->time_ns;
}

static void on_traced_event(struct pipeline *pipeline, const struct event *event) {
    enum feed feed = feed_of(&pipeline->feed_index, event->body.metadata);
    if ((FEEDS_WITH_COUNTERS & FEED_BIT(feed)) != 0)
        note_counter(pipeline, &event->body);
    if (feed != FEED_NONE && feed != FEED_NAMES) {
        on_feed_event(pipeline, feed, event);
        return;
    }
    (void)thread_census_add(&pipeline->context.writers, event->body.capture_thread_id, event->body.time_ns);
    if (event->body.metadata->id == RUNTIME_EVENT_METHOD_LOAD_VERBOSE)
        kernel_stacks_release_unloaded(&pipeline->kernel_stacks);
    code_events_feed(&pipeline->context.code, event);
}

/* Page faults are no feed: they keep their own budget, and what goes unseen is told by the looks. */
static void on_kernel_sample(struct pipeline *pipeline, const struct event *event) {
    if (!kernel_stacks_is_fault(event)) {
        on_feed_event(pipeline, FEED_KERNEL, event);
        return;
    }
    pipeline->context.activity = activity_of(pipeline, FEED_NONE, event);
    kernel_stacks_feed(&pipeline->kernel_stacks, event);
}

static void deliver(void *context, const struct event *event) {
    struct pipeline *pipeline = context;
    if (event->source == pipeline->tapped_source && event->source != 0) {
        pipeline->tap.on_event(pipeline->tap.context, event);
        return;
    }
    if (pipeline->activities != NULL)
        activities_feed(pipeline->activities, event);
    if (event->kind == EVENT_TRACED) {
        on_traced_event(pipeline, event);
    } else if (event->kind == EVENT_KERNEL_SAMPLE) {
        on_kernel_sample(pipeline, event);
    } else if (event->kind == EVENT_LOST) {
        on_loss(pipeline, event);
    } else {
        on_control(pipeline, event);
    }
}

bool pipeline_wants(void *context, const struct nettrace_metadata *metadata) {
    const struct pipeline *pipeline = context;
    enum feed feed = feed_of(&pipeline->feed_index, metadata);
    return (feed != FEED_NONE && feed != FEED_ACTIVITIES) || code_events_wants(metadata) ||
           (pipeline->activities != NULL && activities_wants(metadata));
}

/* Gives a state to exactly the collectors that a window needs. False if one could not have it. */
static bool keep_needed_collectors(struct pipeline *pipeline) {
    unsigned needed = 0;
    for (const struct window *window = pipeline->context.windows; window != NULL; window = window->next)
        needed |= window->types;
    memset(pipeline->types_by_feed, 0, sizeof pipeline->types_by_feed);
    bool has_all = true;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        const struct collector *collector = collector_for(type);
        void **state = &pipeline->states[type];
        if ((needed & PROFILE_BIT(type)) == 0 && *state != NULL) {
            if (collector->release != NULL)
                collector->release(*state);
            free(*state);
            *state = NULL;
            burst_memory_free(&pipeline->bursts[type]);
        } else if ((needed & PROFILE_BIT(type)) != 0 && *state == NULL) {
            *state = calloc(1, MAX(collector->state_size, 1));
            has_all &= *state != NULL;
            if (*state != NULL && collector->start != NULL)
                collector->start(*state, &pipeline->context);
        }
        for (enum feed feed = 0; feed < FEED_COUNT && *state != NULL; feed++)
            pipeline->types_by_feed[feed] |=
                ((collector->feeds | collector->helpful_feeds) & FEED_BIT(feed)) != 0 ? PROFILE_BIT(type) : 0;
    }
    pipeline->context.native = pipeline->states[PROFILE_NATIVE];
    return has_all;
}

static void remove_window(struct pipeline *pipeline, struct window *window) {
    struct window **link = &pipeline->context.windows;
    while (*link != window)
        link = &(*link)->next;
    *link = window->next;
    window_free(window);
    keep_needed_collectors(pipeline);
}

void pipeline_configure(struct pipeline *pipeline, const struct collect_limits *limits) {
    pipeline->context.limits = *limits;
    symbols_set_limit(pipeline->context.code.symbols, limits->method_names_bytes);
    merger_set_limit(pipeline->merger, limits->merger_bytes);
}

struct pipeline *pipeline_new(const struct collect_limits *limits, bool activities, struct error *err) {
    struct pipeline *pipeline = calloc(1, sizeof *pipeline);
    if (pipeline == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    struct collect_context *context = &pipeline->context;
    context->code.symbols = symbols_new(limits->method_names_bytes);
    context->gc = gc_stats_new();
    context->requests = requests_new();
    context->burst_scale = 1;
    pipeline->kernel_stacks.context = context;
    context->bursts = pipeline->bursts;
    feed_index_init(&pipeline->feed_index);
    pipeline->merger = merger_new(limits->merger_bytes, deliver, pipeline);
    pipeline->activities = activities ? activities_new() : NULL;
    bool is_whole = context->code.symbols != NULL && context->gc != NULL && context->requests != NULL &&
                    pipeline->merger != NULL && activities == (pipeline->activities != NULL);
    if ((is_whole ? text_decoder_open(&context->decoder, err) : error_out_of_memory(err)) < 0) {
        pipeline_free(pipeline);
        return NULL;
    }
    pipeline_configure(pipeline, limits);
    return pipeline;
}

void pipeline_free(struct pipeline *pipeline) {
    if (pipeline == NULL)
        return;
    merger_free(pipeline->merger);
    while (pipeline->context.windows != NULL)
        remove_window(pipeline, pipeline->context.windows);
    kernel_stacks_free(&pipeline->kernel_stacks);
    thread_numbers_free(&pipeline->context.code.threads);
    thread_census_free(&pipeline->context.writers);
    activities_free(pipeline->activities);
    text_decoder_close(&pipeline->context.decoder);
    requests_free(pipeline->context.requests);
    gc_stats_free(pipeline->context.gc);
    code_events_free(&pipeline->context.code);
    symbols_free(pipeline->context.code.symbols);
    free(pipeline);
}

struct merger *pipeline_merger(struct pipeline *pipeline) {
    return pipeline->merger;
}

struct kernel_stacks *pipeline_kernel_stacks(struct pipeline *pipeline) {
    return &pipeline->kernel_stacks;
}

const struct collect_context *pipeline_context(const struct pipeline *pipeline) {
    return &pipeline->context;
}

static void push_control(struct pipeline *pipeline, int64_t time_ns, struct control control) {
    struct event event = {
        .kind = EVENT_CONTROL,
        .body = {.time_ns = time_ns, .payload = (const void *)&control, .payload_size = sizeof control},
    };
    merger_push(pipeline->merger, NULL, &event);
}

void pipeline_listen(struct pipeline *pipeline, int64_t time_ns, uint32_t source, unsigned feeds) {
    push_control(pipeline, time_ns, (struct control){CONTROL_LISTEN, .source = source, .feeds = feeds});
}

void pipeline_unlisten(struct pipeline *pipeline, int64_t time_ns, uint32_t source) {
    push_control(pipeline, time_ns, (struct control){CONTROL_UNLISTEN, .source = source});
}

void pipeline_limit(struct pipeline *pipeline, int64_t time_ns, unsigned feeds, double burst_scale) {
    push_control(pipeline, time_ns, (struct control){CONTROL_LIMIT, .feeds = feeds, .burst_scale = burst_scale});
}

void pipeline_weigh_samples(struct pipeline *pipeline, int64_t time_ns, double weight) {
    push_control(pipeline, time_ns, (struct control){CONTROL_WEIGH, .burst_scale = weight});
}

void pipeline_tap(struct pipeline *pipeline, uint32_t source, const struct pipeline_tap *tap) {
    pipeline->tapped_source = source;
    pipeline->tap = *tap;
    if (tap->frames != NULL)
        tap->frames->symbols = pipeline->context.code.symbols;
}

void pipeline_observe(struct pipeline *pipeline, unsigned feeds, pipeline_observer *on_event, void *context) {
    pipeline->observer.feeds = feeds;
    pipeline->observer.on_event = on_event;
    pipeline->observer.context = context;
}

void pipeline_expect_runtime(struct pipeline *pipeline, int major) {
    pipeline->context.code.runtime_major = major;
}

void pipeline_defer_types(struct pipeline *pipeline, unsigned types) {
    pipeline->deferred_types = types;
}

void pipeline_keep_exception_details(struct pipeline *pipeline, bool keeps) {
    pipeline->context.keeps_exception_details = keeps;
}

void pipeline_expect_thread_times(struct pipeline *pipeline, bool expected) {
    pipeline->context.reads_thread_times = expected;
}

void pipeline_add_thread_times(struct pipeline *pipeline, const struct thread_reading *reading) {
    for (struct window *window = pipeline->context.windows; window != NULL; window = window->next)
        if ((window->types & PROFILE_BIT(PROFILE_CPU)) != 0)
            thread_times_add(&window->thread_times, reading, window->start_ns, window->end_ns);
}

struct window *pipeline_open_window(struct pipeline *pipeline, int64_t time_ns, unsigned types) {
    struct collect_context *context = &pipeline->context;
    struct window *window = window_new(types, time_ns, context->code.symbols, context->limits.stack_table_bytes);
    if (window == NULL)
        return NULL;
    window->next = context->windows;
    context->windows = window;
    if (!keep_needed_collectors(pipeline)) {
        remove_window(pipeline, window);
        return NULL;
    }
    push_control(pipeline, time_ns, (struct control){CONTROL_OPEN, .window = window});
    return window;
}

void pipeline_close_window(struct pipeline *pipeline, int64_t time_ns, struct window *window) {
    window->end_ns = MAX(time_ns, window->start_ns);
    push_control(pipeline, window->end_ns, (struct control){CONTROL_CLOSE, .window = window});
}

void pipeline_name_pending(struct pipeline *pipeline, unnamed_visitor *visit, void *context) {
    for (struct window *window = pipeline->context.windows; window != NULL; window = window->next)
        frames_name_pending(&window->frames, visit, context);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (pipeline->states[type] != NULL && collector_for(type)->kept_frames != NULL)
            frames_name_pending(collector_for(type)->kept_frames(pipeline->states[type]), visit, context);
    if (pipeline->tap.frames != NULL)
        frames_name_pending(pipeline->tap.frames, visit, context);
}

bool pipeline_lacks_type(const struct pipeline *pipeline, enum profile_type type) {
    unsigned needed = collector_for(type)->feeds & ~FEED_BIT(FEED_KERNEL);
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        if ((needed & FEED_BIT(feed)) != 0 && pipeline->context.feeds.states[feed].source == 0)
            return true;
    return false;
}

bool pipeline_awaits_count(const struct pipeline *pipeline, const struct window *window) {
    return (window->types & PROFILE_BIT(PROFILE_EXCEPTIONS)) != 0 && window->feeds[FEED_EXCEPTIONS].limited_ns > 0 &&
           pipeline->context.feeds.states[FEED_COUNTERS].source != 0 &&
           window->counted[PROFILE_EXCEPTIONS].until_ns < window->end_ns;
}

struct window_result *pipeline_finish_window(struct pipeline *pipeline, struct window *window,
                                             const struct process_identity *process, int64_t start_unix_ns,
                                             struct error *err) {
    const char *note = pipeline->activities != NULL ? activities_note(pipeline->activities) : NULL;
    if (kernel_stacks_wait_before(&pipeline->kernel_stacks, window->end_ns))
        kernel_stacks_retry(&pipeline->kernel_stacks, window->end_ns);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((window->types & PROFILE_BIT(type)) != 0 && collector_for(type)->before_finish != NULL)
            collector_for(type)->before_finish(pipeline->states[type], window);
    struct window_result *result = window_finish(&pipeline->context, window, process, start_unix_ns, note, err);
    remove_window(pipeline, window);
    return result;
}

int64_t pipeline_longest_lock_wait(const struct pipeline *pipeline, int64_t time_ns) {
    const struct lock_waits *waits = pipeline->states[PROFILE_LOCKS];
    return waits != NULL ? lock_waits_longest(waits, time_ns) : 0;
}

size_t pipeline_bytes(const struct pipeline *pipeline) {
    size_t bytes = merger_bytes(pipeline->merger) + symbols_bytes(pipeline->context.code.symbols) +
                   kernel_stacks_bytes(&pipeline->kernel_stacks) + requests_bytes(pipeline->context.requests);
    for (const struct window *window = pipeline->context.windows; window != NULL; window = window->next)
        bytes += window_bytes(window);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (pipeline->states[type] != NULL && collector_for(type)->memory_bytes != NULL)
            bytes += collector_for(type)->memory_bytes(pipeline->states[type]);
        if (pipeline->bursts[type].stacks != NULL)
            bytes += profile_memory_bytes(pipeline->bursts[type].stacks);
    }
    return bytes;
}
