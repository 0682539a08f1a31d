#include "nettrace/runtime_events.h"

#include "base/cursor.h"
#include "base/macros.h"
#include <uchar.h>

/* Most events name the runtime instance, of which a process has only one. */
enum { INSTANCE_ID_SIZE = 2, GUID_SIZE = 16 };

static struct cursor open_payload(const struct runtime_payload *payload) {
    return cursor_over(payload->bytes, payload->size);
}

static void read_method_code(struct cursor *cursor, struct runtime_method *method) {
    *method = (struct runtime_method){0};
    method->method_id = cursor_u64(cursor);
    method->module_id = cursor_u64(cursor);
    method->address = cursor_u64(cursor);
    method->size = cursor_u32(cursor);
    method->token = cursor_u32(cursor);
    method->flags = cursor_u32(cursor);
}

bool runtime_method_decode(const struct runtime_payload *payload, struct runtime_method *method) {
    struct cursor cursor = open_payload(payload);
    read_method_code(&cursor, method);
    method->type_name = cursor_utf16(&cursor);
    method->name = cursor_utf16(&cursor);
    method->signature = cursor_utf16(&cursor);
    return !cursor.failed;
}

bool runtime_method_brief_decode(const struct runtime_payload *payload, struct runtime_method *method) {
    struct cursor cursor = open_payload(payload);
    read_method_code(&cursor, method);
    return !cursor.failed;
}

bool runtime_il_map_decode(const struct runtime_payload *payload, struct runtime_il_map *map) {
    enum { CUT_AT = 7000 };
    struct cursor cursor = open_payload(payload);
    map->method_id = cursor_u64(&cursor);
    cursor_skip(&cursor, sizeof(uint64_t)); /* the version of the native code */
    bool is_cold_part = cursor_u8(&cursor) != 0;
    map->count = cursor_u16(&cursor);
    map->il_offsets = cursor_take(&cursor, map->count * sizeof(uint32_t));
    map->native_offsets = cursor_take(&cursor, map->count * sizeof(uint32_t));
    cursor_skip(&cursor, INSTANCE_ID_SIZE);
    bool is_rewritten = payload->version >= 1 && cursor_u64(&cursor) != 0;
    map->is_usable = !is_cold_part && !is_rewritten && map->count < CUT_AT;
    return !cursor.failed;
}

/* A module keeps its name whatever is wrong with this part. */
static void read_pdb_identity(struct cursor cursor, struct runtime_module *module) {
    cursor_utf16(&cursor); /* the native image */
    cursor_skip(&cursor, INSTANCE_ID_SIZE);
    cursor_copy(&cursor, module->pdb_guid, GUID_SIZE);
    cursor_skip(&cursor, sizeof(uint32_t)); /* the age, which is 1 for every portable PDB */
    module->pdb_path = cursor_utf16(&cursor);
}

bool runtime_module_decode(const struct runtime_payload *payload, struct runtime_module *module) {
    struct cursor cursor = open_payload(payload);
    *module = (struct runtime_module){0};
    module->module_id = cursor_u64(&cursor);
    cursor_skip(&cursor, sizeof(uint64_t)); /* its assembly */
    module->flags = cursor_u32(&cursor);
    cursor_skip(&cursor, sizeof(uint32_t)); /* reserved */
    module->path = cursor_utf16(&cursor);
    if (payload->version >= 2)
        read_pdb_identity(cursor, module);
    return !cursor.failed;
}

bool runtime_assembly_is_collectible(const struct runtime_payload *payload) {
    enum { COLLECTIBLE = 0x8 };
    struct cursor cursor = open_payload(payload);
    cursor_skip(&cursor, 3 * sizeof(uint64_t)); /* its id, its domain's and its binding's */
    return (cursor_u32(&cursor) & COLLECTIBLE) != 0;
}

bool runtime_information_decode(const struct runtime_payload *payload, struct runtime_information *information) {
    struct cursor cursor = open_payload(payload);
    cursor_skip(&cursor, INSTANCE_ID_SIZE + 5 * sizeof(uint16_t)); /* the product, and its library's version */
    information->major = cursor_u16(&cursor);
    information->minor = cursor_u16(&cursor);
    cursor_skip(&cursor, 2 * sizeof(uint16_t));               /* the rest of the version */
    cursor_skip(&cursor, sizeof(uint32_t) + sizeof(uint8_t)); /* the start-up flags and mode */
    cursor_utf16(&cursor);                                    /* the command line */
    cursor_skip(&cursor, GUID_SIZE);
    information->runtime_path = cursor_utf16(&cursor);
    return !cursor.failed;
}

bool runtime_sample_decode(const struct runtime_payload *payload, struct runtime_sample *sample) {
    struct cursor cursor = open_payload(payload);
    sample->kind = cursor_u32(&cursor);
    return !cursor.failed;
}

bool runtime_gc_start_decode(const struct runtime_payload *payload, struct runtime_gc_start *start) {
    struct cursor cursor = open_payload(payload);
    start->number = cursor_u32(&cursor);
    start->depth = cursor_u32(&cursor);
    start->reason = cursor_u32(&cursor);
    start->type = cursor_u32(&cursor);
    return !cursor.failed;
}

bool runtime_gc_end_decode(const struct runtime_payload *payload, struct runtime_gc_end *end) {
    struct cursor cursor = open_payload(payload);
    end->number = cursor_u32(&cursor);
    end->depth = cursor_u32(&cursor);
    return !cursor.failed;
}

bool runtime_gc_suspend_decode(const struct runtime_payload *payload, struct runtime_gc_suspend *suspend) {
    struct cursor cursor = open_payload(payload);
    suspend->reason = cursor_u32(&cursor);
    return !cursor.failed;
}

bool runtime_gc_heap_stats_decode(const struct runtime_payload *payload, struct runtime_gc_heap_stats *stats) {
    struct cursor cursor = open_payload(payload);
    *stats = (struct runtime_gc_heap_stats){0};
    for (int generation = 0; generation < RUNTIME_GENERATION_PINNED; generation++) {
        stats->size[generation] = cursor_u64(&cursor);
        stats->promoted[generation] = cursor_u64(&cursor);
    }
    if (payload->version >= 2) {
        /* Finalization, then counts of pinned objects, sync blocks and handles. */
        cursor_skip(&cursor, 2 * sizeof(uint64_t) + 3 * sizeof(uint32_t) + INSTANCE_ID_SIZE);
        stats->size[RUNTIME_GENERATION_PINNED] = cursor_u64(&cursor);
        stats->promoted[RUNTIME_GENERATION_PINNED] = cursor_u64(&cursor);
    }
    return !cursor.failed;
}

bool runtime_gc_per_heap_history_decode(const struct runtime_payload *payload,
                                        struct runtime_gc_per_heap_history *history) {
    const size_t word = payload->pointer_size;
    struct cursor cursor = open_payload(payload);
    *history = (struct runtime_gc_per_heap_history){0};
    cursor_skip(&cursor, INSTANCE_ID_SIZE + 6 * word + 5 * sizeof(uint32_t)); /* how and why it collected */
    history->heap_index = cursor_u32(&cursor);
    cursor_skip(&cursor, word); /* extra commit for generation 0 */
    uint32_t count = cursor_u32(&cursor);
    history->generation_count = MIN(count, RUNTIME_GENERATION_COUNT);
    for (uint32_t i = 0; i < history->generation_count; i++) {
        struct runtime_generation_history *generation = &history->generations[i];
        generation->size_before = cursor_pointer(&cursor, word);
        generation->free_list_before = cursor_pointer(&cursor, word);
        generation->free_objects_before = cursor_pointer(&cursor, word);
        generation->size_after = cursor_pointer(&cursor, word);
        generation->free_list_after = cursor_pointer(&cursor, word);
        generation->free_objects_after = cursor_pointer(&cursor, word);
        cursor_skip(&cursor, 4 * word); /* survival, and the next budget */
    }
    return !cursor.failed;
}

bool runtime_gc_generation_range_decode(const struct runtime_payload *payload,
                                        struct runtime_gc_generation_range *range) {
    struct cursor cursor = open_payload(payload);
    range->generation = cursor_u8(&cursor);
    range->start = cursor_pointer(&cursor, payload->pointer_size);
    range->used = cursor_u64(&cursor);
    cursor_skip(&cursor, sizeof(uint64_t)); /* what is reserved */
    return !cursor.failed;
}

static size_t range_entry_size(const struct runtime_gc_ranges *ranges) {
    return (ranges->moved ? 2 : 1) * (size_t)ranges->pointer_size + sizeof(uint64_t);
}

static bool decode_ranges(const struct runtime_payload *payload, bool moved, struct runtime_gc_ranges *ranges) {
    struct cursor cursor = open_payload(payload);
    *ranges = (struct runtime_gc_ranges){.pointer_size = payload->pointer_size, .moved = moved};
    cursor_skip(&cursor, sizeof(uint32_t)); /* its place in the walk */
    uint32_t count = cursor_u32(&cursor);
    cursor_skip(&cursor, INSTANCE_ID_SIZE);
    ranges->entries = cursor_take(&cursor, count * range_entry_size(ranges));
    ranges->count = cursor.failed ? 0 : count;
    return !cursor.failed;
}

bool runtime_gc_surviving_ranges_decode(const struct runtime_payload *payload, struct runtime_gc_ranges *ranges) {
    return decode_ranges(payload, false, ranges);
}

bool runtime_gc_moved_ranges_decode(const struct runtime_payload *payload, struct runtime_gc_ranges *ranges) {
    return decode_ranges(payload, true, ranges);
}

struct runtime_gc_range runtime_gc_ranges_at(const struct runtime_gc_ranges *ranges, uint32_t position) {
    size_t size = range_entry_size(ranges);
    struct cursor cursor = cursor_over(ranges->entries + position * size, size);
    struct runtime_gc_range range;
    range.old_base = cursor_pointer(&cursor, ranges->pointer_size);
    range.new_base = ranges->moved ? cursor_pointer(&cursor, ranges->pointer_size) : range.old_base;
    range.length = cursor_u64(&cursor);
    return range;
}

bool runtime_allocation_tick_decode(const struct runtime_payload *payload, struct runtime_allocation_tick *tick) {
    struct cursor cursor = open_payload(payload);
    *tick = (struct runtime_allocation_tick){0};
    tick->amount = cursor_u32(&cursor);
    cursor_skip(&cursor, sizeof(uint32_t)); /* small, large or pinned */
    if (payload->version >= 2) {
        cursor_skip(&cursor, INSTANCE_ID_SIZE);
        tick->amount = cursor_u64(&cursor);
        tick->type_id = cursor_pointer(&cursor, payload->pointer_size);
        tick->type_name = cursor_utf16(&cursor);
        cursor_skip(&cursor, sizeof(uint32_t)); /* the heap */
    }
    if (payload->version >= 3)
        tick->address = cursor_pointer(&cursor, payload->pointer_size);
    if (payload->version >= 4)
        tick->object_size = cursor_u64(&cursor);
    return !cursor.failed;
}

bool runtime_allocation_sampled_decode(const struct runtime_payload *payload,
                                       struct runtime_allocation_sampled *sampled) {
    struct cursor cursor = open_payload(payload);
    cursor_skip(&cursor, sizeof(uint32_t)); /* small, large or pinned */
    cursor_skip(&cursor, INSTANCE_ID_SIZE);
    sampled->type_id = cursor_pointer(&cursor, payload->pointer_size);
    sampled->type_name = cursor_utf16(&cursor);
    sampled->address = cursor_pointer(&cursor, payload->pointer_size);
    sampled->object_size = cursor_u64(&cursor);
    return !cursor.failed;
}

bool runtime_object_allocation_decode(const struct runtime_payload *payload,
                                      struct runtime_object_allocation *allocation) {
    struct cursor cursor = open_payload(payload);
    allocation->address = cursor_pointer(&cursor, payload->pointer_size);
    allocation->type_id = cursor_pointer(&cursor, payload->pointer_size);
    allocation->object_count = cursor_u32(&cursor);
    allocation->total_size = cursor_u64(&cursor);
    return !cursor.failed;
}

bool runtime_bulk_type_decode(const struct runtime_payload *payload, struct runtime_bulk_type *types) {
    struct cursor cursor = open_payload(payload);
    types->count = cursor_u32(&cursor);
    cursor_skip(&cursor, INSTANCE_ID_SIZE);
    types->bytes = cursor.at;
    types->size = cursor_left(&cursor);
    return !cursor.failed;
}

bool runtime_bulk_type_next(struct runtime_bulk_type *types, struct runtime_type *type) {
    enum { TYPE_FLAG_ARRAY = 0x8 };
    if (types->count == 0)
        return false;
    struct cursor cursor = cursor_over(types->bytes, types->size);
    type->type_id = cursor_u64(&cursor);
    type->module_id = cursor_u64(&cursor);
    type->token = cursor_u32(&cursor);
    type->flags = cursor_u32(&cursor);
    cursor_skip(&cursor, sizeof(uint8_t)); /* the element type */
    type->name = cursor_utf16(&cursor);
    uint32_t type_arguments = cursor_u32(&cursor);
    bool is_array = (type->flags & TYPE_FLAG_ARRAY) != 0 && type_arguments > 0;
    type->element_id = is_array ? cursor_u64(&cursor) : 0;
    cursor_skip(&cursor, (type_arguments - is_array) * sizeof(uint64_t));
    *types = (struct runtime_bulk_type){types->count - 1, cursor.at, cursor_left(&cursor)};
    return !cursor.failed;
}

bool runtime_exception_decode(const struct runtime_payload *payload, struct runtime_exception *exception) {
    struct cursor cursor = open_payload(payload);
    exception->type_name = cursor_utf16(&cursor);
    bool has_type = !cursor.failed;
    exception->message = cursor_utf16(&cursor);
    return has_type;
}

bool runtime_exception_may_be_fault(const struct runtime_payload *payload) {
    static const char16_t types[][32] = {u"System.NullReferenceException", u"System.DivideByZeroException"};
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        size_t units = 1;
        while (types[i][units - 1] != 0)
            units++;
        if (payload->size >= 2 * units && memcmp(payload->bytes, types[i], 2 * units) == 0)
            return true;
    }
    return false;
}

bool runtime_contention_start_decode(const struct runtime_payload *payload, struct runtime_contention_start *start) {
    struct cursor cursor = open_payload(payload);
    *start = (struct runtime_contention_start){0};
    cursor_skip(&cursor, sizeof(uint8_t)); /* whether the lock is a native one */
    if (payload->version >= 2) {
        cursor_skip(&cursor, INSTANCE_ID_SIZE);
        start->lock_id = cursor_pointer(&cursor, payload->pointer_size);
        cursor_skip(&cursor, payload->pointer_size); /* the object */
        start->owner_thread_id = cursor_u64(&cursor);
    }
    return !cursor.failed;
}

bool runtime_contention_stop_decode(const struct runtime_payload *payload, struct runtime_contention_stop *stop) {
    struct cursor cursor = open_payload(payload);
    *stop = (struct runtime_contention_stop){0};
    cursor_skip(&cursor, sizeof(uint8_t)); /* whether the lock is a native one */
    if (payload->version >= 1) {
        cursor_skip(&cursor, INSTANCE_ID_SIZE);
        double duration = cursor_f64(&cursor);
        if (duration > 0 && duration < 0x1p61)
            stop->duration_ns = (int64_t)duration;
    }
    return !cursor.failed;
}
