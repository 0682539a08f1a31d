#include "nettrace/v6_kinds.h"

#include "nettrace/v6_values.h"

#include <xxhash.h>

enum {
    OPTION_OPCODE = 1,
    OPTION_KEYWORDS = 3,
    OPTION_MESSAGE = 4,
    OPTION_DESCRIPTION = 5,
    OPTION_KEY_AND_VALUE = 6,
    OPTION_PROVIDER_GUID = 7,
    OPTION_LEVEL = 8,
    OPTION_VERSION = 9,
};

enum { SMALLEST_FIELD_SIZE = 4, GUID_SIZE = 16 };

struct describing {
    struct metadata_table *owner;
    bool has_counted_text; /* the universal providers describe a counted text as one unit of it */
};

static const struct nettrace_metadata *find(const struct map *map, uint64_t key) {
    const uint64_t *known = map_find(map, key);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a map holds numbers. */
    return known != NULL ? (const struct nettrace_metadata *)(uintptr_t)*known : NULL;
}

static void put(struct kind_table *table, struct map *map, uint64_t key, const struct nettrace_metadata *kind) {
    if (kind_table_bytes(table) > table->owner->limit)
        table->owner->failure = -EMSGSIZE;
    else if (!map_put(map, key, (uintptr_t)kind))
        table->owner->failure = -ENOMEM;
}

static const char *read_name(struct metadata_table *owner, struct cursor *cursor) {
    struct cursor text = cursor_string(cursor);
    char *name = cursor_left(&text) > 0 ? metadata_table_allocate(owner, cursor_left(&text) + 1) : NULL;
    if (name == NULL)
        return "";
    string_copy(text, name, cursor_left(&text) + 1);
    return name;
}

/* NULL, with the cursor failed, if they nest too deep or have no room. */
static struct nettrace_field *add_members(const struct describing *describing, struct cursor *cursor, unsigned depth,
                                          uint32_t count, struct nettrace_field *parent) {
    struct nettrace_field *members =
        depth < NETTRACE_FIELD_DEPTH_MAX ? metadata_table_allocate(describing->owner, count * sizeof *members) : NULL;
    if (members == NULL)
        cursor_fail(cursor);
    parent->members = members;
    parent->member_count = members != NULL ? count : 0;
    return members;
}

static void read_fields(const struct describing *describing, struct cursor *cursor, unsigned depth,
                        struct nettrace_field *parent);

static void read_type(const struct describing *describing, struct cursor *cursor, unsigned depth,
                      struct nettrace_field *field) {
    field->name = "";
    uint32_t type = field->type = cursor_u8(cursor);
    if (type == NETTRACE_TYPE_OBJECT)
        read_fields(describing, cursor, depth, field);
    if (type != NETTRACE_TYPE_ARRAY && type != NETTRACE_TYPE_FIXED_ARRAY && type != NETTRACE_TYPE_RELATIVE_ARRAY &&
        type != NETTRACE_TYPE_ABSOLUTE_ARRAY)
        return;
    struct nettrace_field *element = add_members(describing, cursor, depth, 1, field);
    if (element != NULL)
        read_type(describing, cursor, depth + 1, element);
    if (type == NETTRACE_TYPE_FIXED_ARRAY)
        field->element_count = cursor_u16(cursor);
}

/* False if it cannot be read. */
static bool read_field(const struct describing *describing, struct cursor part, unsigned depth,
                       struct nettrace_field *field) {
    static const struct nettrace_field unit = {"", .type = NETTRACE_TYPE_UTF8_UNIT};
    const char *name = read_name(describing->owner, &part);
    read_type(describing, &part, depth, field);
    if (describing->has_counted_text && field->type == NETTRACE_TYPE_UTF8_UNIT)
        *field = (struct nettrace_field){.type = NETTRACE_TYPE_ARRAY, .member_count = 1, .members = &unit};
    field->name = name;
    return !part.failed;
}

static void read_fields(const struct describing *describing, struct cursor *cursor, unsigned depth,
                        struct nettrace_field *parent) {
    uint32_t count = cursor_u16(cursor);
    if (count > cursor_left(cursor) / SMALLEST_FIELD_SIZE)
        cursor_fail(cursor);
    struct nettrace_field *members =
        count > 0 && !cursor->failed ? add_members(describing, cursor, depth, count, parent) : NULL;
    for (uint32_t i = 0; members != NULL && i < count && !cursor->failed; i++)
        if (!read_field(describing, cursor_sized_part(cursor), depth + 1, &members[i]))
            cursor_fail(cursor);
}

/* An option that we do not know has no size, so it hides the rest. */
static void read_options(struct cursor options, struct nettrace_metadata *kind) {
    while (cursor_left(&options) > 0) {
        switch (cursor_u8(&options)) {
        case OPTION_OPCODE:
            kind->opcode = cursor_u8(&options);
            break;
        case OPTION_KEYWORDS:
            kind->keywords = cursor_u64(&options);
            break;
        case OPTION_LEVEL:
            kind->level = cursor_u8(&options);
            break;
        case OPTION_VERSION:
            kind->version = cursor_u8(&options);
            break;
        case OPTION_PROVIDER_GUID:
            cursor_skip(&options, GUID_SIZE);
            break;
        case OPTION_KEY_AND_VALUE:
            (void)cursor_string(&options);
            (void)cursor_string(&options);
            break;
        case OPTION_MESSAGE:
        case OPTION_DESCRIPTION:
            (void)cursor_string(&options);
            break;
        default:
            return;
        }
    }
}

/* Fields that cannot be read leave the event without any, as in the older formats. False if the row is cut short. */
static bool read_description(struct metadata_table *owner, struct cursor row, struct nettrace_metadata *kind) {
    kind->is_format_6 = true;
    kind->provider_name = read_name(owner, &row);
    kind->provider = metadata_provider_named(kind->provider_name);
    kind->id = (uint32_t)cursor_varint(&row);
    kind->name = read_name(owner, &row);

    struct describing describing = {owner, kind->provider == NETTRACE_PROVIDER_SYSTEM ||
                                               kind->provider == NETTRACE_PROVIDER_KERNEL};
    struct cursor fields = row;
    struct nettrace_field root = {0};
    read_fields(&describing, &fields, 0, &root);
    kind->fields = fields.failed ? NULL : root.members;
    kind->field_count = fields.failed ? 0 : root.member_count;

    for (uint32_t count = cursor_u16(&row); count > 0 && !row.failed; count--)
        (void)cursor_sized_part(&row);
    read_options(cursor_sized_part(&row), kind);
    if (kind->provider == NETTRACE_PROVIDER_RUNTIME && kind->version == 0)
        kind->version = NETTRACE_NEWEST_VERSION;
    return !row.failed;
}

static int add_row(struct kind_table *table, struct cursor row, struct error *err) {
    uint32_t id = (uint32_t)cursor_varint(&row);
    uint64_t content = XXH3_64bits(row.at, cursor_left(&row)) >> 1;
    const struct nettrace_metadata *known = find(&table->by_content, content);
    if (known == NULL) {
        struct nettrace_metadata *kind = metadata_table_allocate(table->owner, sizeof *kind);
        if (kind == NULL)
            return metadata_table_check(table->owner, err);
        if (!read_description(table->owner, row, kind))
            return error_set(err, -EPROTO, "the description of an event is cut short");
        kind->index = table->owner->count++;
        put(table, &table->by_content, content, kind);
        known = kind;
    }
    put(table, &table->by_id, id, known);
    return metadata_table_check(table->owner, err);
}

int kind_table_add_block(struct kind_table *table, struct cursor block, struct error *err) {
    (void)cursor_sized_part(&block); /* a header, for later versions */
    int result = block.failed ? error_set(err, -EPROTO, "a block of descriptions is cut short") : 0;
    while (result == 0 && cursor_left(&block) > 0)
        result = add_row(table, cursor_sized_part(&block), err);
    return result;
}

const struct nettrace_metadata *kind_table_find(const struct kind_table *table, uint32_t id) {
    return find(&table->by_id, id);
}

const struct nettrace_metadata *kind_table_vary(struct kind_table *table, const struct nettrace_metadata *wanted,
                                                struct error *err) {
    uint64_t facts[] = {wanted->index, wanted->version, wanted->level, wanted->opcode, wanted->keywords};
    uint64_t content = XXH3_64bits_withSeed(facts, sizeof facts, 1) >> 1;
    const struct nettrace_metadata *known = find(&table->by_content, content);
    if (known != NULL)
        return known;
    struct nettrace_metadata *kind = metadata_table_allocate(table->owner, sizeof *kind);
    if (kind != NULL) {
        *kind = *wanted;
        kind->index = table->owner->count++;
        put(table, &table->by_content, content, kind);
    }
    return metadata_table_check(table->owner, err) == 0 ? kind : NULL;
}

void kind_table_forget_ids(struct kind_table *table) {
    map_free(&table->by_id);
}

size_t kind_table_bytes(const struct kind_table *table) {
    return map_bytes(&table->by_id) + map_bytes(&table->by_content);
}

void kind_table_free(struct kind_table *table) {
    map_free(&table->by_id);
    map_free(&table->by_content);
}
