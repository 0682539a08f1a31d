#include "daemon/collect/await_stacks.h"

#include "base/framework.h"
#include "base/text.h"
#include "daemon/collect/resumed.h"
#include "daemon/profile/idle.h"

#include <string.h>

#define FRAME_SITE_BEGINS "[site]"
#define FRAME_SITE_ENDS "[end of site]"
#define FRAME_OR_LATER "[or a later await]"

enum {
    MARK_SUSPENDED = 1 << 0, /* this and the next are the leaf's state */
    MARK_RESUMED = 1 << 1,
    MARK_DELAY = 1 << 2,
    MARK_TIMER_LOOP = 1 << 3,
    MARK_UNAWAITED = 1 << 4, /* no method of the stack is known to be at an await of a task */
};

enum { LEVEL_ROOM = ASYNC_SITE_DEPTH + RUNTIME_STACK_LIMIT + 16 };

/* Putting it together */

static size_t put_addresses(struct frames *frames, const uint64_t *addresses, size_t depth, int64_t time_ns,
                            uint32_t *out) {
    return depth > 0 ? frames_of_stack(frames, &(struct raw_stack){time_ns, addresses, .depth = depth}, out) : 0;
}

static size_t put_origin(struct frames *frames, const struct async_task *task, bool is_outermost, uint32_t *out) {
    const struct async_origin *origin = task->origin;
    if (origin == NULL)
        return 0;
    size_t depth =
        put_addresses(frames, origin->addresses, is_outermost ? origin->depth : task->callers, origin->time_ns, out);
    if (is_outermost && origin->is_truncated)
        out[depth++] = frames_marker(frames, PROFILE_FRAME_TRUNCATED);
    return depth;
}

static uint32_t mark_of_leaf(const struct async_task *leaf) {
    if (leaf->state != ASYNC_AWAITING)
        return leaf->state == ASYNC_SUSPENDED ? MARK_SUSPENDED : MARK_RESUMED;
    return (leaf->awaited_kind == TASK_DELAY ? MARK_DELAY : 0) | (leaf->is_timer_loop ? MARK_TIMER_LOOP : 0);
}

void await_stack_add(struct window *window, enum listening listening, const struct async_time *time, int64_t count,
                     int64_t value) {
    const struct async_task *leaf = time->leaf;
    struct frames *frames = &window->frames;
    uint32_t site_begins = frames_marker(frames, FRAME_SITE_BEGINS), site_ends = frames_marker(frames, FRAME_SITE_ENDS);
    uint32_t mark = mark_of_leaf(leaf) | MARK_UNAWAITED;
    uint32_t ids[FRAMES_MAX_DEPTH];
    size_t depth = 1;
    const char *route = NULL;
    const struct async_task *task = leaf;
    for (const struct async_task *waiter; task != NULL && depth + LEVEL_ROOM < FRAMES_MAX_DEPTH; task = waiter) {
        waiter = task != time->outermost ? async_task_waiter(task) : NULL;
        ids[depth++] = site_begins;
        depth += put_addresses(frames, task->site.addresses, task->site.depth, task->site.time_ns, ids + depth);
        ids[depth++] = site_ends;
        depth += put_origin(frames, task, waiter == NULL, ids + depth);
        route = route == NULL && task->state != ASYNC_RESUMED ? task->route : route;
        mark &= task->state == ASYNC_AWAITING ? ~(uint32_t)MARK_UNAWAITED : UINT32_MAX;
    }
    if (task != NULL)
        ids[depth++] = frames_marker(frames, PROFILE_FRAME_TRUNCATED);
    depth += frames_of_stack(frames, &(struct raw_stack){.exact_leaf = true, .activity = route}, ids + depth);
    ids[0] = mark | FRAME_RESERVED_BIT;
    struct stack_table *table = &window->stacks[PROFILE_AWAIT][listening];
    table->kept_leaves = 3 + leaf->site.depth;
    stack_table_add(table, stack_table_intern(table, ids, depth), count, value);
}

/* Shaping it */

static const char *name_at(const struct frames *frames, const struct named_stack *stack, size_t level) {
    return frames_facts(frames, stack->frames[level]).name;
}

/* Reads a site that begins at `*level`, and leaves that at its end. */
static uint32_t take_site(struct frames *frames, const struct named_stack *stack, size_t *level) {
    size_t chosen = 0;
    while (++*level < stack->depth && strcmp(name_at(frames, stack, *level), FRAME_SITE_ENDS) != 0)
        if (chosen == 0 && !async_frame_is_machinery(name_at(frames, stack, *level)))
            chosen = *level;
    return chosen != 0 ? stack->frames[chosen] : frames_marker(frames, PROFILE_FRAME_UNKNOWN);
}

/* An origin begins with the method itself. There, an async method has a second frame: the stub that starts it. */
static void keep_methods(struct frames *frames, struct named_stack *stack, size_t *outermost_site) {
    size_t kept = 0;
    bool follows_site = false;
    for (size_t level = 0; level < stack->depth; level++) {
        const char *name = name_at(frames, stack, level);
        bool is_stub = frames_facts(frames, stack->frames[level]).lines.file == NULL;
        if (strcmp(name, FRAME_SITE_BEGINS) == 0) {
            uint32_t site = take_site(frames, stack, &level);
            *outermost_site = kept;
            stack->frames[kept++] = site;
            follows_site = true;
        } else if (resume_part_of(name) == RESUME_BOX) {
            stack->frames[kept++] = frames_marker(frames, FRAME_RESUMED);
            break;
        } else if (!async_frame_is_machinery(name) &&
                   !(kept > 0 && (follows_site || is_stub) && strcmp(name, name_at(frames, stack, kept - 1)) == 0)) {
            stack->frames[kept++] = stack->frames[level];
            follows_site = false;
        }
    }
    stack->depth = kept;
}

static bool is_host(const char *name) {
    return text_starts_with(name, "Microsoft.AspNetCore.") || text_starts_with(name, "Microsoft.Extensions.Hosting.");
}

static bool is_framework(const char *name) {
    return framework_has_frame(name) || strcmp(name, FRAME_RESUMED) == 0;
}

/* Whether the framework waits for its own ends: no other code is in the stack, but above the host that it runs. */
static bool is_housekeeping(const struct frames *frames, const struct named_stack *stack) {
    for (size_t level = 0; level < stack->depth && !is_host(name_at(frames, stack, level)); level++)
        if (!is_framework(name_at(frames, stack, level)))
            return false;
    return true;
}

static bool is_background_service(const struct frames *frames, const struct named_stack *stack) {
    return stack->depth > 1 && text_starts_with(name_at(frames, stack, 1), "Microsoft.Extensions.Hosting.");
}

/* Where the server's own awaits are not seen, nothing is known to await a request's handler. */
static bool is_handler(const struct frames *frames, const struct named_stack *stack, size_t level) {
    if (stack->activity == NULL || is_framework(name_at(frames, stack, level)))
        return false;
    level += level + 1 < stack->depth && text_starts_with(name_at(frames, stack, level + 1), "lambda_method");
    return level + 1 < stack->depth && text_starts_with(name_at(frames, stack, level + 1), "Microsoft.AspNetCore.");
}

static bool is_idle(const struct frames *frames, const struct named_stack *stack, size_t outermost_site) {
    if ((stack->mark & MARK_UNAWAITED) != 0)
        return !is_handler(frames, stack, outermost_site);
    return stack->activity == NULL && ((stack->mark & MARK_TIMER_LOOP) != 0 || is_housekeeping(frames, stack) ||
                                       ((stack->mark & MARK_DELAY) != 0 && is_background_service(frames, stack)));
}

/* Where the leaf is at an await that sent no event, its line is only where it was last seen. */
static void qualify_line(struct frames *frames, struct named_stack *stack) {
    if (frames_facts(frames, stack->frames[0]).lines.file == NULL)
        return;
    if ((stack->mark & MARK_RESUMED) != 0) {
        stack->frames[0] = frame_table_get(&frames->names, stack->frames[0]).function;
    } else if ((stack->mark & MARK_SUSPENDED) != 0) {
        memmove(stack->frames + 1, stack->frames, stack->depth++ * sizeof *stack->frames);
        stack->frames[0] = frames_marker(frames, FRAME_OR_LATER);
    }
}

bool await_stack_shape(void *context, struct frames *frames, struct named_stack *stack) {
    (void)context;
    size_t outermost_site = 0;
    keep_methods(frames, stack, &outermost_site);
    if (stack->depth == 0)
        return true;
    if (is_idle(frames, stack, outermost_site)) {
        stack->frames[stack->depth++] = frames_marker(frames, PROFILE_FRAME_IDLE);
        stack->activity = NULL;
    }
    qualify_line(frames, stack);
    return true;
}
