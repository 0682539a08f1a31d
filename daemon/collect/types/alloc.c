/* Bytes and objects allocated, by type and stack. */
#include "base/macros.h"
#include "daemon/collect/allocation_events.h"

struct alloc_state {
    struct allocation_reader reader;
    double spare_objects; /* the fraction that rounding left over; carrying it keeps the total unbiased */
};

static void on_event(void *state, struct collect_context *context, enum feed feed, const struct event *event) {
    struct alloc_state *alloc = state;
    struct allocation allocation;
    if (!allocation_read(&alloc->reader, context, event, &allocation))
        return;
    double objects = allocation.objects + alloc->spare_objects;
    struct sample sample = {allocation.stack, .mark = allocation.kind, .count = (int64_t)objects,
                            .value = (int64_t)(allocation.bytes + 0.5)};
    alloc->spare_objects = objects - (double)sample.count;
    collect_sample(context, PROFILE_ALLOC, feed, &sample);
}

static double total_bytes(const struct stack_table *table) {
    double bytes = 0;
    for (uint32_t id = 0; id < table->count; id++)
        bytes += (double)stack_table_get(table, id).sums.value;
    return bytes;
}

/* A stack's mark is the kind of event that it came from. */
static bool name_source(void *profile, struct frames *frames, struct named_stack *stack) {
    static const char *const names[] = {
        [ALLOCATION_TICKS] = "ticks", [ALLOCATION_SAMPLES] = "samples", [ALLOCATION_OBJECTS] = "every allocation"};
    (void)frames;
    if (stack->mark != ALLOCATION_TICKS || profile_get_info(profile)->source[0] == '\0') /* [overflow] has no mark */
        collect_set_source(profile, names[stack->mark]);
    if (stack->mark == ALLOCATION_OBJECTS)
        profile_edit_info(profile)->period = 0;
    return true;
}

/* A process allocates more slowly while it is observed, so bursts give only the shares. Collections give the total. */
static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    (void)context;
    (void)err;
    struct window_drain drain = {window_describe_feed(window, FEED_ALLOCATIONS, profile), .scales_count = true,
                                 .shape = name_source, .context = profile};
    if (profile_get_info(profile)->in_bursts && window->gc.allocated_bytes > 0) {
        const struct stack_table *stacks = window->stacks[PROFILE_ALLOC];
        double rest = MAX((double)window->gc.allocated_bytes - total_bytes(&stacks[LISTENING_CONTINUOUSLY]), 0);
        double in_bursts = total_bytes(&stacks[LISTENING_IN_BURSTS]);
        if (in_bursts > 0)
            drain.burst_scale = MAX(rest / in_bursts, 1);
        else
            collect_add_label(profile, "[not sampled]", 0, (int64_t)MIN(rest, 0x1p62));
    }
    profile_edit_info(profile)->period = (int64_t)MIN(RUNTIME_ALLOCATION_SAMPLING_BYTES * drain.burst_scale, 0x1p62);
    window_drain(window, &drain, profile);
    return 0;
}

static size_t memory_bytes(const void *state) {
    return allocation_reader_bytes(&((const struct alloc_state *)state)->reader);
}

static void release(void *state) {
    allocation_reader_free(&((struct alloc_state *)state)->reader);
}

const struct collector ALLOC_COLLECTOR = {
    .feeds = FEED_BIT(FEED_ALLOCATIONS),
    .state_size = sizeof(struct alloc_state),
    .on_event = on_event,
    .finish = finish,
    .memory_bytes = memory_bytes,
    .release = release,
};
