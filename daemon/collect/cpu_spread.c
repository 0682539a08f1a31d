#include "daemon/collect/cpu_spread.h"

#include "base/macros.h"

#include <math.h>
#include <stdlib.h>

bool cpu_spread_init(struct cpu_spread *spread, const struct thread_times *times, double unread_share) {
    *spread = (struct cpu_spread){times, unread_share, calloc(times->count + 1, sizeof *spread->samples),
                                  .ended_left_ns = times->ended_threads_ns};
    return spread->samples != NULL;
}

void cpu_spread_free(struct cpu_spread *spread) {
    free(spread->samples);
}

static bool has_ended(const struct thread_times *times, size_t position) {
    return position == times->count || times->threads[position].read_ns < times->read_ns;
}

void cpu_spread_count(struct cpu_spread *spread, uint32_t thread_id, int64_t samples) {
    size_t position = thread_times_find(spread->times, thread_id);
    spread->samples[position] += samples;
    spread->ended_samples += has_ended(spread->times, position) ? samples : 0;
}

static int64_t share_of(int64_t amount, int64_t part, int64_t whole) {
    return llround((double)amount * (double)part / (double)MAX(whole, 1));
}

int64_t cpu_spread_weigh(struct cpu_spread *spread, uint32_t thread_id, int64_t samples, int64_t wall_ns) {
    const struct thread_times *times = spread->times;
    size_t position = thread_times_find(times, thread_id);
    bool was_read = position < times->count;
    int64_t cpu_ns = was_read ? share_of(times->threads[position].cpu_ns, samples, spread->samples[position]) : 0;
    if (!has_ended(times, position))
        return cpu_ns + llround(spread->unread_share * (double)wall_ns);
    /* Native threads end too, so a sampled one gets no more than it had time to use. */
    int64_t unread_ns = share_of(times->ended_threads_ns, samples, spread->ended_samples);
    unread_ns = CLAMP(wall_ns - cpu_ns, 0, unread_ns);
    spread->ended_left_ns -= unread_ns;
    return !was_read && spread->unread_share > 0 ? wall_ns : cpu_ns + unread_ns;
}
