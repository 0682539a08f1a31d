/* Counts the events that the runtime dropped: each thread numbers its events from 1, dropped ones included. */
#ifndef DOTPROF_NETTRACE_LOSS_COUNTER_H
#define DOTPROF_NETTRACE_LOSS_COUNTER_H

#include "base/cursor.h"
#include "base/map.h"

/* Threads that write between two sequence points. Gaps in the numbers of further ones go unnoticed. */
enum { LOSS_COUNTER_THREADS_MAX = 65536 };

/* All zeros is a counter that has seen no thread. */
struct loss_counter {
    struct map latest; /* thread id -> its latest number */
    bool incomplete;   /* a thread was left out, so a number above 1 from a new one proves no loss */
    uint64_t untracked;
};

/* Where the thread's latest number is kept, until the next call; NULL without memory. `sequence` is its next one. */
uint64_t *loss_counter_thread(struct loss_counter *counter, uint64_t thread_id, uint32_t sequence);

/* Moves a thread on to an event's number, and returns how many were skipped. */
static inline uint32_t loss_counter_advance(uint64_t *latest, uint32_t sequence) {
    uint32_t gap = sequence - (uint32_t)*latest - 1;
    *latest = sequence;
    if (gap == 0)
        return 0;
    bool id_reused = sequence == 1 || gap > INT32_MAX;
    return id_reused ? sequence - 1 : gap;
}

/* Reads a sequence point's list of threads, and forgets those that it omits: they have ended. Adds to `lost`. */
int loss_counter_synchronize(struct loss_counter *counter, struct cursor *list, uint64_t *lost, struct error *err);

/* Takes a lower bound of one thread's latest number, and adds to `lost`. False without memory. */
bool loss_counter_bound(struct loss_counter *counter, uint64_t thread_id, uint32_t sequence, uint64_t *lost);

/* Forgets every thread. Those that live on may come back under other ids, with their numbers running on. */
void loss_counter_forget(struct loss_counter *counter);

void loss_counter_free(struct loss_counter *counter);

#endif
