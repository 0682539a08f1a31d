/* The threads that wait for a lock or a wait handle now, and who holds each lock. Pure.
 *
 * The runtime names a lock's owner only when a wait begins. Later owners are inferred from the waits that end, so one
 * that took the lock without waiting is missed. */
#ifndef DOTPROF_COLLECT_LOCK_WAITS_H
#define DOTPROF_COLLECT_LOCK_WAITS_H

#include "daemon/collect/frames.h"

struct lock_wait {
    bool is_contention;     /* else it is for a wait handle */
    uint64_t lock;          /* 0 if it is not known */
    struct raw_stack stack; /* its time is the wait's start */
};

/* All zeros is empty. Past its limit, or without memory, a wait is not kept. */
struct lock_waits {
    struct map by_thread;
    struct map locks; /* those that are waited for: the owner, and the number of waiters */
    size_t stack_bytes;
};

/* Replaces the thread's wait, and copies the stack's addresses. `owner` is 0 if it is not known. */
void lock_waits_begin(struct lock_waits *waits, uint64_t thread, const struct lock_wait *wait, uint32_t owner);

/* After the first the thread is taken to hold the lock; after the second it is not. */
void lock_waits_end(struct lock_waits *waits, uint64_t thread, int64_t time_ns);
void lock_waits_drop(struct lock_waits *waits, uint64_t thread);

/* Borrowed until the next change; NULL if the thread does not wait. */
const struct lock_wait *lock_waits_find(const struct lock_waits *waits, uint64_t thread);

/* 0 if it is not known. */
uint32_t lock_waits_owner(const struct lock_waits *waits, const struct lock_wait *wait);

/* The age of the oldest that is no wait for a handle; or 0. */
int64_t lock_waits_longest(const struct lock_waits *waits, int64_t time_ns);

size_t lock_waits_bytes(const struct lock_waits *waits);

/* Leaves it empty. */
void lock_waits_free(struct lock_waits *waits);

#endif
