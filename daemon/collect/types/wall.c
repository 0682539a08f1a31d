/* Wall-clock time of every managed thread, running or not, from the runtime's sampler. */
#include "daemon/collect/sampler_rounds.h"
#include "daemon/collect/waits.h"

static void on_event(void *state, struct collect_context *context, enum feed feed, const struct event *event) {
    struct sample sample = {raw_stack_of(event), .count = 1, .value = sampler_rounds_weigh(state, event)};
    collect_sample(context, PROFILE_WALL, feed, &sample);
    for (struct window *window = context->windows; window != NULL; window = window->next)
        if (window->state == WINDOW_OPEN)
            thread_capture_add(&window->threads, &window->frames, event);
}

static void release(void *state) {
    sampler_rounds_reset(state);
}

static void on_gap(void *state, unsigned feeds) {
    (void)feeds;
    release(state);
}

static bool shape(void *context, struct frames *frames, struct named_stack *stack) {
    (void)context;
    waits_strip_poll(frames, stack);
    waits_strip_subsystem(frames, stack);
    return true;
}

static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    collect_set_source(profile, "runtime");
    return collect_finish(context, window, &(struct burst_drain){FEED_SAMPLER, .shape = shape}, profile, err);
}

const struct collector WALL_COLLECTOR = {
    .feeds = FEED_BIT(FEED_SAMPLER),
    .state_size = sizeof(struct sampler_rounds),
    .on_event = on_event,
    .on_gap = on_gap,
    .finish = finish,
    .release = release,
};
