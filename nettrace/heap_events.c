#include "nettrace/heap_events.h"

static size_t smallest_entry_size(enum heap_event_id id, size_t pointer_size) {
    switch (id) {
    case HEAP_EVENT_ROOTS:
        return 2 * pointer_size + sizeof(uint8_t) + sizeof(uint32_t);
    case HEAP_EVENT_DEPENDENCIES:
        return 3 * pointer_size;
    case HEAP_EVENT_OBJECTS:
        return pointer_size + 3 * sizeof(uint64_t);
    case HEAP_EVENT_REFERENCES:
        return pointer_size + sizeof(uint32_t);
    default:
        return 3 * sizeof(uint64_t) + sizeof(uint32_t) + sizeof(uint16_t);
    }
}

bool heap_event_list_decode(const struct runtime_payload *payload, enum heap_event_id id,
                            struct heap_event_list *list) {
    struct cursor cursor = cursor_over(payload->bytes, payload->size);
    list->index = id == HEAP_EVENT_STATICS ? 0 : cursor_u32(&cursor);
    list->count = cursor_u32(&cursor);
    if (id == HEAP_EVENT_STATICS)
        cursor_skip(&cursor, sizeof(uint64_t)); /* the domain */
    cursor_skip(&cursor, sizeof(uint16_t));     /* the runtime instance */
    list->pointer_size = payload->pointer_size;
    list->entries = cursor;
    return !cursor.failed && list->count <= cursor_left(&cursor) / smallest_entry_size(id, payload->pointer_size);
}

struct heap_event_root heap_event_next_root(struct heap_event_list *list) {
    enum { PINNING = 0x1, WEAK = 0x2, INTERIOR = 0x4 };
    struct heap_event_root root;
    root.address = cursor_pointer(&list->entries, list->pointer_size);
    root.kind = cursor_u8(&list->entries);
    uint32_t flags = cursor_u32(&list->entries);
    cursor_skip(&list->entries, list->pointer_size); /* the handle, or the method on the stack */
    root.is_pinning = flags & PINNING;
    root.is_weak = flags & WEAK;
    root.is_interior = flags & INTERIOR;
    return root;
}

struct heap_event_dependency heap_event_next_dependency(struct heap_event_list *list) {
    struct heap_event_dependency dependency;
    dependency.key = cursor_pointer(&list->entries, list->pointer_size);
    dependency.value = cursor_pointer(&list->entries, list->pointer_size);
    cursor_skip(&list->entries, list->pointer_size); /* the handle */
    return dependency;
}

struct heap_event_static heap_event_next_static(struct heap_event_list *list) {
    enum { PER_THREAD = 0x1 };
    struct heap_event_static field;
    field.slot = cursor_u64(&list->entries);
    field.address = cursor_u64(&list->entries);
    cursor_skip(&list->entries, sizeof(uint64_t)); /* the type of the object, not of the class */
    field.is_per_thread = cursor_u32(&list->entries) & PER_THREAD;
    field.name = cursor_utf16(&list->entries);
    return field;
}
