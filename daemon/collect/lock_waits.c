#include "daemon/collect/lock_waits.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

#define WAKING_NS (100 * NS_PER_MS)    /* a waiter takes a lock within this time of its release */
#define ONE_WAITER (UINT64_C(1) << 32) /* a lock's value has the waiters above the owner */

enum { MAX_WAITING_THREADS = 16384 };

struct kept_wait {
    struct lock_wait wait;
    uint64_t addresses[];
};

static struct kept_wait *wait_at(const uint64_t *value) {
    return value != NULL ? (struct kept_wait *)(uintptr_t)*value : NULL; /* NOLINT(performance-no-int-to-ptr) */
}

const struct lock_wait *lock_waits_find(const struct lock_waits *waits, uint64_t thread) {
    const struct kept_wait *kept = wait_at(map_find(&waits->by_thread, thread));
    return kept != NULL ? &kept->wait : NULL;
}

uint32_t lock_waits_owner(const struct lock_waits *waits, const struct lock_wait *wait) {
    const uint64_t *lock = map_find(&waits->locks, wait->lock);
    return lock != NULL ? (uint32_t)*lock : 0;
}

static void set_owner(uint64_t *lock, uint32_t owner) {
    *lock = *lock / ONE_WAITER * ONE_WAITER + owner;
}

void lock_waits_drop(struct lock_waits *waits, uint64_t thread) {
    struct kept_wait *kept = wait_at(map_find(&waits->by_thread, thread));
    if (kept == NULL)
        return;
    uint64_t *lock = map_find(&waits->locks, kept->wait.lock);
    if (lock != NULL && (*lock -= ONE_WAITER) < ONE_WAITER)
        map_remove(&waits->locks, kept->wait.lock);
    map_remove(&waits->by_thread, thread);
    waits->stack_bytes -= kept->wait.stack.depth * sizeof *kept->addresses;
    free(kept);
}

void lock_waits_begin(struct lock_waits *waits, uint64_t thread, const struct lock_wait *wait, uint32_t owner) {
    lock_waits_drop(waits, thread);
    size_t size = wait->stack.depth * sizeof(uint64_t);
    struct kept_wait *kept = waits->by_thread.count < MAX_WAITING_THREADS ? malloc(sizeof *kept + size) : NULL;
    if (kept == NULL || !map_put(&waits->by_thread, thread, (uintptr_t)kept)) {
        free(kept);
        return;
    }
    kept->wait = *wait;
    kept->wait.stack.addresses = size > 0 ? memcpy(kept->addresses, wait->stack.addresses, size) : NULL;
    waits->stack_bytes += size;
    uint64_t *lock = wait->lock != 0 ? map_insert(&waits->locks, wait->lock) : NULL;
    if (lock == NULL) {
        kept->wait.lock = 0;
        return;
    }
    *lock += ONE_WAITER;
    set_owner(lock, owner);
}

/* A wait also ends when it times out, which it must have if the owner has long been blocked itself. */
void lock_waits_end(struct lock_waits *waits, uint64_t thread, int64_t time_ns) {
    const struct lock_wait *wait = lock_waits_find(waits, thread);
    uint64_t *lock = wait != NULL ? map_find(&waits->locks, wait->lock) : NULL;
    const struct lock_wait *of_owner = lock != NULL ? lock_waits_find(waits, (uint32_t)*lock) : NULL;
    if (lock != NULL && (of_owner == NULL || time_ns - of_owner->stack.time_ns < WAKING_NS))
        set_owner(lock, (uint32_t)thread);
    lock_waits_drop(waits, thread);
}

int64_t lock_waits_longest(const struct lock_waits *waits, int64_t time_ns) {
    const struct map *all = &waits->by_thread;
    int64_t start_ns = time_ns;
    for (const struct map_entry *entry = map_next(all, NULL); entry != NULL; entry = map_next(all, entry)) {
        const struct lock_wait *wait = &wait_at(&entry->value)->wait;
        start_ns = wait->is_contention && wait->stack.time_ns < start_ns ? wait->stack.time_ns : start_ns;
    }
    return time_ns - start_ns;
}

size_t lock_waits_bytes(const struct lock_waits *waits) {
    return map_bytes(&waits->by_thread) + map_bytes(&waits->locks) + waits->by_thread.count * sizeof(struct kept_wait) +
           waits->stack_bytes;
}

void lock_waits_free(struct lock_waits *waits) {
    const struct map *all = &waits->by_thread;
    for (const struct map_entry *entry = map_next(all, NULL); entry != NULL; entry = map_next(all, entry))
        free(wait_at(&entry->value));
    map_free(&waits->by_thread);
    map_free(&waits->locks);
    waits->stack_bytes = 0;
}
