#include "base/socket_keeper.h"

#include "base/log.h"
#include "base/side_job.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LOOK_EVERY_MS = 3000 };

struct look {
    struct socket_keeper *keeper;
    struct socket_keeper_calls calls;
    char path[PATH_MAX];
    int fd; /* of the new socket; negative if there is none */
};

struct socket_keeper {
    uv_timer_t timer;
    struct look model;
    struct side_job *job; /* NULL between looks */
};

static void listen_if_missing(void *state) {
    struct look *look = state;
    if (access(look->path, F_OK) < 0 && errno == ENOENT)
        look->fd = look->calls.listen_at(look->path);
}

static void hand_over(void *state) {
    const struct look *look = state;
    look->keeper->job = NULL;
    if (look->fd < 0)
        return;
    log_warn("%s was removed, and has been made again", look->path);
    look->calls.on_new(look->calls.context, look->fd);
}

static void release(void *state) {
    struct look *look = state;
    if (look->fd >= 0)
        close(look->fd);
    free(look);
}

static void on_timer(uv_timer_t *timer) {
    static const struct side_job_calls calls = {listen_if_missing, hand_over, release};
    struct socket_keeper *keeper = timer->data;
    struct look *look = keeper->job == NULL ? malloc(sizeof *look) : NULL;
    if (look == NULL)
        return;
    *look = keeper->model;
    keeper->job = side_job_start(timer->loop, &calls, look);
}

struct socket_keeper *socket_keeper_start(uv_loop_t *loop, const char *path, const struct socket_keeper_calls *calls) {
    struct socket_keeper *keeper = malloc(sizeof *keeper);
    if (keeper == NULL)
        return NULL;
    *keeper = (struct socket_keeper){.timer.data = keeper, .model = {keeper, *calls, .fd = -1}};
    snprintf(keeper->model.path, sizeof keeper->model.path, "%s", path);
    uv_timer_init(loop, &keeper->timer);
    uv_timer_start(&keeper->timer, on_timer, LOOK_EVERY_MS, LOOK_EVERY_MS);
    uv_unref((uv_handle_t *)&keeper->timer);
    return keeper;
}

static void on_closed(uv_handle_t *timer) {
    free(timer->data);
}

void socket_keeper_stop(struct socket_keeper *keeper) {
    if (keeper == NULL)
        return;
    side_job_abandon(keeper->job);
    uv_close((uv_handle_t *)&keeper->timer, on_closed);
}
