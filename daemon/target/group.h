/* What the targets of a loop share: the kernel's samplers, native symbols, and one timer, so that idle processes share
 * their wake-ups. */
#ifndef DOTPROF_TARGET_GROUP_H
#define DOTPROF_TARGET_GROUP_H

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

/* NULL if out of memory. */
struct target_group *target_group_new(uv_loop_t *loop);

/* Every target must have ended. Accepts NULL. */
void target_group_close(struct target_group *group);

uv_loop_t *target_group_loop(const struct target_group *group);
struct kernel_sampler *target_group_kernel(const struct target_group *group);
struct fault_sampler *target_group_faults(const struct target_group *group);
struct native_loader *target_group_loader(const struct target_group *group);

/* Every kernel sample up to this time has been delivered. */
int64_t target_group_drained_ns(const struct target_group *group);

/* Belongs to whoever adds it. It may be removed in its own step, and in no other's. */
struct group_member {
    void (*step)(void *target);
    bool (*is_idle)(void *target); /* its step can wait for a few ticks */
    void *target;
    struct group_member *next;
};

void target_group_add(struct target_group *group, struct group_member *member);
void target_group_remove(struct target_group *group, struct group_member *member);

#endif
