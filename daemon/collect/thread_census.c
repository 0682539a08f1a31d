#include "daemon/collect/thread_census.h"

void thread_census_add(struct thread_census *census, uint64_t thread_id) {
    if (thread_id == census->last_id)
        return;
    census->last_id = thread_id;
    if (map_find(&census->recent, thread_id) != NULL)
        return;
    bool is_new = map_find(&census->older, thread_id) == NULL;
    if (census->recent.count == THREAD_CENSUS_MEMORY) {
        map_free(&census->older);
        census->older = census->recent;
        census->recent = (struct map){0};
    }
    if (map_put(&census->recent, thread_id, 0))
        census->count += is_new;
}

void thread_census_free(struct thread_census *census) {
    map_free(&census->recent);
    map_free(&census->older);
}
