#include "daemon/target/group.h"

#include "base/clock.h"
#include "daemon/perf/fault_sampler.h"
#include "daemon/perf/sampler.h"
#include "daemon/symbols/native_loader.h"

#include <malloc.h>
#include <stdlib.h>

#define TICK_MS 100
#define TRIM_INTERVAL_NS (5 * NS_PER_SECOND)

/* Stepping many idle processes at every tick would be a quarter of what they cost. */
enum { MANY_MEMBERS = 16, TICKS_OF_REST = 4 };

struct target_group {
    uv_loop_t *loop;
    uv_timer_t tick;
    struct kernel_sampler *kernel;
    struct fault_sampler *faults;
    struct native_loader *loader;
    int64_t kernel_drained_ns;
    int64_t trimmed_ns;
    uint64_t ticks;
    struct group_member *members;
    size_t member_count;
};

static void on_tick(uv_timer_t *timer) {
    struct target_group *group = timer->data;
    group->kernel_drained_ns = kernel_sampler_drain(group->kernel);
    fault_sampler_drain(group->faults);
    bool may_rest = group->member_count > MANY_MEMBERS && ++group->ticks % TICKS_OF_REST != 0;
    for (struct group_member *member = group->members, *next; member != NULL; member = next) {
        next = member->next;
        if (!may_rest || !member->is_idle(member->target))
            member->step(member->target);
    }
    if (group->kernel_drained_ns - group->trimmed_ns >= TRIM_INTERVAL_NS) {
        group->trimmed_ns = group->kernel_drained_ns;
        malloc_trim(0); /* what a rundown or a closed window used would otherwise stay resident */
    }
}

struct target_group *target_group_new(uv_loop_t *loop) {
    struct target_group *group = malloc(sizeof *group);
    if (group == NULL)
        return NULL;
    *group = (struct target_group){.loop = loop,
                                   .kernel = kernel_sampler_new(loop),
                                   .faults = fault_sampler_new(loop),
                                   .loader = native_loader_new(loop)};
    uv_timer_init(loop, &group->tick);
    group->tick.data = group;
    if (group->kernel != NULL && group->faults != NULL && group->loader != NULL)
        return group;
    target_group_close(group);
    return NULL;
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void target_group_close(struct target_group *group) {
    if (group == NULL)
        return;
    kernel_sampler_close(group->kernel);
    fault_sampler_close(group->faults);
    if (group->loader != NULL)
        native_loader_free(group->loader);
    uv_close((uv_handle_t *)&group->tick, on_closed);
}

uv_loop_t *target_group_loop(const struct target_group *group) {
    return group->loop;
}

struct kernel_sampler *target_group_kernel(const struct target_group *group) {
    return group->kernel;
}

struct fault_sampler *target_group_faults(const struct target_group *group) {
    return group->faults;
}

struct native_loader *target_group_loader(const struct target_group *group) {
    return group->loader;
}

int64_t target_group_drained_ns(const struct target_group *group) {
    return group->kernel_drained_ns;
}

void target_group_add(struct target_group *group, struct group_member *member) {
    if (group->members == NULL)
        uv_timer_start(&group->tick, on_tick, TICK_MS, TICK_MS);
    member->next = group->members;
    group->members = member;
    group->member_count++;
}

void target_group_remove(struct target_group *group, struct group_member *member) {
    struct group_member **link = &group->members;
    while (*link != member)
        link = &(*link)->next;
    *link = member->next;
    group->member_count--;
    if (group->members == NULL)
        uv_timer_stop(&group->tick);
}
