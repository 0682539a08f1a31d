#include "daemon/discover/inspection.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/side_job.h"
#include "daemon/proc/procfs.h"

#include <stdlib.h>
#include <unistd.h>

#define WAIT_NS (250 * NS_PER_MS)
#define HUNG_AFTER_NS (5 * NS_PER_SECOND)

struct look {
    pid_t pid;
    bool is_asked_for;
    struct inspection result;
};

struct unfinished_inspection {
    pid_t pid;
    int64_t started_ns;
    struct side_job *job;
    struct look *look;
};

static void take_look(void *state) {
    struct look *look = state;
    struct inspection *result = &look->result;
    result->code = process_facts_read(&result->facts, look->pid);
    if (result->code < 0)
        return;
    result->code = diagnostic_socket_find(&result->facts, &result->socket);
    result->is_dotnet =
        result->code == 0 ||
        diagnostic_socket_expected(&result->facts, look->is_asked_for || result->facts.diagnostics_switch != NULL);
    if (result->is_dotnet || look->is_asked_for || result->socket.key != 0)
        process_facts_look_up_owners(&result->facts);
}

static void release(void *state) {
    struct look *look = state;
    if (look->result.socket.fd >= 0)
        close(look->result.socket.fd);
    free(look);
}

static bool start(struct inspections *unfinished, pid_t pid, bool is_asked_for) {
    static const struct side_job_calls calls = {take_look, NULL, release};
    struct look *look =
        ARRAY_RESERVE(unfinished->items, unfinished->capacity, unfinished->count + 1) ? malloc(sizeof *look) : NULL;
    if (look == NULL)
        return false;
    *look = (struct look){pid, is_asked_for, .result.socket.fd = -1};
    struct side_job *job = side_job_start(NULL, &calls, look);
    if (job != NULL)
        unfinished->items[unfinished->count++] = (struct unfinished_inspection){pid, clock_monotonic(), job, look};
    return job != NULL;
}

static void drop(struct inspections *unfinished, size_t index) {
    side_job_abandon(unfinished->items[index].job);
    unfinished->items[index] = unfinished->items[--unfinished->count];
}

int inspect(struct inspections *unfinished, pid_t pid, bool is_asked_for, struct inspection *result) {
    size_t index = 0;
    while (index < unfinished->count && unfinished->items[index].pid != pid)
        index++;
    bool is_new = index == unfinished->count;
    if (is_new && !start(unfinished, pid, is_asked_for))
        return -ENOMEM;
    const struct unfinished_inspection *item = &unfinished->items[index];
    if (!side_job_wait(item->job, is_new ? WAIT_NS : 0))
        return clock_monotonic() - item->started_ns < HUNG_AFTER_NS ? -EINPROGRESS : -ETIMEDOUT;
    *result = item->look->result;
    item->look->result.socket.fd = -1;
    drop(unfinished, index);
    return 0;
}

void inspections_prune(struct inspections *unfinished) {
    struct procfs_stat stat;
    for (size_t index = unfinished->count; index-- > 0;)
        if (procfs_read_stat(unfinished->items[index].pid, &stat) == -ESRCH)
            drop(unfinished, index);
}

void inspections_free(struct inspections *unfinished) {
    while (unfinished->count > 0)
        drop(unfinished, 0);
    free(unfinished->items);
}
