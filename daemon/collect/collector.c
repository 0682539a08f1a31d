#include "daemon/collect/collector.h"

#include "base/clock.h"

#include <string.h>

#define COLLECTOR_ADDRESS(id, ...) &id##_COLLECTOR,

const struct collector *collector_for(enum profile_type type) {
    static const struct collector *const collectors[PROFILE_TYPE_COUNT] = {PROFILE_TYPES(COLLECTOR_ADDRESS)};
    return collectors[type];
}

void collect_sample(struct collect_context *context, enum profile_type type, enum feed feed, struct sample *sample) {
    enum listening listening = context->feeds.states[feed].limited ? LISTENING_IN_BURSTS : LISTENING_CONTINUOUSLY;
    sample->stack.activity = context->activity;
    for (struct window *window = context->windows; window != NULL; window = window->next)
        if (window->state == WINDOW_OPEN && (window->types & PROFILE_BIT(type)) != 0)
            window_add(window, type, listening, sample);
}

void collect_reading(const struct collect_context *context, const char *name, int64_t time_ns, double value) {
    collect_labelled_reading(context, name, "", time_ns, value);
}

void collect_labelled_reading(const struct collect_context *context, const char *name, const char *labels,
                              int64_t time_ns, double value) {
    for (struct window *window = context->windows; window != NULL; window = window->next)
        if (time_ns >= window->start_ns && time_ns < window->end_ns)
            (void)series_set_add(&window->series, (struct series_key){name, labels, SERIES_READINGS},
                                 (struct series_point){(time_ns - window->start_ns) / NS_PER_MS, value});
}

void collect_add_marker(struct profile *profile, const char *name, int64_t count, int64_t value) {
    if (value <= 0)
        return;
    uint32_t frame = profile_frame(profile, name, NULL);
    profile_add(profile, &frame, 1, count, value);
}

void collect_set_source(struct profile *profile, const char *source) {
    text_copy(profile_edit_info(profile)->source, PROFILE_SOURCE_SIZE, source);
}

int collect_finish(const struct collect_context *context, struct window *window, const struct burst_drain *drain,
                   struct profile *profile, struct error *err) {
    return bursts_drain(&context->bursts[profile_get_type(profile)], window, drain, profile) > 0
               ? 0
               : error_out_of_memory(err);
}

void named_stack_strip(struct named_stack *stack, const struct frames *frames, size_t kept,
                       bool (*matches)(const char *name)) {
    size_t end = kept;
    while (end + 1 < stack->depth && matches(frames_facts(frames, stack->frames[end]).name))
        end++;
    if (end == kept)
        return;
    memmove(stack->frames + kept, stack->frames + end, (stack->depth - end) * sizeof *stack->frames);
    stack->depth -= end - kept;
}
