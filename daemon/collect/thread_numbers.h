/* The system's id of each managed thread, by its ManagedThreadId, which is how .NET 11 names the owner of a lock. */
#ifndef DOTPROF_COLLECT_THREAD_NUMBERS_H
#define DOTPROF_COLLECT_THREAD_NUMBERS_H

#include "base/map.h"
#include "daemon/collect/event.h"

/* All zeros is empty. Numbers are reused, and the latest thread has each. */
struct thread_numbers {
    struct map ids;
};

/* Takes the event of a thread that starts, or that a rundown lists. */
void thread_numbers_see(struct thread_numbers *numbers, const struct event *event);

/* 0 if it is not known. */
uint32_t thread_numbers_id(const struct thread_numbers *numbers, uint32_t number);

void thread_numbers_free(struct thread_numbers *numbers);

#endif
