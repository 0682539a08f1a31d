#include "daemon/profile/groups.h"

#include "base/error.h"
#include "daemon/profile/merge.h"

#include <string.h>

int profile_group_join(const struct profile_group *group, struct profile *whole, const struct profile *part,
                       struct error *err) {
    return profile_merge_labelled(whole, part, (struct profile_label){STACK_LABEL_ACTIVITY, group->name}, err);
}

struct membership {
    const struct profile *whole;
    const char *name;
};

static bool is_member(const struct profile_stack *stack, const void *context) {
    const struct membership *membership = context;
    return stack->label_count > 0 &&
           strcmp(profile_stack_label_of(membership->whole, stack->labels[stack->label_count - 1]).value,
                  membership->name) == 0;
}

int profile_group_split(const struct profile_group *group, const struct profile *whole, struct profile *part,
                        struct error *err) {
    int rc = profile_merge_chosen(part, whole, is_member, &(struct membership){whole, group->name}, err);
    profile_edit_info(part)->basis = group->basis;
    return rc;
}
