#include "nettrace/loss_counter.h"

static bool has_room_for(const struct map *threads, uint64_t thread_id) {
    return threads->count < LOSS_COUNTER_THREADS_MAX && thread_id != MAP_NO_KEY;
}

uint64_t *loss_counter_thread(struct loss_counter *counter, uint64_t thread_id, uint32_t sequence) {
    uint64_t *latest = map_find(&counter->latest, thread_id);
    if (latest != NULL)
        return latest;
    if (has_room_for(&counter->latest, thread_id)) {
        latest = map_insert(&counter->latest, thread_id);
    } else {
        latest = &counter->untracked;
        counter->incomplete = true;
    }
    if (latest != NULL && counter->incomplete)
        *latest = sequence - 1;
    return latest;
}

/* A sequence point gives a lower bound: the thread may have written more since. Returns the thread's latest number. */
static uint32_t catch_up(const struct loss_counter *counter, uint64_t thread_id, uint32_t sequence, uint64_t *lost) {
    const uint64_t *known = map_find(&counter->latest, thread_id);
    if (known == NULL) {
        *lost += counter->incomplete ? 0 : sequence;
        return sequence;
    }
    uint32_t ahead = sequence - (uint32_t)*known;
    if (ahead > INT32_MAX)
        return (uint32_t)*known;
    *lost += ahead;
    return sequence;
}

int loss_counter_synchronize(struct loss_counter *counter, struct cursor *list, uint64_t *lost, struct error *err) {
    uint32_t count = cursor_u32(list);
    if (list->failed || count > cursor_left(list) / (sizeof(uint64_t) + sizeof(uint32_t)))
        return error_set(err, -EPROTO, "a sequence point is cut short");

    struct loss_counter next = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t thread_id = cursor_u64(list);
        uint32_t latest = catch_up(counter, thread_id, cursor_u32(list), lost);
        if (!has_room_for(&next.latest, thread_id)) {
            next.incomplete = true;
        } else if (!map_put(&next.latest, thread_id, latest)) {
            loss_counter_free(&next);
            return error_out_of_memory(err);
        }
    }
    loss_counter_free(counter);
    *counter = next;
    return 0;
}

bool loss_counter_bound(struct loss_counter *counter, uint64_t thread_id, uint32_t sequence, uint64_t *lost) {
    uint32_t latest = catch_up(counter, thread_id, sequence, lost);
    uint64_t *kept = loss_counter_thread(counter, thread_id, sequence);
    if (kept != NULL)
        *kept = latest;
    return kept != NULL;
}

void loss_counter_forget(struct loss_counter *counter) {
    counter->incomplete |= counter->latest.count > 0;
    map_free(&counter->latest);
}

void loss_counter_free(struct loss_counter *counter) {
    map_free(&counter->latest);
}
