#include "daemon/heap/listing.h"

#include "base/buffer.h"

#include <inttypes.h>
#include <stdlib.h>

/* The large arrays grow by an eighth and do not double, since a resource limit also counts the part that is unused. */
static size_t capacity_for(size_t needed) {
    return needed + needed / 8 + 4096;
}

static bool resize(uint32_t **column, size_t capacity) {
    uint32_t *resized = realloc(*column, capacity * sizeof *resized);
    if (resized != NULL)
        *column = resized;
    return resized != NULL;
}

static int reserve_objects(struct heap_listing *listing, uint32_t more, struct error *err) {
    size_t needed = (size_t)listing->index.count + more, capacity = capacity_for(needed);
    if (needed > HEAP_MAX_OBJECTS)
        return error_set(err, -E2BIG, "the heap has more than %" PRIu32 " objects", HEAP_MAX_OBJECTS);
    if (needed <= listing->object_capacity)
        return 0;
    if (!resize(&listing->types, capacity) || !resize(&listing->sizes, capacity) ||
        !resize(&listing->first_reference, capacity + 1))
        return error_out_of_memory(err);
    listing->object_capacity = capacity;
    return 0;
}

static int too_many_references(struct error *err) {
    return error_set(err, -E2BIG, "the heap has more than %" PRIu32 " references", HEAP_MAX_REFERENCES);
}

static int add_size(struct heap_listing *listing, uint32_t object, uint64_t bytes, struct error *err) {
    if (bytes > HEAP_MAX_OBJECT_BYTES || (listing->bytes += bytes) > HEAP_MAX_BYTES)
        return error_set(err, -E2BIG, "an object claims %" PRIu64 " bytes, which is more than a heap can hold", bytes);
    listing->sizes[object] = bytes < HEAP_SIZE_IS_HUGE ? (uint32_t)bytes : HEAP_SIZE_IS_HUGE;
    if (bytes < HEAP_SIZE_IS_HUGE)
        return 0;
    if (!ARRAY_RESERVE(listing->huge, listing->huge_capacity, listing->huge_count + 1))
        return error_out_of_memory(err);
    listing->huge[listing->huge_count++] = (struct heap_huge_object){object, bytes};
    return 0;
}

static int add_object(struct heap_listing *listing, struct heap_type_table *types, struct heap_event_object listed,
                      struct error *err) {
    uint32_t object = listing->index.count;
    if (listed.reference_count > HEAP_MAX_REFERENCES - listing->references_owned)
        return too_many_references(err);
    if (!object_index_add(&listing->index, listed.address))
        return error_out_of_memory(err);
    listing->first_reference[object] = (uint32_t)listing->references_owned;
    listing->references_owned += listed.reference_count;
    int result = heap_type_table_number(types, listed.type_id, &listing->types[object], err);
    return result < 0 ? result : add_size(listing, object, listed.size, err);
}

static int add_objects(struct heap_listing *listing, struct heap_type_table *types, struct heap_event_list *list,
                       struct error *err) {
    int result = reserve_objects(listing, list->count, err);
    for (uint32_t i = 0; result == 0 && i < list->count; i++)
        result = add_object(listing, types, heap_event_next_object(list), err);
    return result;
}

static int add_references(struct heap_listing *listing, struct heap_event_list list, struct error *err) {
    size_t needed = listing->reference_count + list.count;
    if (needed > HEAP_MAX_REFERENCES)
        return too_many_references(err);
    if (needed > listing->reference_capacity) {
        uint64_t *grown = realloc(listing->references, capacity_for(needed) * sizeof *grown);
        if (grown == NULL)
            return error_out_of_memory(err);
        listing->references = grown;
        listing->reference_capacity = capacity_for(needed);
    }
    for (size_t i = listing->reference_count; i < needed; i++)
        listing->references[i] = heap_event_next_reference(&list);
    listing->reference_count = needed;
    return 0;
}

static enum heap_root_kind kind_of(struct heap_event_root root) {
    switch (root.kind) {
    case HEAP_EVENT_ROOT_STACK:
        return HEAP_ROOT_STACK;
    case HEAP_EVENT_ROOT_FINALIZER_QUEUE:
        return HEAP_ROOT_FINALIZER_QUEUE;
    case HEAP_EVENT_ROOT_HANDLE:
        return root.is_pinning ? HEAP_ROOT_PINNED_HANDLE : HEAP_ROOT_HANDLE;
    default:
        return HEAP_ROOT_RUNTIME;
    }
}

static int add_roots(struct heap_listing *listing, struct heap_event_list *list, struct error *err) {
    if (!ARRAY_RESERVE(listing->roots, listing->root_capacity, listing->root_count + list->count))
        return error_out_of_memory(err);
    for (uint32_t i = 0; i < list->count; i++) {
        struct heap_event_root root = heap_event_next_root(list);
        if (root.address != 0 && !root.is_weak)
            listing->roots[listing->root_count++] =
                (struct listed_root){root.address, .kind = kind_of(root), .is_interior = root.is_interior};
    }
    return 0;
}

static int add_statics(struct heap_listing *listing, struct heap_type_table *types, struct heap_event_list *list,
                       struct error *err) {
    if (!ARRAY_RESERVE(listing->roots, listing->root_capacity, listing->root_count + list->count))
        return error_out_of_memory(err);
    int result = 0;
    for (uint32_t i = 0; result == 0 && i < list->count; i++) {
        struct heap_event_static field = heap_event_next_static(list);
        struct listed_root *root = &listing->roots[listing->root_count++];
        *root = (struct listed_root){field.address, field.slot,
                                     .kind = field.is_per_thread ? HEAP_ROOT_THREAD_STATIC : HEAP_ROOT_STATIC};
        result = heap_type_table_intern(types, field.name, &root->name, err);
    }
    return result;
}

static int add_dependencies(struct heap_listing *listing, struct heap_event_list *list, struct error *err) {
    if (!ARRAY_RESERVE(listing->dependencies, listing->dependency_capacity, listing->dependency_count + list->count))
        return error_out_of_memory(err);
    for (uint32_t i = 0; i < list->count; i++) {
        struct heap_event_dependency dependency = heap_event_next_dependency(list);
        if (dependency.key != 0 && dependency.value != 0)
            listing->dependencies[listing->dependency_count++] = dependency;
    }
    return 0;
}

static int add_entries(struct heap_listing *listing, struct heap_type_table *types, enum heap_event_id id,
                       struct heap_event_list *list, struct error *err) {
    switch (id) {
    case HEAP_EVENT_OBJECTS:
        return add_objects(listing, types, list, err);
    case HEAP_EVENT_REFERENCES:
        return add_references(listing, *list, err);
    case HEAP_EVENT_ROOTS:
        return add_roots(listing, list, err);
    case HEAP_EVENT_DEPENDENCIES:
        return add_dependencies(listing, list, err);
    default:
        return add_statics(listing, types, list, err);
    }
}

static int cut_short(struct error *err) {
    return error_set(err, -EPROTO, "an event of the heap dump is cut short");
}

int heap_listing_add(struct heap_listing *listing, struct heap_type_table *types, enum heap_event_id id,
                     const struct runtime_payload *payload, struct error *err) {
    struct heap_event_list list;
    if (!heap_event_list_decode(payload, id, &list))
        return cut_short(err);
    if (id != HEAP_EVENT_STATICS) {
        uint32_t expected = listing->next_index[id - HEAP_EVENT_ROOTS]++;
        if (list.index > expected)
            return error_set(err, -ENOBUFS, "a part of the heap dump is missing");
        if (list.index < expected)
            return error_set(err, -EPROTO, "a part of the heap dump came twice");
    }
    int result = add_entries(listing, types, id, &list, err);
    return result == 0 && list.entries.failed ? cut_short(err) : result;
}

void heap_listing_free(struct heap_listing *listing) {
    object_index_free(&listing->index);
    free(listing->types);
    free(listing->sizes);
    free(listing->first_reference);
    free(listing->huge);
    free(listing->references);
    free(listing->roots);
    free(listing->dependencies);
    *listing = (struct heap_listing){0};
}
