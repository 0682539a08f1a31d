#include "daemon/proc/headroom_job.h"

#include <stdlib.h>

struct reading {
    pid_t pid;
    bool with_code;
    headroom_callback *done;
    void *context;
    int code;
    struct headroom headroom;
};

static void read_headroom(void *state) {
    struct reading *reading = state;
    reading->code = headroom_read(reading->pid, reading->with_code, &reading->headroom);
}

static void hand_over(void *state) {
    struct reading *reading = state;
    reading->done(reading->context, reading->code, &reading->headroom);
}

struct side_job *headroom_job_start(uv_loop_t *loop, pid_t pid, bool with_code, headroom_callback *done,
                                    void *context) {
    static const struct side_job_calls calls = {read_headroom, hand_over, free};
    struct reading *reading = malloc(sizeof *reading);
    if (reading == NULL)
        return NULL;
    *reading = (struct reading){pid, with_code, done, context, .code = 0};
    return side_job_start(loop, &calls, reading);
}
