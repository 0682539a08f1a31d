/* The CPU time that each thread used in a window, from readings of /proc. */
#ifndef DOTPROF_COLLECT_THREAD_TIMES_H
#define DOTPROF_COLLECT_THREAD_TIMES_H

#include "base/map.h"

struct thread_time {
    uint32_t thread_id;
    char name[16];
    int64_t cpu_ns;
    int64_t read_ns; /* when it was last read */
};

/* What was used between two readings. */
struct thread_reading {
    int64_t from_ns;
    int64_t until_ns;
    int64_t ended_threads_ns;          /* by threads that were gone before the second */
    const struct thread_time *threads; /* NULL if the process was read as a whole, beside the kernel's samples */
    size_t thread_count;
    int64_t process_ns;
};

/* All zeros is empty. */
struct thread_times {
    int64_t process_ns;       /* from the readings of the process as a whole */
    int64_t read_ns;          /* of the latest reading by thread; 0 if there was none */
    int64_t ended_threads_ns; /* also takes the threads past the limit */
    struct thread_time *threads;
    size_t count;
    size_t capacity;
    struct map index; /* thread id to position */
};

/* Adds the share of the reading that falls between the two times. */
void thread_times_add(struct thread_times *times, const struct thread_reading *reading, int64_t start_ns,
                      int64_t end_ns);

/* The position of a thread, or `count` if it has none. */
size_t thread_times_find(const struct thread_times *times, uint32_t thread_id);

int64_t thread_times_total(const struct thread_times *times);

void thread_times_free(struct thread_times *times);

#endif
