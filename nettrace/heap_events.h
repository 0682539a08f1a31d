/* The events of a heap dump. As in nettrace/runtime_events.h, a decoder returns false if the payload is too short, and
 * what it gives is borrowed from the payload. */
#ifndef DOTPROF_NETTRACE_HEAP_EVENTS_H
#define DOTPROF_NETTRACE_HEAP_EVENTS_H

#include "base/cursor.h"
#include "nettrace/runtime_events.h"

/* NETTRACE_PROVIDER_RUNTIME's. */
enum heap_event_id {
    HEAP_EVENT_ROOTS = 16,
    HEAP_EVENT_DEPENDENCIES = 17,
    HEAP_EVENT_OBJECTS = 18,
    HEAP_EVENT_REFERENCES = 19,
    HEAP_EVENT_STATICS = 38,
};

/* The entries of one event. Read `count` of them with the function for its kind, then check `entries.failed`. */
struct heap_event_list {
    uint32_t index; /* counts the dump's events of this kind from 0; always 0 for statics */
    uint32_t count; /* the payload has room for so many */
    uint32_t pointer_size;
    struct cursor entries;
};

bool heap_event_list_decode(const struct runtime_payload *payload, enum heap_event_id id, struct heap_event_list *list);

/* Each object owns the next `reference_count` of the dump's references, across events. */
struct heap_event_object {
    uint64_t address;
    uint64_t size;
    uint64_t type_id;
    uint64_t reference_count;
};

static inline struct heap_event_object heap_event_next_object(struct heap_event_list *list) {
    struct heap_event_object object;
    object.address = cursor_pointer(&list->entries, list->pointer_size);
    object.size = cursor_u64(&list->entries);
    object.type_id = cursor_u64(&list->entries);
    object.reference_count = cursor_u64(&list->entries);
    return object;
}

/* The address that is referred to. */
static inline uint64_t heap_event_next_reference(struct heap_event_list *list) {
    uint64_t address = cursor_pointer(&list->entries, list->pointer_size);
    cursor_skip(&list->entries, sizeof(uint32_t)); /* the field, which is always 0 */
    return address;
}

enum heap_event_root_kind { HEAP_EVENT_ROOT_STACK, HEAP_EVENT_ROOT_FINALIZER_QUEUE, HEAP_EVENT_ROOT_HANDLE };

struct heap_event_root {
    uint64_t address; /* may be 0 */
    uint8_t kind;     /* or a later number, for the runtime's own */
    bool is_pinning, is_weak, is_interior;
};

struct heap_event_root heap_event_next_root(struct heap_event_list *list);

struct heap_event_dependency {
    uint64_t key, value; /* addresses; either may be 0 */
};

struct heap_event_dependency heap_event_next_dependency(struct heap_event_list *list);

struct heap_event_static {
    uint64_t slot; /* the address of the field itself */
    uint64_t address;
    bool is_per_thread;
    struct utf16 name;
};

struct heap_event_static heap_event_next_static(struct heap_event_list *list);

#endif
