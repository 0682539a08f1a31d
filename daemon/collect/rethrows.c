#include "daemon/collect/rethrows.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/collect/resumed.h"
#include "daemon/profile/merge.h"

#include <string.h>
#include <xxhash.h>

/* Stands for them all while bursts are scaled, since the runtime's count has them. */
#define FRAME_RETHROWN "[rethrown]"

#define CROSSING_NS NS_PER_SECOND /* a throw may be rethrown in a window that starts so much later */

enum { MAX_THROWN_TYPES = 4096 };

struct sorting {
    struct map *thrown_ns; /* see burst_memory */
    const struct window *window;
};

static bool is_rethrower(const char *name) {
    return text_starts_with(name, "System.Runtime.ExceptionServices.ExceptionDispatchInfo.");
}

/* From .NET 9 on, exceptions are dispatched by managed code. An `await` rethrows through its awaiter. */
static bool is_dispatch(const char *name) {
    return text_starts_with(name, "System.Runtime.EH.") ||
           text_starts_with(name, "System.Runtime.StackFrameIterator.") ||
           text_starts_with(name, "System.Runtime.ExceptionServices.InternalCalls.") || is_rethrower(name) ||
           (text_starts_with(name, "System.Runtime.CompilerServices.") && strstr(name, "TaskAwaiter") != NULL);
}

static bool is_task_library(const char *name) {
    return text_starts_with(name, "System.Threading.") || text_starts_with(name, "System.Runtime.CompilerServices.");
}

static const char *name_at(const struct frames *frames, const struct named_stack *stack, size_t level) {
    return level < stack->depth ? frames_facts(frames, stack->frames[level]).name : "";
}

static bool is_rethrow(const struct frames *frames, const struct named_stack *stack) {
    for (size_t level = 1; is_dispatch(name_at(frames, stack, level)); level++)
        if (is_rethrower(name_at(frames, stack, level)))
            return true;
    return stack->mark == MARK_RETHROWN;
}

/* The last frame of the async method that rethrows. With runtime async that is its dispatcher, and the method itself
 * is there only if it has a handler. */
static size_t rethrower_level(const struct frames *frames, const struct named_stack *stack) {
    size_t level = 1;
    for (const char *name; is_dispatch(name = name_at(frames, stack, level)) || is_task_library(name); level++)
        if (resume_is_dispatcher(name))
            return level;
    return level + resume_is_dispatcher(name_at(frames, stack, level + 1));
}

/* Whether the method that rethrows was resumed by the failure of another async method, in which it was thrown. */
static bool follows_failed_method(const struct frames *frames, const struct named_stack *stack) {
    size_t level = rethrower_level(frames, stack);
    for (const char *name; is_task_library(name = name_at(frames, stack, ++level));)
        if (resume_is_dispatcher(name) ||
            (strstr(name, "MethodBuilder") != NULL && text_ends_with(name, ".SetException")))
            return true;
    return false;
}

static uint64_t type_key(const struct frames *frames, const struct named_stack *stack) {
    const char *leaf = name_at(frames, stack, 0);
    const char *message = strstr(leaf, LEAF_MESSAGE_MARK);
    return XXH3_64bits(leaf, message != NULL ? (size_t)(message - leaf) : strlen(leaf)) >> 1;
}

static bool note_first_throw(void *context, struct frames *frames, struct named_stack *stack) {
    const struct sorting *sorting = context;
    if (is_rethrow(frames, stack))
        return true;
    uint64_t *thrown_ns = map_insert_within(sorting->thrown_ns, type_key(frames, stack), MAX_THROWN_TYPES);
    if (thrown_ns != NULL)
        *thrown_ns = MAX(*thrown_ns, (uint64_t)sorting->window->end_ns);
    return true;
}

static bool was_counted(const struct sorting *sorting, const struct frames *frames, const struct named_stack *stack) {
    const uint64_t *thrown_ns = map_find(sorting->thrown_ns, type_key(frames, stack));
    return (thrown_ns != NULL && sorting->window->start_ns - CROSSING_NS < (int64_t)*thrown_ns) ||
           stack->mark == MARK_RETHROWN || follows_failed_method(frames, stack);
}

static bool shape(void *context, struct frames *frames, struct named_stack *stack) {
    if (is_rethrow(frames, stack) && was_counted(context, frames, stack)) {
        stack->frames[0] = frames_marker(frames, FRAME_RETHROWN);
        stack->depth = 1;
    }
    named_stack_strip(stack, frames, 1, is_dispatch);
    return true;
}

static bool is_first_throw(const struct profile_stack *stack, const void *all) {
    return stack->depth == 0 || strcmp(profile_frame_name(all, stack->frames[0]), FRAME_RETHROWN) != 0;
}

static int keep_first_throws(struct profile *profile, const struct profile *all, struct error *err) {
    if (!profile_add_chosen(profile, all, is_first_throw, all))
        return error_out_of_memory(err);
    struct profile_info *info = profile_edit_info(profile);
    *info = *profile_get_info(all);
    info->rethrows = profile_total_value(all) - profile_total_value(profile);
    if (info->rethrows > 0)
        info->error =
            (int64_t)((double)info->error * (double)profile_total_value(profile) / (double)profile_total_value(all));
    return 0;
}

int rethrows_finish(const struct collect_context *context, struct window *window, struct profile *profile,
                    struct error *err) {
    struct sorting sorting = {&context->bursts[PROFILE_EXCEPTIONS].thrown_ns, window};
    if (sorting.thrown_ns->count == MAX_THROWN_TYPES)
        map_free(sorting.thrown_ns);
    window_visit(window, PROFILE_EXCEPTIONS, note_first_throw, &sorting);
    struct profile *all = profile_new(PROFILE_EXCEPTIONS, 2 * context->limits.stack_table_bytes);
    if (all == NULL)
        return error_out_of_memory(err);
    *profile_edit_info(all) = *profile_get_info(profile);
    int rc = collect_finish(context, window, &(struct burst_drain){FEED_EXCEPTIONS, true, shape, &sorting}, all, err);
    if (rc == 0)
        rc = keep_first_throws(profile, all, err);
    profile_free(all);
    return rc;
}
