#include "daemon/collect/allocation_events.h"

#include "base/macros.h"
#include "daemon/collect/type_leaf.h"

#include <math.h>

#define MAX_LEAF_BYTES (16 * MIB)
#define MAX_EVENT_BYTES 0x1p40 /* keeps nonsense from overflowing a sum */

enum { MAX_TYPES = 1 << 18 };

static void forget_types(struct allocation_reader *reader, const struct collect_context *context) {
    allocation_reader_free(reader);
    frame_table_init(&reader->leaves, MAX_LEAF_BYTES);
    reader->modules_unloaded = context->code.modules_unloaded;
    reader->resets++;
}

static uint32_t learn_type(struct allocation_reader *reader, struct collect_context *context, uint64_t type_id,
                           struct utf16 name) {
    uint32_t leaf = frame_table_intern(&reader->leaves, type_leaf(&context->decoder, "new", name).name, NULL);
    uint64_t *known = map_insert_within(&reader->leaves_by_type, type_id, MAX_TYPES);
    if (known != NULL)
        *known = leaf;
    return leaf;
}

static inline void set_leaf(const struct allocation_reader *reader, uint32_t leaf, struct allocation *allocation) {
    allocation->stack.leaf = frame_table_get(&reader->leaves, leaf).name;
    allocation->stack.leaf_key = reader->resets << 32 | leaf;
}

/* For events that carry the name. It is decoded once per type id; an unloaded assembly's ids can be used again. */
static void name_type(struct allocation_reader *reader, struct collect_context *context, uint64_t type_id,
                      struct utf16 name, struct allocation *allocation) {
    if (reader->modules_unloaded != context->code.modules_unloaded || reader->leaves_by_type.count == MAX_TYPES)
        forget_types(reader, context);
    const uint64_t *known = map_find(&reader->leaves_by_type, type_id);
    set_leaf(reader, known != NULL ? (uint32_t)*known : learn_type(reader, context, type_id, name), allocation);
}

/* A tick comes about every 100 kB, and the object that crossed the line stands for all of them. */
static bool read_tick(struct allocation_reader *reader, struct collect_context *context,
                      const struct runtime_payload *payload, struct allocation *allocation) {
    struct runtime_allocation_tick tick;
    if (!runtime_allocation_tick_decode(payload, &tick))
        return false;
    name_type(reader, context, tick.type_id, tick.type_name, allocation);
    allocation->address = tick.address;
    allocation->size = tick.object_size;
    allocation->bytes = (double)tick.amount;
    allocation->objects = tick.object_size > 0 ? allocation->bytes / (double)tick.object_size : 1;
    return true;
}

/* Every byte is picked with the same chance, so an object stands for the inverse of its own. */
static bool read_sample(struct allocation_reader *reader, struct collect_context *context,
                        const struct runtime_payload *payload, struct allocation *allocation) {
    struct runtime_allocation_sampled sampled;
    if (!runtime_allocation_sampled_decode(payload, &sampled) || sampled.object_size == 0)
        return false;
    name_type(reader, context, sampled.type_id, sampled.type_name, allocation);
    allocation->address = sampled.address;
    allocation->size = sampled.object_size;
    allocation->objects = -1 / expm1((double)sampled.object_size * log1p(-1.0 / RUNTIME_ALLOCATION_SAMPLING_BYTES));
    allocation->bytes = allocation->objects * (double)sampled.object_size;
    return true;
}

static bool read_object(const struct allocation_reader *reader, const struct runtime_payload *payload,
                        struct allocation *allocation) {
    struct runtime_object_allocation object;
    if (!runtime_object_allocation_decode(payload, &object))
        return false;
    const uint64_t *known = map_find(&reader->leaves_by_type, object.type_id);
    if (known != NULL)
        set_leaf(reader, (uint32_t)*known, allocation);
    else
        allocation->stack.leaf = "new [unknown]";
    allocation->address = object.address;
    allocation->size = object.object_count == 1 ? object.total_size : 0;
    allocation->objects = object.object_count;
    allocation->bytes = (double)object.total_size;
    return true;
}

static void read_types(struct allocation_reader *reader, struct collect_context *context,
                       const struct runtime_payload *payload) {
    struct runtime_bulk_type types;
    if (!runtime_bulk_type_decode(payload, &types))
        return;
    for (struct runtime_type type; runtime_bulk_type_next(&types, &type);)
        learn_type(reader, context, type.type_id, type.name);
}

static bool is_best_kind(struct allocation_reader *reader, const struct event *event, enum allocation_events kind) {
    reader->best = reader->source == event->source ? MAX(reader->best, kind) : kind;
    reader->source = event->source;
    return kind == reader->best;
}

bool allocation_read(struct allocation_reader *reader, struct collect_context *context, const struct event *event,
                     struct allocation *allocation) {
    if (reader->resets == 0)
        forget_types(reader, context);
    struct runtime_payload payload = event_payload(event);
    allocation->stack = raw_stack_of(event);
    bool is_read = false;
    switch (event->body.metadata->id) {
    case RUNTIME_EVENT_BULK_TYPE:
        read_types(reader, context, &payload);
        break;
    case RUNTIME_EVENT_ALLOCATION_TICK:
        is_read = is_best_kind(reader, event, ALLOCATION_TICKS) && read_tick(reader, context, &payload, allocation);
        break;
    case RUNTIME_EVENT_ALLOCATION_SAMPLED:
        is_read = is_best_kind(reader, event, ALLOCATION_SAMPLES) && read_sample(reader, context, &payload, allocation);
        break;
    default:
        is_read = is_best_kind(reader, event, ALLOCATION_OBJECTS) && read_object(reader, &payload, allocation);
    }
    allocation->kind = reader->best;
    return is_read && allocation->bytes <= MAX_EVENT_BYTES;
}

size_t allocation_reader_bytes(const struct allocation_reader *reader) {
    return frame_table_bytes(&reader->leaves) + map_bytes(&reader->leaves_by_type);
}

void allocation_reader_free(struct allocation_reader *reader) {
    frame_table_reset(&reader->leaves);
    map_free(&reader->leaves_by_type);
}
