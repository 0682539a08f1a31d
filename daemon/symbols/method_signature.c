#include "daemon/symbols/method_signature.h"

#include "base/macros.h"

enum method_flag {
    METHOD_HAS_ARGUMENTS = 0x04,
    METHOD_IS_CONSTRAINED = 0x20,
    METHOD_HAS_OWNER = 0x40,
    METHOD_HAS_MODULE = 0x80,
    METHOD_IS_ASYNC_VARIANT = 0x100,
    METHOD_PLAIN_FLAGS = METHOD_HAS_OWNER | METHOD_HAS_ARGUMENTS | METHOD_IS_ASYNC_VARIANT,
};

enum element {
    ELEMENT_POINTER = 0x0f,
    ELEMENT_BY_REFERENCE = 0x10,
    ELEMENT_VALUE_TYPE = 0x11,
    ELEMENT_CLASS = 0x12,
    ELEMENT_TYPE_PARAMETER = 0x13,
    ELEMENT_INSTANCE = 0x15,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_METHOD_PARAMETER = 0x1e,
    ELEMENT_REQUIRED_MODIFIER = 0x1f,
    ELEMENT_IN_OTHER_MODULE = 0x3f,
};

enum { MAX_DEPTH = 24, MAX_TEXT_BYTES = 8192 };

static const char *const SIMPLE_TYPES[] = {
    [0x01] = "Void",   [0x02] = "Boolean", [0x03] = "Char",   [0x04] = "SByte",   [0x05] = "Byte",
    [0x06] = "Int16",  [0x07] = "UInt16",  [0x08] = "Int32",  [0x09] = "UInt32",  [0x0a] = "Int64",
    [0x0b] = "UInt64", [0x0c] = "Single",  [0x0d] = "Double", [0x0e] = "String",  [0x16] = "TypedReference",
    [0x18] = "IntPtr", [0x19] = "UIntPtr", [0x1c] = "Object", [0x3e] = "__Canon",
};

struct reader {
    struct cursor cursor;
    const struct assembly_metadata *metadata; /* NULL while nothing is spelled */
    struct buffer text;
    bool is_foreign; /* a part cannot be spelled from this assembly's metadata */
};

static void spell(struct reader *reader, const char *text) {
    if (reader->metadata != NULL)
        buffer_append_text(&reader->text, text);
    reader->cursor.failed |= reader->text.size > MAX_TEXT_BYTES;
}

static void read_type(struct reader *reader, unsigned depth);

static void read_arguments(struct reader *reader, unsigned depth) {
    uint32_t count = metadata_take_number(&reader->cursor);
    for (uint32_t i = 0; i < count && !reader->cursor.failed; i++) {
        spell(reader, i == 0 ? "[" : ",");
        read_type(reader, depth + 1);
    }
    spell(reader, "]");
}

static void read_type(struct reader *reader, unsigned depth) {
    uint8_t element = cursor_u8(&reader->cursor);
    if (element < ARRAY_LENGTH(SIMPLE_TYPES) && SIMPLE_TYPES[element] != NULL) {
        spell(reader, "System.");
        spell(reader, SIMPLE_TYPES[element]);
        return;
    }
    switch (depth < MAX_DEPTH ? element : 0) {
    case ELEMENT_VALUE_TYPE:
    case ELEMENT_CLASS: {
        uint32_t token = metadata_take_number(&reader->cursor);
        if (reader->metadata != NULL && !reader->is_foreign)
            reader->is_foreign = !assembly_metadata_spell_type(reader->metadata, token, &reader->text);
        break;
    }
    case ELEMENT_INSTANCE:
        read_type(reader, depth + 1);
        read_arguments(reader, depth);
        break;
    case ELEMENT_VECTOR:
    case ELEMENT_POINTER:
    case ELEMENT_BY_REFERENCE:
        read_type(reader, depth + 1);
        spell(reader, element == ELEMENT_VECTOR ? "[]" : element == ELEMENT_POINTER ? "*" : "&");
        break;
    case ELEMENT_TYPE_PARAMETER:
    case ELEMENT_METHOD_PARAMETER:
    case ELEMENT_IN_OTHER_MODULE:
        reader->is_foreign = true;
        metadata_take_number(&reader->cursor);
        if (element == ELEMENT_IN_OTHER_MODULE)
            read_type(reader, depth + 1);
        break;
    default:
        reader->cursor.failed = true;
    }
}

void method_signature_skip(struct cursor *cursor) {
    struct reader reader = {.cursor = *cursor};
    uint32_t flags = metadata_take_number(&reader.cursor);
    if ((flags & METHOD_HAS_MODULE) != 0)
        metadata_take_number(&reader.cursor);
    if ((flags & METHOD_HAS_OWNER) != 0)
        read_type(&reader, 0);
    metadata_take_number(&reader.cursor);
    if ((flags & METHOD_HAS_ARGUMENTS) != 0)
        read_arguments(&reader, 0);
    if ((flags & METHOD_IS_CONSTRAINED) != 0)
        read_type(&reader, 0);
    *cursor = reader.cursor;
}

/* Moves to the owner's arguments, if it has any. False if this assembly does not define it. */
static bool take_own_type(struct cursor *cursor, bool *is_instance) {
    uint8_t element = cursor_u8(cursor);
    *is_instance = element == ELEMENT_INSTANCE;
    if (*is_instance)
        element = cursor_u8(cursor);
    return (element == ELEMENT_CLASS || element == ELEMENT_VALUE_TYPE) && (metadata_take_number(cursor) & 3) == 0;
}

/* Spells the owner's arguments alone: the method's row gives the rest. That row is in the owner's assembly. */
static uint32_t read_row(struct reader *reader) {
    uint32_t flags = metadata_take_number(&reader->cursor);
    bool is_instance = false;
    if ((flags & ~(uint32_t)METHOD_PLAIN_FLAGS) != 0 ||
        ((flags & METHOD_HAS_OWNER) != 0 && !take_own_type(&reader->cursor, &is_instance)))
        return 0;
    if (is_instance)
        read_arguments(reader, 0);
    uint32_t row = metadata_take_number(&reader->cursor);
    return reader->cursor.failed ? 0 : row;
}

bool method_signature_is_async_variant(struct cursor cursor) {
    return (metadata_take_number(&cursor) & METHOD_IS_ASYNC_VARIANT) != 0;
}

uint32_t method_signature_row(struct cursor cursor) {
    return read_row(&(struct reader){.cursor = cursor});
}

static void take_module(struct cursor *cursor, uint32_t *module) {
    if (cursor_left(cursor) > 0 && *cursor->at == ELEMENT_IN_OTHER_MODULE) {
        cursor_skip(cursor, 1);
        *module = metadata_take_number(cursor);
    }
}

/* The row is in the owner's assembly, whose number can stand before the signature, the owner or its definition. */
uint32_t method_signature_row_in(struct cursor cursor, uint32_t module) {
    uint32_t flags = metadata_take_number(&cursor);
    uint32_t found = (flags & METHOD_HAS_MODULE) != 0 ? metadata_take_number(&cursor) : 0;
    struct reader reader = {.cursor = cursor};
    if ((flags & METHOD_HAS_OWNER) != 0) {
        read_type(&reader, 0);
        take_module(&cursor, &found);
        cursor_skip(&cursor, cursor_left(&cursor) > 0 && *cursor.at == ELEMENT_INSTANCE);
        take_module(&cursor, &found);
        bool is_instance = false;
        found = take_own_type(&cursor, &is_instance) ? found : 0;
    }
    uint32_t row = metadata_take_number(&reader.cursor);
    bool is_plain = (flags & ~(uint32_t)(METHOD_HAS_MODULE | METHOD_PLAIN_FLAGS)) == 0;
    return is_plain && found == module && !reader.cursor.failed ? row : 0;
}

bool method_signature_name(struct cursor cursor, const struct assembly_metadata *metadata, char name[CSHARP_NAME_MAX]) {
    struct reader reader = {cursor, .metadata = metadata};
    uint32_t row = read_row(&reader);
    const char *arguments = buffer_text(&reader.text);
    bool is_named =
        row != 0 && !reader.is_foreign && !reader.text.failed && assembly_metadata_name(metadata, row, arguments, name);
    buffer_free(&reader.text);
    return is_named;
}

bool field_signature_spell(const struct metadata_field *field, const struct assembly_metadata *metadata,
                           struct buffer *text) {
    struct reader reader = {cursor_over(field->signature, sizeof field->signature), metadata, .text = *text};
    (void)metadata_take_number(&reader.cursor);                                              /* the blob's size */
    cursor_skip(&reader.cursor, 1);                                                          /* the mark of a field */
    if (cursor_left(&reader.cursor) > 0 && *reader.cursor.at == ELEMENT_REQUIRED_MODIFIER) { /* volatile */
        cursor_skip(&reader.cursor, 1);
        (void)metadata_take_number(&reader.cursor);
    }
    read_type(&reader, 0);
    *text = reader.text;
    return !reader.cursor.failed && !reader.is_foreign;
}
