/* The unwind tables say where each method lies. A method has its names either in the table for stack traces or, if
 * reflection can see it, in the one for invoking it. */
#include "daemon/symbols/aot_methods.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/map.h"
#include "daemon/symbols/native_format.h"

#include <stdlib.h>

enum { TABLE_TYPES = 301, TABLE_INVOKE = 306, TABLE_POINTERS = 308, TABLE_METADATA = 313, TABLE_STACK_TRACES = 327 };
enum { SETS_TYPE = 0x1, SETS_NAME = 0x2, SETS_SIGNATURE = 0x4, SETS_GENERIC_SIGNATURE = 0x8, IS_HIDDEN = 0x10 };
enum { INVOKE_HAS_METADATA = 0x4, INVOKE_HAS_CODE = 0x20 };
enum { FUNCLET_KINDS = 0x3, MAX_TYPES = 1 << 20 };

#define METADATA_SIGNATURE UINT32_C(0xdeaddffd)

/* A range of the program in memory. */
struct piece {
    struct aot_range range; /* empty if it could not be read */
    uint8_t *bytes;
};

struct reading {
    struct aot_methods *methods;
    const struct aot_image *image;
    size_t limit_bytes;
};

static struct piece load(const struct reading *reading, struct aot_range range) {
    uint8_t *bytes = aot_image_load(reading->image, range, reading->limit_bytes);
    return (struct piece){bytes != NULL ? range : (struct aot_range){0}, bytes};
}

static struct piece load_table(const struct reading *reading, uint32_t id) {
    return load(reading, aot_image_table(reading->image, id));
}

static struct cursor cursor_from(const struct piece *piece, uint64_t address) {
    struct cursor cursor = cursor_over(piece->bytes, piece->range.size);
    cursor_skip(&cursor, address - piece->range.address);
    return cursor;
}

static struct cursor whole(const struct piece *piece) {
    return cursor_over(piece->bytes, piece->range.size);
}

static uint64_t take_distance(struct cursor *cursor) {
    return (uint64_t)(int64_t)(int32_t)cursor_u32(cursor);
}

/* One that is written as a distance from itself. 0 past the end. */
static uint64_t take_address(const struct piece *piece, struct cursor *cursor) {
    uint64_t place = piece->range.address + piece->range.size - cursor_left(cursor);
    uint64_t distance = take_distance(cursor);
    return cursor->failed ? 0 : place + distance;
}

static int compare_to_method(const void *key, const void *item) {
    uint64_t offset = *(const uint64_t *)key;
    const struct aot_method *method = item;
    return offset < method->offset ? -1 : offset - method->offset >= method->size;
}

struct aot_method *aot_methods_find(const struct aot_methods *methods, uint64_t address) {
    uint64_t offset = address - methods->code.address;
    if (methods->count == 0)
        return NULL;
    return bsearch(&offset, methods->items, methods->count, sizeof *methods->items, compare_to_method);
}

/* Where they lie */

struct unwind_tables {
    struct piece frames; /* .eh_frame */
    struct piece extras; /* what the runtime keeps for each of its entries */
    bool has_loaded_frames;
    bool has_loaded_extras;
};

static struct cursor load_once(const struct reading *reading, struct piece *piece, bool *has_loaded, uint64_t address) {
    if (!*has_loaded)
        *piece = load(reading, aot_image_section(reading->image, address));
    *has_loaded = true;
    return cursor_from(piece, address);
}

/* An exception handler has an entry of its own, right after its method's. False if no more can be added. */
static bool add_function(const struct reading *reading, struct unwind_tables *tables, uint64_t offset, uint64_t entry) {
    struct aot_methods *methods = reading->methods;
    struct cursor frame = load_once(reading, &tables->frames, &tables->has_loaded_frames, entry);
    cursor_skip(&frame, 3 * sizeof(uint32_t)); /* its length, its parent and its start */
    uint32_t size = cursor_u32(&frame);
    if (cursor_u8(&frame) != sizeof(uint32_t))
        return !frame.failed;
    struct cursor extra =
        load_once(reading, &tables->extras, &tables->has_loaded_extras, take_address(&tables->frames, &frame));
    bool is_handler = (cursor_u8(&extra) & FUNCLET_KINDS) != 0;
    struct aot_method *last = methods->count > 0 ? &methods->items[methods->count - 1] : NULL;
    if (extra.failed || size > methods->code.size - offset || (last != NULL && offset < last->offset + last->size))
        return false;
    if (is_handler && last != NULL) {
        last->size = (uint32_t)(offset + size - last->offset);
        return true;
    }
    if (aot_methods_bytes(methods) > reading->limit_bytes / 4 ||
        !ARRAY_RESERVE(methods->items, methods->capacity, methods->count + 1))
        return false;
    methods->items[methods->count++] = (struct aot_method){(uint32_t)offset, .size = size};
    return true;
}

static void read_bounds(const struct reading *reading) {
    static const char LAYOUT[] = "\x01\x1b\x03\x3b"; /* the one that linkers write */
    struct piece index = load(reading, reading->image->frame_index);
    struct unwind_tables tables = {0};
    struct cursor rows = whole(&index);
    const uint8_t *layout = cursor_take(&rows, strlen(LAYOUT));
    cursor_skip(&rows, 2 * sizeof(uint32_t)); /* where the entries are, and how many */
    bool goes_on = layout != NULL && memcmp(layout, LAYOUT, strlen(LAYOUT)) == 0;
    while (goes_on && cursor_left(&rows) >= 2 * sizeof(uint32_t)) {
        uint64_t offset = index.range.address + take_distance(&rows) - reading->methods->code.address;
        uint64_t entry = index.range.address + take_distance(&rows);
        goes_on = offset >= reading->methods->code.size || add_function(reading, &tables, offset, entry);
    }
    free(index.bytes);
    free(tables.frames.bytes);
    free(tables.extras.bytes);
}

/* What they are called */

static void name_method(struct aot_methods *methods, uint64_t address, struct aot_method_id id) {
    struct aot_method *method = aot_methods_find(methods, address);
    if (method == NULL || methods->code.address + method->offset != address || method->id.type != 0 || id.type == 0)
        return;
    method->id = id;
    methods->named_count++;
}

/* Each entry says only what differs from the one before. */
static void read_stack_trace_names(const struct reading *reading) {
    const unsigned known = SETS_TYPE | SETS_NAME | SETS_SIGNATURE | SETS_GENERIC_SIGNATURE | IS_HIDDEN;
    struct piece table = load_table(reading, TABLE_STACK_TRACES);
    struct cursor entries = whole(&table);
    struct aot_method_id id = {0};
    for (uint32_t count = cursor_u32(&entries); count > 0 && !entries.failed; count--) {
        unsigned changes = cursor_u8(&entries);
        if ((changes & ~known) != 0)
            break;
        id.type = (changes & SETS_TYPE) != 0 ? cursor_u32(&entries) : id.type;
        id.name = (changes & SETS_NAME) != 0 ? native_format_number(&entries) : id.name;
        if ((changes & (SETS_SIGNATURE | SETS_GENERIC_SIGNATURE)) != 0)
            (void)native_format_number(&entries);
        if ((changes & SETS_GENERIC_SIGNATURE) != 0)
            (void)native_format_number(&entries);
        name_method(reading->methods, take_address(&table, &entries), id);
    }
    free(table.bytes);
}

/* Fills a map from a type's number among the pointers to its handle. It has no instances of generic types. */
static void read_types(const struct reading *reading, struct map *types) {
    struct piece table = load_table(reading, TABLE_TYPES);
    struct cursor entry;
    for (struct native_entries entries = native_format_entries(whole(&table)); native_format_next(&entries, &entry);) {
        uint64_t *handle = map_insert_within(types, native_format_number(&entry), MAX_TYPES);
        if (handle != NULL)
            *handle = native_format_number(&entry);
    }
    free(table.bytes);
}

static void read_reflection_names(const struct reading *reading) {
    struct aot_methods *methods = reading->methods;
    uint32_t needed = INVOKE_HAS_CODE | (reading->image->release->flags_metadata ? INVOKE_HAS_METADATA : 0);
    struct map types = {0};
    read_types(reading, &types);
    struct piece pointers = load_table(reading, TABLE_POINTERS);
    struct piece table = load_table(reading, TABLE_INVOKE);
    struct cursor entry;
    for (struct native_entries entries = native_format_entries(whole(&table)); native_format_next(&entries, &entry);) {
        if ((native_format_number(&entry) & needed) != needed)
            continue;
        uint32_t name = aot_metadata_method_name(&methods->metadata, native_format_number(&entry));
        const uint64_t *type = map_find(&types, native_format_number(&entry));
        struct cursor code = whole(&pointers);
        cursor_skip(&code, native_format_number(&entry) * sizeof(uint32_t));
        if (type != NULL && !entry.failed)
            name_method(methods, take_address(&pointers, &code), (struct aot_method_id){(uint32_t)*type, name});
    }
    free(table.bytes);
    free(pointers.bytes);
    map_free(&types);
}

static bool read_metadata(const struct reading *reading) {
    unsigned kind_bits = reading->image->release->handle_kind_bits;
    if (kind_bits == 0)
        return false;
    struct aot_range range = aot_image_table(reading->image, TABLE_METADATA);
    uint8_t *bytes = aot_image_load(reading->image, range, reading->limit_bytes / 2);
    struct cursor start = cursor_over(bytes, bytes != NULL ? range.size : 0);
    reading->methods->metadata_bytes = bytes;
    reading->methods->metadata = (struct aot_metadata){start, kind_bits};
    return cursor_u32(&start) == METADATA_SIGNATURE;
}

void aot_methods_read(struct aot_methods *methods, const struct aot_image *image, size_t limit_bytes) {
    *methods = (struct aot_methods){.code = {image->managed_code.address, MIN(image->managed_code.size, INT32_MAX)}};
    const struct reading reading = {methods, image, limit_bytes};
    read_bounds(&reading);
    if (!read_metadata(&reading))
        return;
    read_stack_trace_names(&reading);
    read_reflection_names(&reading);
}

void aot_methods_free(struct aot_methods *methods) {
    free(methods->items);
    free(methods->metadata_bytes);
    *methods = (struct aot_methods){0};
}

size_t aot_methods_bytes(const struct aot_methods *methods) {
    return methods->capacity * sizeof *methods->items + cursor_left(&methods->metadata.bytes);
}
