#include "daemon/perf/threads.h"

#include "base/error.h"
#include "daemon/proc/procfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These two files are made from the task structure alone: reading them waits neither for a disk nor for the target. */
static uint32_t read_inner_id(uint32_t id) {
    struct procfs_status status;
    return procfs_read_status((pid_t)id, &status) == 0 ? (uint32_t)status.inner_pid : 0;
}

static void read_name(pid_t pid, struct kernel_thread *thread) {
    char file[32];
    snprintf(file, sizeof file, "task/%u/comm", thread->id);
    char *text = NULL;
    size_t size = 0;
    if (procfs_read_file(pid, file, 64, &text, &size) == 0 && size > 0)
        snprintf(thread->name, sizeof thread->name, "%.*s", (int)size - 1, text);
    free(text);
}

void kernel_threads_reset(struct kernel_threads *threads, pid_t pid) {
    memset(threads, 0, sizeof *threads);
    threads->pid = pid;
    threads->shares_namespace = read_inner_id((uint32_t)pid) == (uint32_t)pid;
}

static struct kernel_thread *slot_of(struct kernel_threads *threads, uint32_t id) {
    struct kernel_thread *thread = &threads->slots[id % KERNEL_THREAD_SLOTS];
    if (thread->id != id)
        *thread = (struct kernel_thread){.id = id};
    return thread;
}

void kernel_threads_started(struct kernel_threads *threads, uint32_t id, uint32_t parent_id) {
    struct kernel_thread child = {.id = id};
    memcpy(child.name, kernel_threads_get(threads, parent_id)->name, sizeof child.name);
    *slot_of(threads, id) = child;
}

void kernel_threads_renamed(struct kernel_threads *threads, uint32_t id, const char *name) {
    struct kernel_thread *thread = slot_of(threads, id);
    snprintf(thread->name, sizeof thread->name, "%s", name);
}

const struct kernel_thread *kernel_threads_get(struct kernel_threads *threads, uint32_t id) {
    struct kernel_thread *thread = slot_of(threads, id);
    if (!thread->is_complete) {
        thread->inner_id = threads->shares_namespace ? id : read_inner_id(id);
        if (thread->name[0] == '\0')
            read_name(threads->pid, thread);
        thread->is_complete = thread->name[0] != '\0' || !error_is_shortage(-errno);
    }
    return thread;
}
