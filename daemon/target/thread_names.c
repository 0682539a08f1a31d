#include "daemon/target/thread_names.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/proc/procfs.h"

#include <stdlib.h>

struct thread_names {
    uv_work_t work;
    pid_t pid;
    bool is_pending; /* the list is the pool's until then */
    bool is_abandoned;
    struct procfs_thread *threads;
    size_t count;
};

static void read_threads(uv_work_t *work) {
    struct thread_names *names = CONTAINER_OF(work, struct thread_names, work);
    if (procfs_read_threads(names->pid, &names->threads, &names->count) < 0)
        names->count = 0;
}

static void on_read(uv_work_t *work, int status) {
    (void)status;
    struct thread_names *names = CONTAINER_OF(work, struct thread_names, work);
    names->is_pending = false;
    if (names->is_abandoned)
        thread_names_free(names);
}

struct thread_names *thread_names_read(uv_loop_t *loop, pid_t pid) {
    struct thread_names *names = pid != 0 ? calloc(1, sizeof *names) : NULL;
    if (names == NULL)
        return NULL;
    names->pid = pid;
    names->is_pending = uv_queue_work(loop, &names->work, read_threads, on_read) == 0;
    return names;
}

bool thread_names_are_pending(const struct thread_names *names) {
    return names != NULL && names->is_pending;
}

void thread_names_apply(const struct thread_names *names, struct thread_dump *dump) {
    for (size_t i = 0; names != NULL && !names->is_pending && i < names->count; i++) {
        struct dumped_thread *thread = thread_dump_find(dump, (uint32_t)names->threads[i].inner_tid);
        if (thread != NULL)
            text_copy(thread->name, sizeof thread->name, names->threads[i].name);
    }
}

void thread_names_free(struct thread_names *names) {
    if (thread_names_are_pending(names)) {
        names->is_abandoned = true;
    } else if (names != NULL) {
        free(names->threads);
        free(names);
    }
}
