/* Every managed thread's stack at one moment, and who waits for whom. A plain value, like a profile. */
#ifndef DOTPROF_PROFILE_THREAD_DUMP_H
#define DOTPROF_PROFILE_THREAD_DUMP_H

#include "base/clock.h"
#include "daemon/profile/profile.h"

#define THREAD_DUMP_PATIENCE_NS (5 * NS_PER_SECOND) /* for a process that sends no sample */

enum { THREAD_DUMP_MAX_THREADS = 16384, THREAD_NAME_SIZE = 16 };

struct dumped_thread {
    uint32_t id;                 /* the kernel's, as the process sees it */
    char name[THREAD_NAME_SIZE]; /* clean text; "" if it is not known */
    uint32_t *frames;            /* leaf first: ids in the dump's `names`. Owned by the dump */
    size_t depth;
    int64_t blocked_ns; /* 0 unless its wait was seen to begin */
    uint32_t waits_for; /* the thread that holds the lock; 0 if there is none, or it is not known */
    bool stays_blocked; /* its wait was still on a moment later, so it may be part of a deadlock */
    uint32_t deadlock;  /* the number of the cycle that it is in, from 1; or 0 */
};

struct thread_dump {
    struct profile *names; /* has no stacks: the frames, the process's labels, the notes, and the time as start_ns */
    struct dumped_thread *threads;
    size_t count;
    size_t capacity;
    uint32_t deadlock_count;
};

/* NULL if out of memory. */
struct thread_dump *thread_dump_new(void);
void thread_dump_free(struct thread_dump *dump); /* accepts NULL */

size_t thread_dump_bytes(const struct thread_dump *dump);

/* Copies the thread and its frames. False past the limit, or without memory. */
bool thread_dump_add(struct thread_dump *dump, const struct dumped_thread *thread);

/* After the last addition: sorts the threads by id, and numbers the deadlocks. */
void thread_dump_finish(struct thread_dump *dump);

/* Takes the time, the labels and the notes of the profile of the same moment. False if out of memory. */
bool thread_dump_describe(struct thread_dump *dump, const struct profile *profile);

/* Fails for NULL, which is a want of memory, and for a dump with no thread. */
int thread_dump_check(const struct thread_dump *dump, struct error *err);

/* In a finished dump; NULL if there is none such. */
struct dumped_thread *thread_dump_find(const struct thread_dump *dump, uint32_t id);

/* The thread of a deadlock with the lowest id. Each `waits_for` leads to the next, and at last back to it. */
const struct dumped_thread *thread_dump_deadlock(const struct thread_dump *dump, uint32_t number);

#endif
