#include "daemon/profile/idle.h"

#include "base/error.h"
#include "daemon/profile/merge.h"

#include <string.h>

bool profile_stack_is_idle(const struct profile *profile, const struct profile_stack *stack) {
    return stack->depth > 0 &&
           strcmp(profile_frame_name(profile, stack->frames[stack->depth - 1]), PROFILE_FRAME_IDLE) == 0;
}

int64_t profile_idle_value(const struct profile *profile) {
    int64_t value = 0;
    for (size_t i = 0; i < profile_stack_count(profile) && profile_get_type(profile) == PROFILE_AWAIT; i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        if (profile_stack_is_idle(profile, &stack) && __builtin_add_overflow(value, stack.value, &value))
            return INT64_MAX;
    }
    return value;
}

static bool is_busy(const struct profile_stack *stack, const void *profile) {
    return !profile_stack_is_idle(profile, stack);
}

int profile_without_idle(const struct profile *profile, struct profile **rest, struct error *err) {
    *rest = NULL;
    int64_t idle = profile != NULL ? profile_idle_value(profile) : 0;
    if (idle == 0 || idle == profile_total_value(profile))
        return 0;
    *rest = profile_new(profile_get_type(profile), PROFILE_NO_LIMIT);
    if (*rest != NULL && profile_merge_chosen(*rest, profile, is_busy, profile, err) == 0)
        return 0;
    profile_free(*rest);
    *rest = NULL;
    return error_out_of_memory(err);
}
