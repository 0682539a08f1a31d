/* Memory outside the managed heap, by the stack that first touched it, less what has been given back. It takes no
 * events: the target's native feed tells its state of faults and looks. */
#include "base/macros.h"
#include "daemon/collect/native_memory.h"
#include "daemon/collect/native_stack.h"

#include <string.h>

/* What the samples leave unexplained is their own error, unless it is more than both of these. */
#define NOTABLE_BYTES ((int64_t)(2 * MIB))
enum { NOTABLE_PARTS = 10 };

static const char PAUSES_NOTE[] =
    "Page faults were sampled in bursts, to stay within the budget, so this is an estimate. What came in between is "
    "shared out as in the bursts, or is under [not sampled].";
static const char GAPS_NOTE[] = "Some page faults came too fast and were lost. What they touched is under "
                                "[not sampled], or under the stack that had those pages before.";
static const char UNSEEN_NOTE[] =
    "[not sampled] is memory that came with no sample: mapped with MAP_POPULATE, locked, merged "
    "into huge pages, touched in a sudden rush or by very short threads, or, without privilege, filled by a system "
    "call.";
static const char NO_TOTALS_NOTE[] =
    "The process has too much address space to count it all, so this holds only the sampled pages.";

static void start(void *state, const struct collect_context *context) {
    native_memory_init(state, context, context->windows->start_ns);
}

static struct frames *kept_frames(void *state) {
    return &((struct native_memory *)state)->stacks.frames;
}

static void before_finish(void *state, struct window *window) {
    native_memory_fill(state, window);
}

static bool is_work_of_gc(const char *name) {
    return strcmp(name, "[GC]") == 0 || strcmp(name, "[allocation]") == 0 || strcmp(name, "[write barrier]") == 0;
}

/* The GC's tables grow with the heap, whichever method happens to set it to work. */
static bool shape(void *context, struct frames *frames, struct named_stack *stack) {
    (void)context;
    stack->mark &= ~(uint32_t)NATIVE_MARK_IN_KERNEL;
    native_stack_shape(frames, stack);
    if (stack->depth > 0 && is_work_of_gc(frames_facts(frames, stack->frames[0]).name)) {
        stack->frames[0] = frames_marker(frames, "[GC]");
        stack->depth = 1;
        stack->thread = stack->activity = NULL;
    }
    return true;
}

static void add_total(const struct native_totals *totals, enum memory_use use, const char *name,
                      struct profile *profile) {
    collect_add_marker(profile, name, totals->gained_bytes[use] / totals->page_bytes, totals->gained_bytes[use]);
}

static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    (void)context;
    const struct native_totals *totals = &window->native;
    struct profile_info *info = profile_edit_info(profile);
    if (!totals->has_looked) {
        info->unheard_ns = info->duration_ns;
        return 0;
    }
    window_drain(window, &(struct window_drain){1, .shape = shape}, profile);
    int64_t sampled_bytes = profile_total_value(profile);
    info->period = MAX(sampled_bytes / MAX(totals->samples, 1), totals->page_bytes);
    info->unattributed_bytes = totals->older_bytes;
    add_total(totals, USE_STACKS, "[thread stacks]", profile);
    add_total(totals, USE_CODE, "[compiled code]", profile);
    bool is_notable = totals->gained_bytes[USE_NATIVE] > MAX(sampled_bytes / NOTABLE_PARTS, NOTABLE_BYTES);
    if (is_notable)
        add_total(totals, USE_NATIVE, PROFILE_FRAME_NOT_SAMPLED, profile);
    if (totals->lacks_totals && profile_add_note(profile, NO_TOTALS_NOTE, err) < 0)
        return err->code;
    const char *note = totals->has_paused ? PAUSES_NOTE
                       : totals->has_gaps ? GAPS_NOTE
                       : is_notable       ? UNSEEN_NOTE
                                          : NULL;
    return note != NULL ? profile_add_note(profile, note, err) : 0;
}

static size_t memory_bytes(const void *state) {
    const struct native_memory *memory = state;
    return page_tracker_bytes(&memory->tracker) + kept_stacks_bytes(&memory->stacks);
}

static void release(void *state) {
    native_memory_free(state);
}

const struct collector NATIVE_COLLECTOR = {
    .state_size = sizeof(struct native_memory),
    .start = start,
    .kept_frames = kept_frames,
    .before_finish = before_finish,
    .finish = finish,
    .memory_bytes = memory_bytes,
    .release = release,
};
