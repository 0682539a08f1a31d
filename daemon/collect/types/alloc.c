/* Bytes and objects allocated, by type and stack. */
#include "base/macros.h"
#include "daemon/collect/allocation_events.h"

#define SURELY_SAMPLED_BYTES (50 * RUNTIME_ALLOCATION_SAMPLING_BYTES)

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
static void count_by_collections(struct window *window) {
    double heard = total_bytes(&window->stacks[PROFILE_ALLOC][LISTENING_CONTINUOUSLY]);
    if (window->gc.allocated_bytes > 0)
        window->counted[PROFILE_ALLOC] =
            (struct counted_total){MAX((double)window->gc.allocated_bytes - heard, 0),
                                   .limited_ns = window->feeds[FEED_ALLOCATIONS].limited_ns};
}

/* A collection counts what was allocated since the one before, so it takes two to prove it of this window. */
static bool is_silenced(const struct window *window) {
    const int64_t *collections = window->gc.collections;
    return window->feeds[FEED_ALLOCATIONS].events == 0 && window->gc.allocated_bytes > SURELY_SAMPLED_BYTES &&
           window->feeds[FEED_ALLOCATIONS].listened_ns == window->end_ns - window->start_ns &&
           collections[GC_GEN0] + collections[GC_GEN1] + collections[GC_GEN2] > 1;
}

static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    if (window->feeds[FEED_ALLOCATIONS].limited_ns > 0)
        count_by_collections(window);
    profile_edit_info(profile)->period = RUNTIME_ALLOCATION_SAMPLING_BYTES;
    struct burst_drain drain = {FEED_ALLOCATIONS, true, name_source, profile};
    double scale = bursts_drain(&context->bursts[PROFILE_ALLOC], window, &drain, profile);
    profile_edit_info(profile)->period = (int64_t)MIN((double)profile_get_info(profile)->period * scale, 0x1p62);
    if (scale == 0)
        return error_out_of_memory(err);
    if (!is_silenced(window))
        return 0;
    collect_add_marker(profile, PROFILE_FRAME_NOT_SAMPLED, 0, window->gc.allocated_bytes);
    return profile_add_note(
        profile,
        "The process allocated, but no allocation event came. On .NET 10 and later, ticks stop while "
        "another tool takes allocation samples: use --alloc-source auto.",
        err);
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
