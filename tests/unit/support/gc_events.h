/* Writes the payloads of collection events, as the 64-bit runtime lays them out. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_GC_EVENTS_H
#define DOTPROF_TESTS_UNIT_SUPPORT_GC_EVENTS_H

#include "nettrace/runtime_events.h"

#include <string.h>

struct gc_event {
    uint32_t id;
    uint32_t version;
    uint32_t size;
    uint8_t bytes[512];
};

static inline void gc_event_put(struct gc_event *event, uint64_t value, uint32_t width) {
    memcpy(event->bytes + event->size, &value, width);
    event->size += width;
}

static inline struct runtime_payload gc_event_payload(const struct gc_event *event) {
    return (struct runtime_payload){
        .bytes = event->bytes, .size = event->size, .version = event->version, .pointer_size = 8};
}

/* An event of 32-bit fields and the runtime's instance id. */
static inline struct gc_event gc_event_of(uint32_t id, const uint32_t *fields, size_t count) {
    struct gc_event event = {.id = id, .version = 1};
    for (size_t i = 0; i < count; i++)
        gc_event_put(&event, fields[i], 4);
    gc_event_put(&event, 0, 2);
    return event;
}

static inline struct gc_event gc_event_start(uint32_t number, uint32_t depth, enum runtime_gc_type type) {
    return gc_event_of(RUNTIME_EVENT_GC_START, (uint32_t[]){number, depth, 0, type}, 4);
}

static inline struct gc_event gc_event_end(uint32_t number, uint32_t depth) {
    return gc_event_of(RUNTIME_EVENT_GC_END, (uint32_t[]){number, depth}, 2);
}

static inline struct gc_event gc_event_layout(uint32_t generation, uint64_t start, uint64_t used) {
    struct gc_event event = {.id = RUNTIME_EVENT_GC_GENERATION_RANGE};
    gc_event_put(&event, generation, 1);
    gc_event_put(&event, start, 8);
    gc_event_put(&event, used, 8);
    gc_event_put(&event, used, 8);
    gc_event_put(&event, 0, 2);
    return event;
}

static inline struct gc_event gc_event_survived(uint64_t base, uint64_t length) {
    struct gc_event event = gc_event_of(RUNTIME_EVENT_GC_SURVIVING_RANGES, (uint32_t[]){0, 1}, 2);
    gc_event_put(&event, base, 8);
    gc_event_put(&event, length, 8);
    return event;
}

static inline struct gc_event gc_event_moved(uint64_t old_base, uint64_t new_base, uint64_t length) {
    struct gc_event event = gc_event_of(RUNTIME_EVENT_GC_MOVED_RANGES, (uint32_t[]){0, 1}, 2);
    gc_event_put(&event, old_base, 8);
    gc_event_put(&event, new_base, 8);
    gc_event_put(&event, length, 8);
    return event;
}

#endif
