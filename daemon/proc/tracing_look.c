#include "daemon/proc/tracing_look.h"

#include "base/macros.h"
#include "daemon/proc/procfs.h"

#include <stdlib.h>
#include <string.h>

/* The name of the thread that serves the socket, which its children inherit. */
#define SESSION_THREAD ".NET EventPipe"
#define MAPS_BYTES (8 * MIB)

struct looking {
    pid_t pid;
    bool with_assemblies;
    tracing_look_callback *done;
    void *context;
    struct tracing_look look;
};

static int count_sessions(pid_t pid) {
    struct procfs_thread *threads;
    size_t count;
    if (procfs_read_threads(pid, &threads, &count) < 0)
        return -1;
    int sessions = -1;
    for (size_t i = 0; i < count; i++)
        sessions += strcmp(threads[i].name, SESSION_THREAD) == 0;
    free(threads);
    return sessions;
}

static void look(void *state) {
    struct looking *looking = state;
    looking->look.sessions = count_sessions(looking->pid);
    char *maps;
    size_t size;
    if (looking->with_assemblies && procfs_read_file(looking->pid, "maps", MAPS_BYTES, &maps, &size) == 0) {
        looking->look.has_server = strstr(maps, "/Microsoft.AspNetCore.Hosting.dll") != NULL;
        looking->look.has_client = strstr(maps, "/System.Net.Http.dll") != NULL;
        free(maps);
    }
}

static void hand_over(void *state) {
    struct looking *looking = state;
    looking->done(looking->context, &looking->look);
}

struct side_job *tracing_look_start(uv_loop_t *loop, pid_t pid, bool with_assemblies, tracing_look_callback *done,
                                    void *context) {
    static const struct side_job_calls calls = {look, hand_over, free};
    struct looking *looking = malloc(sizeof *looking);
    if (looking == NULL)
        return NULL;
    *looking = (struct looking){pid, with_assemblies, done, context, .look = {0}};
    return side_job_start(loop, &calls, looking);
}
