/* Reads a window whose frames have settled, and moves its stacks into profiles. window.c fills it. */
#include "daemon/collect/window.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "daemon/collect/resumed.h"
#include "daemon/profile/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SESSION_START_NS (250 * NS_PER_MS) /* a slice opens before its session, which is not worth a warning */

static void name_stack(const struct frames *frames, const struct stack *stack, struct named_stack *named) {
    bool has_mark = (stack->frames[0] & STACK_TAG_BITS) == FRAME_RESERVED_BIT;
    named->mark = has_mark ? stack->frames[0] & ~FRAME_RESERVED_BIT : 0;
    named->count = stack->sums.count;
    named->value = stack->sums.value;
    size_t end = stack->depth;
    for (; end > 0 && stack_is_tag(stack->frames[end - 1]); end--) {
        struct profile_label label = frames_label_of(frames, stack->frames[end - 1]);
        if (strcmp(label.key, STACK_LABEL_THREAD) == 0)
            named->thread = label.value;
        else if (strcmp(label.key, STACK_LABEL_ACTIVITY) == 0)
            named->activity = label.value;
    }
    named->depth = end - has_mark;
    frames_resolve(frames, stack->frames + has_mark, named->depth, named->frames);
}

void window_visit(struct window *window, enum profile_type type, stack_shaper *visit, void *context) {
    uint32_t frames[FRAMES_MAX_DEPTH];
    for (enum listening listening = 0; listening < LISTENING_COUNT; listening++) {
        const struct stack_table *table = &window->stacks[type][listening];
        for (uint32_t id = 0; id < table->count; id++) {
            struct stack stack = stack_table_get(table, id);
            struct named_stack named = {.frames = frames};
            name_stack(&window->frames, &stack, &named);
            if (named.count != 0 || named.value != 0)
                (void)visit(context, &window->frames, &named);
        }
    }
}

struct moved_frame {
    bool is_known;
    uint8_t resume_part;
    uint32_t id; /* the profile's plus 1; 0 until a stack keeps it */
};

struct mover {
    struct frames *frames;
    const struct window_drain *drain;
    double scale;
    struct profile *profile;
    struct moved_frame *moved; /* by window frame */
    struct moved_frame spare;  /* stands in when memory is short */
    size_t known_frames;
    size_t capacity;
};

static struct moved_frame *learn_frame(struct mover *mover, uint32_t id) {
    bool has_room = ARRAY_RESERVE(mover->moved, mover->capacity, (size_t)id + 1);
    while (has_room && mover->known_frames <= id)
        mover->moved[mover->known_frames++] = (struct moved_frame){0};
    struct moved_frame *frame = has_room ? &mover->moved[id] : &mover->spare;
    if (!has_room || !frame->is_known)
        *frame = (struct moved_frame){true, resume_part_of(frames_facts(mover->frames, id).name), 0};
    return frame;
}

static inline struct moved_frame *know_frame(struct mover *mover, uint32_t id) {
    bool is_known = id < mover->known_frames && mover->moved[id].is_known;
    return is_known ? &mover->moved[id] : learn_frame(mover, id);
}

static uint32_t move_frame(struct mover *mover, uint32_t id) {
    struct moved_frame *moved = know_frame(mover, id);
    if (moved->id == 0) {
        struct frame_facts frame = frames_facts(mover->frames, id);
        moved->id =
            1 + profile_locate(mover->profile, profile_frame(mover->profile, frame.name, frame.module), frame.lines);
    }
    return moved->id - 1;
}

/* In a wall profile the frames above do wait for the resumed method, so there they stay. */
static void cut_at_resumption(struct mover *mover, struct named_stack *stack) {
    enum profile_type type = profile_get_type(mover->profile);
    if (type == PROFILE_WALL)
        return;
    size_t end = 0;
    while (end < stack->depth && know_frame(mover, stack->frames[end])->resume_part != RESUME_BOX)
        end++;
    if (end == stack->depth)
        return;
    size_t least = profile_type_info(type)->ends_in_type ? 2 : 1; /* so that a method is left */
    while (end > least && know_frame(mover, stack->frames[end - 1])->resume_part == RESUME_CONTEXT)
        end--;
    end = MIN(MAX(end, least), stack->depth);
    stack->frames[end] = frames_marker(mover->frames, FRAME_RESUMED);
    stack->depth = end + 1;
}

static int64_t scaled(int64_t amount, double scale) {
    return scale == 1 ? MAX(amount, 0) : llround(CLAMP((double)amount * scale, 0, 0x1p62));
}

static void move_stack(void *context, const struct stack *stack) {
    struct mover *mover = context;
    uint32_t frames[FRAMES_MAX_DEPTH];
    struct named_stack named = {.frames = frames};
    name_stack(mover->frames, stack, &named);
    named.count = scaled(named.count, 1);
    named.value = scaled(named.value, mover->scale);
    if (mover->drain->shape != NULL && !mover->drain->shape(mover->drain->context, mover->frames, &named))
        return;
    cut_at_resumption(mover, &named);
    for (size_t i = 0; i < named.depth; i++)
        named.frames[i] = move_frame(mover, named.frames[i]);
    uint32_t labels[STACK_MAX_LABELS];
    size_t count = 0;
    if (named.thread != NULL)
        labels[count++] = profile_stack_label(mover->profile, STACK_LABEL_THREAD, named.thread);
    if (named.activity != NULL)
        labels[count++] = profile_stack_label(mover->profile, STACK_LABEL_ACTIVITY, named.activity);
    profile_add_stack(mover->profile,
                      &(struct profile_stack){named.frames, named.depth, named.count, named.value, labels, count});
}

void window_drain_part(struct window *window, enum listening listening, const struct window_drain *drain,
                       struct profile *profile) {
    struct stack_table *table = &window->stacks[profile_get_type(profile)][listening];
    profile_edit_info(profile)->stacks_overflowed += table->overflows;
    struct mover mover = {&window->frames, drain, listening == LISTENING_IN_BURSTS ? drain->burst_scale : 1,
                          .profile = profile};
    stack_table_drain(table, move_stack, &mover);
    free(mover.moved);
}

void window_drain(struct window *window, const struct window_drain *drain, struct profile *profile) {
    for (enum listening listening = 0; listening < LISTENING_COUNT; listening++)
        window_drain_part(window, listening, drain, profile);
}

double window_describe_feed(const struct window *window, enum feed feed, struct profile *profile) {
    const struct feed_totals *totals = &window->feeds[feed];
    struct profile_info *info = profile_edit_info(profile);
    int64_t duration_ns = window->end_ns - window->start_ns;
    int64_t unheard_ns = duration_ns - totals->listened_ns - (totals->limited_ns - totals->burst_ns);
    info->unheard_ns = unheard_ns == duration_ns || unheard_ns > SESSION_START_NS ? unheard_ns : 0;
    info->events_lost += window->events_lost[feed];
    info->in_bursts = totals->limited_ns > totals->burst_ns;
    info->observed_ns = info->in_bursts ? totals->listened_ns : 0;
    return totals->burst_ns > 0 ? (double)totals->limited_ns / (double)totals->burst_ns : 1;
}
