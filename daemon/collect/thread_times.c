#include "daemon/collect/thread_times.h"

#include "base/buffer.h"
#include "base/macros.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_THREADS = 65536 };

size_t thread_times_find(const struct thread_times *times, uint32_t thread_id) {
    const uint64_t *position = map_find(&times->index, thread_id);
    return position != NULL ? *position : times->count;
}

static void add_thread(struct thread_times *times, struct thread_time thread) {
    size_t position = thread_times_find(times, thread.thread_id);
    if (position < times->count) {
        thread.cpu_ns += times->threads[position].cpu_ns;
        times->threads[position] = thread; /* with its latest name */
    } else if (times->count < MAX_THREADS && ARRAY_RESERVE(times->threads, times->capacity, times->count + 1) &&
               map_put(&times->index, thread.thread_id, position)) {
        times->threads[times->count++] = thread;
    } else {
        times->ended_threads_ns += thread.cpu_ns;
    }
}

void thread_times_add(struct thread_times *times, const struct thread_reading *reading, int64_t start_ns,
                      int64_t end_ns) {
    int64_t overlap_ns = MIN(reading->until_ns, end_ns) - MAX(reading->from_ns, start_ns);
    if (overlap_ns <= 0)
        return;
    double share = (double)overlap_ns / (double)(reading->until_ns - reading->from_ns);
    if (reading->threads == NULL) {
        times->process_ns += llround(share * (double)reading->process_ns);
        return;
    }
    times->read_ns = reading->until_ns;
    times->ended_threads_ns += llround(share * (double)reading->ended_threads_ns);
    for (size_t i = 0; i < reading->thread_count; i++) {
        struct thread_time thread = reading->threads[i];
        thread.cpu_ns = llround(share * (double)thread.cpu_ns);
        thread.read_ns = reading->until_ns;
        add_thread(times, thread);
    }
}

int64_t thread_times_total(const struct thread_times *times) {
    int64_t total_ns = times->ended_threads_ns;
    for (size_t i = 0; i < times->count; i++)
        total_ns += times->threads[i].cpu_ns;
    return total_ns;
}

void thread_times_free(struct thread_times *times) {
    free(times->threads);
    map_free(&times->index);
}
