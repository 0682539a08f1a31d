#include "daemon/collect/il_pairs.h"

#include "base/macros.h"

#define MAX_MAP_BYTES (64 * KIB) /* of any event of the runtime */

void il_pairs_free(struct il_pairs *pairs) {
    buffer_free(&pairs->listed);
}

static bool is_listed(const struct event *event) {
    return event->body.metadata->provider == NETTRACE_PROVIDER_RUNDOWN;
}

static void pair_listed(struct il_pairs *pairs, struct symbols *symbols, const struct runtime_method *method) {
    struct runtime_payload payload = {pairs->listed.bytes, (uint32_t)pairs->listed.size,
                                      .version = pairs->listed_version};
    struct runtime_il_map map;
    if (runtime_il_map_decode(&payload, &map) && map.method_id == method->method_id)
        symbols_add_il_map(symbols, method, &map);
    pairs->listed_source = 0;
}

void il_pairs_see_method(struct il_pairs *pairs, struct symbols *symbols, const struct event *event,
                         const struct runtime_method *method) {
    if (!is_listed(event))
        pairs->loaded[pairs->loaded_count++ % IL_PAIRS_THREADS] = (struct loaded_body){
            event->body.thread_id, method->method_id, method->address, method->size, event->source};
    else if (pairs->listed_source == event->source)
        pair_listed(pairs, symbols, method);
}

static struct loaded_body *latest_of_thread(struct il_pairs *pairs, const struct event *event) {
    for (size_t age = 1; age <= MIN(pairs->loaded_count, IL_PAIRS_THREADS); age++) {
        struct loaded_body *body = &pairs->loaded[(pairs->loaded_count - age) % IL_PAIRS_THREADS];
        if (body->thread_id == event->body.thread_id && body->source == event->source)
            return body;
    }
    return NULL;
}

static void pair_loaded(struct il_pairs *pairs, struct symbols *symbols, const struct event *event) {
    struct loaded_body *body = latest_of_thread(pairs, event);
    struct runtime_payload payload = event_payload(event);
    struct runtime_il_map map;
    if (body == NULL)
        return;
    if (runtime_il_map_decode(&payload, &map) && map.method_id == body->method_id)
        symbols_add_il_map(symbols, &(struct runtime_method){.address = body->address, .size = body->size}, &map);
    body->size = 0;
}

void il_pairs_see_map(struct il_pairs *pairs, struct symbols *symbols, const struct event *event) {
    if (!is_listed(event)) {
        pair_loaded(pairs, symbols, event);
        return;
    }
    pairs->listed_source = event->source;
    pairs->listed_version = event->body.metadata->version;
    pairs->listed.size = 0;
    pairs->listed.failed = false; /* want of memory costs only one map */
    buffer_append(&pairs->listed, event->body.payload, MIN(event->body.payload_size, MAX_MAP_BYTES));
}

void il_pairs_see_loss(struct il_pairs *pairs, uint32_t source) {
    for (size_t i = 0; i < IL_PAIRS_THREADS; i++)
        if (pairs->loaded[i].source == source)
            pairs->loaded[i].size = 0;
    if (pairs->listed_source == source)
        pairs->listed_source = 0;
}
