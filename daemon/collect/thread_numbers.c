#include "daemon/collect/thread_numbers.h"

#include "base/cursor.h"

enum { MAX_THREADS = 65536, BYTES_BEFORE_NUMBER = 20 /* the thread's object, its domain and its flags */ };

void thread_numbers_see(struct thread_numbers *numbers, const struct event *event) {
    struct cursor payload = cursor_over(event->body.payload, event->body.payload_size);
    cursor_skip(&payload, BYTES_BEFORE_NUMBER);
    uint32_t number = cursor_u32(&payload);
    uint32_t id = cursor_u32(&payload);
    uint64_t *known = !payload.failed && id != 0 ? map_insert_within(&numbers->ids, number, MAX_THREADS) : NULL;
    if (known != NULL)
        *known = id;
}

uint32_t thread_numbers_id(const struct thread_numbers *numbers, uint32_t number) {
    const uint64_t *known = map_find(&numbers->ids, number);
    return known != NULL ? (uint32_t)*known : 0;
}

void thread_numbers_free(struct thread_numbers *numbers) {
    map_free(&numbers->ids);
}
