#include "daemon/collect/thread_census.h"

#include "base/clock.h"

#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)

__attribute__((noinline)) static bool look_up(struct thread_census *census, uint64_t thread_id, uint64_t flush) {
    census->last_id = thread_id;
    census->last_flush = flush;
    uint64_t *known = map_find(&census->recent, thread_id);
    if (known != NULL) {
        bool was_flushed = *known != flush;
        *known = flush;
        return was_flushed;
    }
    bool is_new = map_find(&census->older, thread_id) == NULL;
    if (census->recent.count == THREAD_CENSUS_MEMORY) {
        map_free(&census->older);
        census->older = census->recent;
        census->recent = (struct map){0};
    }
    if (map_put(&census->recent, thread_id, flush))
        census->count += is_new;
    return true;
}

bool thread_census_add(struct thread_census *census, uint64_t thread_id, int64_t time_ns) {
    uint64_t flush = (uint64_t)time_ns / FLUSH_INTERVAL_NS;
    return (thread_id != census->last_id || flush != census->last_flush) && look_up(census, thread_id, flush);
}

void thread_census_free(struct thread_census *census) {
    map_free(&census->recent);
    map_free(&census->older);
}
