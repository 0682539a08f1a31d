/* The names of a sampled process's threads, and their ids in its PID namespace. The kernel's records keep this cache
 * fresh, which is how a thread that has already ended gets its name; /proc answers for the rest. */
#ifndef DOTPROF_PERF_THREADS_H
#define DOTPROF_PERF_THREADS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Thread ids rise, so threads that live at the same time seldom share a slot. One that does costs a read of /proc. */
enum { KERNEL_THREAD_SLOTS = 512 };

struct kernel_thread {
    uint32_t id;
    uint32_t inner_id; /* 0 if the thread ended before it could be read */
    bool is_complete;
    char name[16];
};

struct kernel_threads {
    pid_t pid;
    bool shares_namespace;
    struct kernel_thread slots[KERNEL_THREAD_SLOTS];
};

/* Also forgets everything, as is needed after lost records. */
void kernel_threads_reset(struct kernel_threads *threads, pid_t pid);

void kernel_threads_started(struct kernel_threads *threads, uint32_t id, uint32_t parent_id);
void kernel_threads_renamed(struct kernel_threads *threads, uint32_t id, const char *name);

/* Borrowed until the next call. */
const struct kernel_thread *kernel_threads_get(struct kernel_threads *threads, uint32_t id);

#endif
