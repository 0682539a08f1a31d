#include "nettrace/metadata_table.h"

#include "base/macros.h"
#include "base/units.h"

#include <stdlib.h>

enum { TAG_OPCODE = 1, TAG_FIELDS = 2 };

/* A type code and an empty name. */
enum { SMALLEST_FIELD_SIZE = 6 };

/* What malloc keeps beside each allocation, at most. It counts, because descriptions are made of small ones. */
enum { MALLOC_OVERHEAD = 24 };

struct metadata_allocation {
    struct metadata_allocation *next;
    uint64_t content[];
};

typedef void field_reader(struct metadata_table *table, struct cursor *cursor, unsigned depth,
                          struct nettrace_field *field);

void *metadata_table_allocate(struct metadata_table *table, size_t size) {
    size_t cost = sizeof(struct metadata_allocation) + size + MALLOC_OVERHEAD;
    if (cost > table->limit - table->bytes) {
        table->failure = -EMSGSIZE;
        return NULL;
    }
    struct metadata_allocation *allocation = calloc(1, sizeof *allocation + size);
    if (allocation == NULL) {
        table->failure = -ENOMEM;
        return NULL;
    }
    allocation->next = table->allocations;
    table->allocations = allocation;
    table->bytes += cost;
    return allocation->content;
}

static const char *read_name(struct metadata_table *table, struct cursor *cursor) {
    struct utf16 text = cursor_utf16(cursor);
    size_t size = 3 * text.units + 1;
    char *name = text.units > 0 ? metadata_table_allocate(table, size) : NULL;
    if (name == NULL)
        return "";
    text_decode(&table->decoder, text, name, size);
    text_clean(name);
    return name;
}

static void read_members(struct metadata_table *table, struct cursor *cursor, unsigned depth, uint32_t count,
                         field_reader *read_field, struct nettrace_field *parent) {
    if (count == 0)
        return;
    struct nettrace_field *members = NULL;
    if (depth < NETTRACE_FIELD_DEPTH_MAX)
        members = metadata_table_allocate(table, count * sizeof *members);
    if (members == NULL) {
        cursor_fail(cursor);
        return;
    }
    for (uint32_t i = 0; i < count && !cursor->failed; i++)
        read_field(table, cursor, depth + 1, &members[i]);
    parent->members = members;
    parent->member_count = count;
}

static void read_field_list(struct metadata_table *table, struct cursor *cursor, unsigned depth,
                            field_reader *read_field, struct nettrace_field *parent) {
    uint32_t count = cursor_u32(cursor);
    if (count > cursor_left(cursor) / SMALLEST_FIELD_SIZE)
        cursor_fail(cursor);
    else
        read_members(table, cursor, depth, count, read_field, parent);
}

/* Format 4's layout, which cannot describe an array's elements. */
static void read_basic_field(struct metadata_table *table, struct cursor *cursor, unsigned depth,
                             struct nettrace_field *field) {
    field->type = cursor_u32(cursor);
    if (field->type == NETTRACE_TYPE_OBJECT)
        read_field_list(table, cursor, depth, read_basic_field, field);
    field->name = read_name(table, cursor);
}

static field_reader read_tagged_field;

static void read_tagged_type(struct metadata_table *table, struct cursor *cursor, unsigned depth,
                             struct nettrace_field *field) {
    field->name = "";
    field->type = cursor_u32(cursor);
    if (field->type == NETTRACE_TYPE_OBJECT)
        read_field_list(table, cursor, depth, read_tagged_field, field);
    else if (field->type == NETTRACE_TYPE_ARRAY)
        read_members(table, cursor, depth, 1, read_tagged_type, field);
}

/* Format 5's layout. */
static void read_tagged_field(struct metadata_table *table, struct cursor *cursor, unsigned depth,
                              struct nettrace_field *field) {
    size_t size = cursor_u32(cursor);
    struct cursor part = cursor_part(cursor, size - sizeof(uint32_t));
    const char *name = read_name(table, &part);
    read_tagged_type(table, &part, depth, field);
    field->name = name;
    if (part.failed)
        cursor_fail(cursor);
}

/* A list that cannot be read leaves the event without fields, as the runtime does for types that it cannot describe. */
static void read_fields(struct metadata_table *table, struct cursor *cursor, field_reader *read_field,
                        struct nettrace_metadata *metadata) {
    struct nettrace_field root = {0};
    read_field_list(table, cursor, 0, read_field, &root);
    if (cursor->failed)
        return;
    metadata->fields = root.members;
    metadata->field_count = root.member_count;
}

static void read_tags(struct metadata_table *table, struct cursor *cursor, struct nettrace_metadata *metadata) {
    while (cursor_left(cursor) > 0) {
        uint32_t size = cursor_u32(cursor);
        uint8_t kind = cursor_u8(cursor);
        struct cursor tag = cursor_part(cursor, size);
        if (kind == TAG_OPCODE)
            metadata->opcode = cursor_u8(&tag);
        else if (kind == TAG_FIELDS)
            read_fields(table, &tag, read_tagged_field, metadata);
    }
}

enum nettrace_provider metadata_provider_named(const char *name) {
    static const char *const names[] = {
        [NETTRACE_PROVIDER_RUNTIME] = NETTRACE_RUNTIME_PROVIDER,
        [NETTRACE_PROVIDER_RUNDOWN] = NETTRACE_RUNDOWN_PROVIDER,
        [NETTRACE_PROVIDER_SAMPLER] = NETTRACE_SAMPLER_PROVIDER,
        [NETTRACE_PROVIDER_EVENTPIPE] = NETTRACE_EVENTPIPE_PROVIDER,
        [NETTRACE_PROVIDER_SYSTEM] = NETTRACE_SYSTEM_PROVIDER,
        [NETTRACE_PROVIDER_KERNEL] = NETTRACE_KERNEL_PROVIDER,
    };
    for (size_t i = NETTRACE_PROVIDER_RUNTIME; i < ARRAY_LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (enum nettrace_provider)i;
    return NETTRACE_PROVIDER_OTHER;
}

/* False if the payload ends before the field list. */
static bool read_description(struct metadata_table *table, struct cursor *cursor, struct nettrace_metadata *metadata) {
    metadata->provider_name = read_name(table, cursor);
    metadata->provider = metadata_provider_named(metadata->provider_name);
    metadata->id = cursor_u32(cursor);
    metadata->name = read_name(table, cursor);
    metadata->keywords = cursor_u64(cursor);
    metadata->version = cursor_u32(cursor);
    metadata->level = cursor_u32(cursor);
    if (cursor->failed)
        return false;
    read_fields(table, cursor, read_basic_field, metadata);
    read_tags(table, cursor, metadata);
    return true;
}

/* Ids run up from 1, so an array serves. The arrays that it outgrows add up to less than its own size. */
static void make_room_for_id(struct metadata_table *table, uint32_t id) {
    if (id < table->id_capacity)
        return;
    size_t capacity = 2 * (size_t)id + 32;
    const struct nettrace_metadata **by_id = metadata_table_allocate(table, capacity * sizeof(void *));
    if (by_id == NULL)
        return;
    if (table->id_capacity > 0)
        memcpy(by_id, table->by_id, table->id_capacity * sizeof(void *));
    table->by_id = by_id;
    table->id_capacity = capacity;
}

int metadata_table_check(const struct metadata_table *table, struct error *err) {
    if (table->failure == -EMSGSIZE)
        return error_set(err, -EMSGSIZE, "its descriptions of events pass the limit of %s",
                         units_bytes((int64_t)table->limit).text);
    return table->failure != 0 ? error_out_of_memory(err) : 0;
}

int metadata_table_add(struct metadata_table *table, struct cursor payload, struct error *err) {
    if (text_decoder_open(&table->decoder, err) < 0)
        return err->code;
    uint32_t id = cursor_u32(&payload);
    make_room_for_id(table, id);
    struct nettrace_metadata *metadata = metadata_table_allocate(table, sizeof *metadata);
    bool whole = metadata != NULL && read_description(table, &payload, metadata);
    text_decoder_close(&table->decoder);
    if (table->failure != 0)
        return metadata_table_check(table, err);
    if (!whole)
        return error_set(err, -EPROTO, "the description of an event is cut short");
    metadata->index = table->count++;
    table->by_id[id] = metadata;
    return 0;
}

void metadata_table_free(struct metadata_table *table) {
    while (table->allocations != NULL) {
        struct metadata_allocation *next = table->allocations->next;
        free(table->allocations);
        table->allocations = next;
    }
}
