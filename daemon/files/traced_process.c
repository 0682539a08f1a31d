#include "daemon/files/traced_process.h"

#include "base/macros.h"
#include "daemon/machine/stacks.h"
#include "daemon/profile/merge.h"

#include <stdlib.h>

struct traced_process {
    const struct traced_plan *plan;
    struct machine_process *process;
    struct pipeline *pipeline;
    struct merger_source source;
    bool has_samples;
    struct window *window;       /* the pipeline's */
    struct window *thread_times; /* for `wall`, apart from the runtime's samples; NULL without that type */
};

struct traced_process *traced_process_new(const struct traced_plan *plan, struct machine_process *process,
                                          struct error *err) {
    struct traced_process *traced = calloc(1, sizeof *traced);
    if (traced == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    *traced = (struct traced_process){plan, process, .pipeline = pipeline_new(&plan->limits, plan->activities, err)};
    if (traced->pipeline == NULL) {
        free(traced);
        return NULL;
    }
    struct symbols *symbols = pipeline_context(traced->pipeline)->code.symbols;
    bool has_wall = (plan->types & PROFILE_BIT(PROFILE_WALL)) != 0;
    merger_add_source(pipeline_merger(traced->pipeline), &traced->source, 0);
    machine_lend_names(process, symbols);
    pipeline_listen(traced->pipeline, 0, traced->source.id, FEED_ALL & ~FEED_BIT(FEED_KERNEL));
    traced->window = pipeline_open_window(traced->pipeline, plan->header.start_ns, plan->types);
    if (has_wall)
        traced->thread_times =
            window_new(PROFILE_BIT(PROFILE_WALL), plan->header.start_ns, symbols, plan->limits.stack_table_bytes);
    if (traced->window != NULL && has_wall == (traced->thread_times != NULL))
        return traced;
    traced_process_free(traced);
    error_out_of_memory(err);
    return NULL;
}

void traced_process_free(struct traced_process *traced) {
    if (traced == NULL)
        return;
    machine_lend_names(traced->process, NULL);
    merger_remove_source(pipeline_merger(traced->pipeline), &traced->source);
    window_free(traced->thread_times);
    pipeline_free(traced->pipeline);
    free(traced);
}

/* Like the runtime's sampler, it leaves out threads that run no managed code. */
static void add_thread_time(struct traced_process *traced, struct machine_stack *stack, int64_t at_ns,
                            int64_t time_ns) {
    if (traced->thread_times == NULL)
        return;
    machine_stack_keep_managed(traced->process, at_ns, stack);
    struct sample sample = {
        {at_ns, stack->addresses, stack->depth, .exact_leaf = stack->has_exact_leaf}, .count = 1, .value = time_ns};
    if (stack->depth > 0)
        window_add(traced->thread_times, PROFILE_WALL, LISTENING_CONTINUOUSLY, &sample);
}

void traced_process_add_sample(struct traced_process *traced, const struct nettrace_event *event,
                               const struct nettrace_origin *origin, int64_t time_ns) {
    if (!traced->has_samples) /* as of the start, so that no time counts as unheard */
        pipeline_listen(traced->pipeline, traced->plan->header.start_ns, traced->source.id, FEED_BIT(FEED_KERNEL));
    traced->has_samples = true;
    struct machine_stack stack;
    machine_stack_of_process(traced->process, event, &stack);
    struct kernel_capture capture = {
        .copy = {.time_ns = MAX(event->time_ns, traced->plan->header.start_ns),
                 .chain = stack.addresses,
                 .chain_depth = stack.depth},
        .period_ns = time_ns,
        .thread_id = (uint32_t)event->thread_id,
        .thread_name = origin->thread_name[0] != '\0' ? origin->thread_name : "native",
        .in_kernel = stack.was_in_kernel,
        .is_unoptimized = stack.is_unoptimized,
    };
    kernel_stacks_push(pipeline_kernel_stacks(traced->pipeline), &capture, pipeline_merger(traced->pipeline),
                       &traced->source);
    add_thread_time(traced, &stack, event->time_ns, time_ns);
}

void traced_process_add_switch(struct traced_process *traced, const struct nettrace_event *event, int64_t time_ns) {
    struct machine_stack stack;
    machine_stack_of_process(traced->process, event, &stack);
    add_thread_time(traced, &stack, event->time_ns, time_ns);
}

void traced_process_add_event(struct traced_process *traced, const struct nettrace_event *event) {
    if (!pipeline_wants(traced->pipeline, event->metadata) || code_events_is_il_map(event->metadata))
        return;
    struct machine_stack stack;
    machine_stack_of_process(traced->process, event, &stack);
    machine_stack_keep_managed(traced->process, event->time_ns, &stack);
    struct event traced_event = {EVENT_TRACED, .pointer_size = traced->plan->header.pointer_size, .body = *event};
    traced_event.body.stack = stack.addresses;
    traced_event.body.stack_depth = stack.depth;
    traced_event.body.stack_key = 0; /* what is left of a stack depends on the mappings of the time */
    merger_push(pipeline_merger(traced->pipeline), &traced->source, &traced_event);
}

void traced_process_lose(struct traced_process *traced, int64_t time_ns) {
    struct event_loss loss = {1, FEED_ALL, time_ns, .until_ns = time_ns};
    struct event event = event_of_loss(time_ns, &loss);
    merger_push(pipeline_merger(traced->pipeline), &traced->source, &event);
}

void traced_process_settle(struct traced_process *traced, int64_t time_ns) {
    traced->source.settled_ns = MAX(traced->source.settled_ns, time_ns);
    merger_advance(pipeline_merger(traced->pipeline), INT64_MAX);
}

size_t traced_process_bytes(const struct traced_process *traced) {
    return pipeline_bytes(traced->pipeline) + (traced->thread_times != NULL ? window_bytes(traced->thread_times) : 0);
}

static int replace_wall(struct traced_process *traced, struct window_result *result, struct error *err) {
    struct profile *wall = profile_new(PROFILE_WALL, 2 * traced->plan->limits.stack_table_bytes);
    if (wall == NULL)
        return error_out_of_memory(err);
    int code = profile_merge_facts(wall, result->profiles[PROFILE_WALL], err);
    profile_free(result->profiles[PROFILE_WALL]);
    result->profiles[PROFILE_WALL] = wall;
    collect_set_source(wall, "kernel");
    frames_settle(&traced->thread_times->frames);
    window_drain(traced->thread_times, &(struct window_drain){.burst_scale = 1}, wall);
    return code;
}

struct window_result *traced_process_finish(struct traced_process *traced, int64_t end_ns, bool has_switches,
                                            unsigned *heard_feeds, struct error *err) {
    struct pipeline *pipeline = traced->pipeline;
    merger_flush(pipeline_merger(pipeline));
    pipeline_close_window(pipeline, end_ns, traced->window);
    merger_flush(pipeline_merger(pipeline));
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        *heard_feeds |= traced->window->feeds[feed].events > 0 ? FEED_BIT(feed) : 0;
    struct process_identity identity = {.pid = (int)traced->process->pid};
    text_copy(identity.service, sizeof identity.service, traced->process->name);
    text_copy(identity.runtime, sizeof identity.runtime, pipeline_context(pipeline)->code.runtime_version);
    struct window_result *result =
        pipeline_finish_window(pipeline, traced->window, &identity, traced->plan->header.start_unix_ns, err);
    if (result == NULL || !has_switches || traced->thread_times == NULL || replace_wall(traced, result, err) == 0)
        return result;
    window_result_free(result);
    return NULL;
}
