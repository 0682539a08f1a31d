/* One timer steps every target, so that idle processes share their wake-ups. */
#include "daemon/perf/sampler.h"
#include "daemon/symbols/native_loader.h"
#include "daemon/target/target_internal.h"

#include <malloc.h>
#include <stdlib.h>

#define TICK_MS 100
#define TRIM_INTERVAL_NS (5 * NS_PER_SECOND)

static void on_tick(uv_timer_t *timer) {
    struct target_group *group = timer->data;
    group->kernel_drained_ns = kernel_sampler_drain(group->kernel);
    for (struct target *target = group->targets, *next; target != NULL; target = next) {
        next = target->next; /* a target leaves only in its own step */
        target_step(target);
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
    *group = (struct target_group){.loop = loop, .kernel = kernel_sampler_new(loop), .loader = native_loader_new(loop)};
    uv_timer_init(loop, &group->tick);
    group->tick.data = group;
    if (group->kernel != NULL && group->loader != NULL)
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
    if (group->loader != NULL)
        native_loader_free(group->loader);
    uv_close((uv_handle_t *)&group->tick, on_closed);
}

void target_group_add(struct target_group *group, struct target *target) {
    if (group->targets == NULL)
        uv_timer_start(&group->tick, on_tick, TICK_MS, TICK_MS);
    target->next = group->targets;
    group->targets = target;
}

void target_group_remove(struct target_group *group, struct target *target) {
    struct target **link = &group->targets;
    while (*link != target)
        link = &(*link)->next;
    *link = target->next;
    if (group->targets == NULL)
        uv_timer_stop(&group->tick);
}
