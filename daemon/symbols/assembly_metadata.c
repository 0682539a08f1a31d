#include "daemon/symbols/assembly_metadata.h"

#include "base/macros.h"
#include "base/text.h"

#include <string.h>

enum {
    METADATA_SIGNATURE = 0x424a5342,
    MAX_STREAMS = 16,
    MAX_NESTING = 16,
    MAX_STRING_BYTES = METADATA_MAX_STRING_BYTES
};

enum table {
    MODULE = 0x00,
    TYPE_REF = 0x01,
    TYPE_DEF = 0x02,
    FIELD = 0x04,
    METHOD_DEF = 0x06,
    MEMBER_REF = 0x0a,
    ATTRIBUTE = 0x0c,
    TYPE_SPEC = 0x1b,
    ASSEMBLY = 0x20,
    NESTED_CLASS = 0x29
};
enum { TAG_TYPE_DEF = 0, TAG_TYPE_REF = 1, TAG_TYPE_SPEC = 2, TAG_SCOPE_IS_TYPE = 3 };
enum {
    TYPE_SCOPE = 0,
    TYPE_FLAGS = 0,
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_BASE = 3,
    TYPE_FIRST_FIELD = 4,
    TYPE_FIRST_METHOD = 5,
    TYPE_SPEC_SIGNATURE = 0,
    FIELD_FLAGS = 0,
    FIELD_NAME = 1,
    FIELD_SIGNATURE = 2,
    METHOD_NAME = 3,
    MEMBER_OWNER = 0,
    ATTRIBUTE_OWNER = 0,
    ATTRIBUTE_CONSTRUCTOR = 1,
    ATTRIBUTE_VALUE = 2,
    ASSEMBLY_VERSION = 1,
    NESTED = 0,
    ENCLOSING = 1
};

/* What a column holds. */
enum column {
    END,
    U16,
    U32,
    STRING,
    GUID,
    BLOB,
    /* A row of one of several tables. */
    TYPE,
    SCOPE,
    MEMBER_PARENT,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    ATTRIBUTE_TYPE,
    HAS_MARSHAL,
    HAS_SECURITY,
    HAS_SEMANTICS,
    METHOD,
    FORWARDED,
    IMPLEMENTATION,
    ROW, /* plus the number of a table */
};

/* The low bits say which of the tables is meant. */
static const struct {
    unsigned tag_bits;
    size_t count;
    uint8_t tables[22];
} CHOICES[ROW] = {
    [TYPE] = {2, 3, {0x02, 0x01, 0x1b}},
    [SCOPE] = {2, 4, {0x00, 0x1a, 0x23, 0x01}},
    [MEMBER_PARENT] = {3, 5, {0x02, 0x01, 0x1a, 0x06, 0x1b}},
    [HAS_CONSTANT] = {2, 3, {0x04, 0x08, 0x17}},
    [HAS_ATTRIBUTE] = {5, 22, {0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0a, 0x00, 0x0e, 0x17, 0x14,
                               0x11, 0x1a, 0x1b, 0x20, 0x23, 0x26, 0x27, 0x28, 0x2a, 0x2c, 0x2b}},
    [ATTRIBUTE_TYPE] = {3, 2, {0x06, 0x0a}},
    [HAS_MARSHAL] = {1, 2, {0x04, 0x08}},
    [HAS_SECURITY] = {2, 3, {0x02, 0x06, 0x20}},
    [HAS_SEMANTICS] = {1, 2, {0x14, 0x17}},
    [METHOD] = {1, 2, {0x06, 0x0a}},
    [FORWARDED] = {1, 2, {0x04, 0x06}},
    [IMPLEMENTATION] = {2, 3, {0x26, 0x23, 0x27}},
};

/* The tables lie end to end, so finding the last that we need takes the layout of all before it. */
static const uint8_t COLUMNS[NESTED_CLASS + 1][10] = {
    {U16, STRING, GUID, GUID, GUID},                       /* 00 Module */
    {SCOPE, STRING, STRING},                               /* 01 TypeRef */
    {U32, STRING, STRING, TYPE, ROW + 0x04, ROW + 0x06},   /* 02 TypeDef */
    {ROW + 0x04},                                          /* 03 FieldPtr */
    {U16, STRING, BLOB},                                   /* 04 Field */
    {ROW + 0x06},                                          /* 05 MethodPtr */
    {U32, U16, U16, STRING, BLOB, ROW + 0x08},             /* 06 MethodDef */
    {ROW + 0x08},                                          /* 07 ParamPtr */
    {U16, U16, STRING},                                    /* 08 Param */
    {ROW + 0x02, TYPE},                                    /* 09 InterfaceImpl */
    {MEMBER_PARENT, STRING, BLOB},                         /* 0a MemberRef */
    {U16, HAS_CONSTANT, BLOB},                             /* 0b Constant */
    {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},                 /* 0c CustomAttribute */
    {HAS_MARSHAL, BLOB},                                   /* 0d FieldMarshal */
    {U16, HAS_SECURITY, BLOB},                             /* 0e DeclSecurity */
    {U16, U32, ROW + 0x02},                                /* 0f ClassLayout */
    {U32, ROW + 0x04},                                     /* 10 FieldLayout */
    {BLOB},                                                /* 11 StandAloneSig */
    {ROW + 0x02, ROW + 0x14},                              /* 12 EventMap */
    {ROW + 0x14},                                          /* 13 EventPtr */
    {U16, STRING, TYPE},                                   /* 14 Event */
    {ROW + 0x02, ROW + 0x17},                              /* 15 PropertyMap */
    {ROW + 0x17},                                          /* 16 PropertyPtr */
    {U16, STRING, BLOB},                                   /* 17 Property */
    {U16, ROW + 0x06, HAS_SEMANTICS},                      /* 18 MethodSemantics */
    {ROW + 0x02, METHOD, METHOD},                          /* 19 MethodImpl */
    {STRING},                                              /* 1a ModuleRef */
    {BLOB},                                                /* 1b TypeSpec */
    {U16, FORWARDED, STRING, ROW + 0x1a},                  /* 1c ImplMap */
    {U32, ROW + 0x04},                                     /* 1d FieldRVA */
    {U32, U32},                                            /* 1e EncLog */
    {U32},                                                 /* 1f EncMap */
    {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},  /* 20 Assembly */
    {U32},                                                 /* 21 AssemblyProcessor */
    {U32, U32, U32},                                       /* 22 AssemblyOS */
    {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB}, /* 23 AssemblyRef */
    {U32, ROW + 0x23},                                     /* 24 AssemblyRefProcessor */
    {U32, U32, U32, ROW + 0x23},                           /* 25 AssemblyRefOS */
    {U32, STRING, BLOB},                                   /* 26 File */
    {U32, U32, STRING, STRING, IMPLEMENTATION},            /* 27 ExportedType */
    {U32, U32, STRING, IMPLEMENTATION},                    /* 28 ManifestResource */
    {ROW + 0x02, ROW + 0x02},                              /* 29 NestedClass */
};

uint32_t metadata_take_number(struct cursor *cursor) {
    uint32_t first = cursor_u8(cursor);
    size_t more = first < 0x80 ? 0 : first < 0xc0 ? 1 : 3;
    uint32_t number = more == 0 ? first : first & 0x3f;
    for (size_t i = 0; i < more; i++)
        number = number << 8 | cursor_u8(cursor);
    cursor->failed |= first >= 0xe0;
    return number;
}

static bool is_wide(const struct assembly_metadata *metadata, unsigned column) {
    if (column >= ROW)
        return metadata->row_counts[column - ROW] > UINT16_MAX;
    if (column >= STRING && column <= BLOB)
        return (metadata->wide_heaps >> (column - STRING) & 1) != 0;
    for (size_t i = 0; i < CHOICES[column].count; i++)
        if (metadata->row_counts[CHOICES[column].tables[i]] >> (16 - CHOICES[column].tag_bits) != 0)
            return true;
    return column == U32;
}

/* The size of a table's first `count` columns. */
static uint32_t columns_bytes(const struct assembly_metadata *metadata, size_t table, size_t count) {
    uint32_t bytes = 0;
    for (size_t i = 0; i < count && COLUMNS[table][i] != END; i++)
        bytes += is_wide(metadata, COLUMNS[table][i]) ? 4 : 2;
    return bytes;
}

/* Empty if there is none. */
static struct pe_range find_stream(struct pe_file *file, const char *wanted) {
    uint64_t root = file->metadata.rva;
    uint64_t at = root + 16 + pe_file_number(file, root + 12, 4); /* past the version text */
    uint32_t count = pe_file_number(file, at + 2, 2);
    at += 4;
    for (uint32_t i = 0; i < MIN(count, MAX_STREAMS); i++) {
        struct {
            struct pe_range range;
            char name[32];
        } stream;
        pe_file_read(file, at, &stream, sizeof stream);
        if (strncmp(stream.name, wanted, sizeof stream.name) == 0)
            return (struct pe_range){(uint32_t)(root + stream.range.rva), stream.range.size};
        at += sizeof stream.range + (strnlen(stream.name, sizeof stream.name) / 4 + 1) * 4;
    }
    return (struct pe_range){0};
}

bool assembly_metadata_open(struct assembly_metadata *metadata, struct pe_file *file) {
    if (pe_file_number(file, file->metadata.rva, 4) != METADATA_SIGNATURE)
        return false;
    *metadata = (struct assembly_metadata){.file = file, .strings = find_stream(file, "#Strings")};
    uint64_t at = find_stream(file, "#~").rva;
    file->failed |= metadata->strings.rva == 0 || at == 0;
    metadata->blobs = find_stream(file, "#Blob");
    metadata->wide_heaps = (uint8_t)pe_file_number(file, at + 6, 1);
    uint64_t present = 0;
    pe_file_read(file, at + 8, &present, sizeof present);
    at += 24;
    for (size_t table = 0; table < METADATA_TABLES; table++) {
        if ((present >> table & 1) != 0) {
            metadata->row_counts[table] = pe_file_number(file, at, 4);
            at += 4;
        }
    }
    for (size_t table = 0; table < ARRAY_LENGTH(COLUMNS); table++) {
        metadata->table_rvas[table] = at;
        metadata->row_bytes[table] = columns_bytes(metadata, table, ARRAY_LENGTH(COLUMNS[table]));
        at += (uint64_t)metadata->row_bytes[table] * metadata->row_counts[table];
    }
    return !file->failed;
}

static uint32_t cell(const struct assembly_metadata *metadata, enum table table, uint32_t row, size_t column) {
    metadata->file->failed |= row == 0 || row > metadata->row_counts[table];
    uint64_t rva = metadata->table_rvas[table] + (uint64_t)(row - 1) * metadata->row_bytes[table] +
                   columns_bytes(metadata, table, column);
    return pe_file_number(metadata->file, rva, is_wide(metadata, COLUMNS[table][column]) ? 4 : 2);
}

bool assembly_metadata_build_id(const struct assembly_metadata *metadata, uint8_t id[METADATA_BUILD_ID_BYTES]) {
    uint64_t number = cell(metadata, MODULE, 1, 2);
    pe_file_read(metadata->file, find_stream(metadata->file, "#GUID").rva + (number - 1) * METADATA_BUILD_ID_BYTES, id,
                 METADATA_BUILD_ID_BYTES);
    return !metadata->file->failed;
}

struct heap_string {
    char text[MAX_STRING_BYTES + 1];
};

static struct heap_string string_cell(const struct assembly_metadata *metadata, enum table table, uint32_t row,
                                      size_t column) {
    struct heap_string string = {0};
    uint32_t offset = cell(metadata, table, row, column);
    if (offset < metadata->strings.size)
        pe_file_read(metadata->file, (uint64_t)metadata->strings.rva + offset, string.text,
                     MIN(metadata->strings.size - offset, MAX_STRING_BYTES));
    return string;
}

/* The blob, with its size before it; then what follows it in the heap, or zeros. */
static void blob_cell(const struct assembly_metadata *metadata, enum table table, uint32_t row, size_t column,
                      void *bytes) {
    uint32_t offset = cell(metadata, table, row, column);
    memset(bytes, 0, MAX_STRING_BYTES);
    if (offset < metadata->blobs.size)
        pe_file_read(metadata->file, (uint64_t)metadata->blobs.rva + offset, bytes,
                     MIN(metadata->blobs.size - offset, MAX_STRING_BYTES));
}

/* In a table that is sorted by `column`; 0 if there is none. */
static uint32_t last_row_up_to(const struct assembly_metadata *metadata, enum table table, size_t column,
                               uint32_t value) {
    uint32_t low = 0;
    for (uint32_t high = metadata->row_counts[table]; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (cell(metadata, table, middle + 1, column) <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t enclosing_type(const struct assembly_metadata *metadata, enum table table, uint32_t type) {
    if (table == TYPE_REF) {
        uint32_t scope = cell(metadata, TYPE_REF, type, TYPE_SCOPE);
        return (scope & 3) == TAG_SCOPE_IS_TYPE ? scope >> 2 : 0;
    }
    uint32_t row = last_row_up_to(metadata, NESTED_CLASS, NESTED, type);
    bool is_nested = row != 0 && cell(metadata, NESTED_CLASS, row, NESTED) == type;
    return is_nested ? cell(metadata, NESTED_CLASS, row, ENCLOSING) : 0;
}

static void spell_type(const struct assembly_metadata *metadata, enum table table, uint32_t row, struct buffer *text) {
    uint32_t types[MAX_NESTING] = {row};
    size_t count = 1;
    while (count < MAX_NESTING && (types[count] = enclosing_type(metadata, table, types[count - 1])) != 0)
        count++;
    struct heap_string space = string_cell(metadata, table, types[count - 1], TYPE_NAMESPACE);
    buffer_append_text(text, space.text);
    for (const char *separator = space.text[0] != '\0' ? "." : ""; count > 0; separator = "+")
        buffer_printf(text, "%s%s", separator, string_cell(metadata, table, types[--count], TYPE_NAME).text);
}

bool assembly_metadata_spell_type(const struct assembly_metadata *metadata, uint32_t token, struct buffer *text) {
    if ((token & 3) != TAG_TYPE_DEF && (token & 3) != TAG_TYPE_REF)
        return false;
    spell_type(metadata, (token & 3) == TAG_TYPE_DEF ? TYPE_DEF : TYPE_REF, token >> 2, text);
    return !metadata->file->failed;
}

bool assembly_metadata_name(const struct assembly_metadata *metadata, uint32_t method_row, const char *type_arguments,
                            char name[CSHARP_NAME_MAX]) {
    struct buffer type = {0};
    spell_type(metadata, TYPE_DEF, last_row_up_to(metadata, TYPE_DEF, TYPE_FIRST_METHOD, method_row), &type);
    buffer_append_text(&type, type_arguments);
    csharp_method_name(buffer_text(&type), string_cell(metadata, METHOD_DEF, method_row, METHOD_NAME).text, name);
    text_clean(name);
    bool is_whole = !type.failed && !metadata->file->failed;
    buffer_free(&type);
    return is_whole;
}

/* `name` has room for two strings and a dot. */
static void spell_own_name(const struct assembly_metadata *metadata, enum table table, uint32_t row, char *name) {
    char *end = stpcpy(name, string_cell(metadata, table, row, TYPE_NAMESPACE).text);
    if (end > name)
        *end++ = '.';
    stpcpy(end, string_cell(metadata, table, row, TYPE_NAME).text);
}

/* Of an instance, the generic type; else the token itself. */
static uint32_t without_arguments(const struct assembly_metadata *metadata, uint32_t token) {
    if ((token & 3) != TAG_TYPE_SPEC)
        return token;
    uint8_t bytes[MAX_STRING_BYTES];
    blob_cell(metadata, TYPE_SPEC, token >> 2, TYPE_SPEC_SIGNATURE, bytes);
    struct cursor signature = cursor_over(bytes, sizeof bytes);
    (void)metadata_take_number(&signature); /* the blob's size */
    cursor_skip(&signature, 2);             /* the marks of an instance and of a class */
    return metadata_take_number(&signature);
}

bool assembly_metadata_type(const struct assembly_metadata *metadata, uint32_t row, struct metadata_type *type) {
    enum { INTERFACE = 0x20 };
    if (row > metadata->row_counts[TYPE_DEF])
        return false;
    spell_own_name(metadata, TYPE_DEF, row, type->name);
    uint32_t base = without_arguments(metadata, cell(metadata, TYPE_DEF, row, TYPE_BASE));
    type->base[0] = '\0';
    if (base >> 2 != 0)
        spell_own_name(metadata, (base & 3) == TAG_TYPE_DEF ? TYPE_DEF : TYPE_REF, base >> 2, type->base);
    type->token = row << 2 | TAG_TYPE_DEF;
    type->is_interface = (cell(metadata, TYPE_DEF, row, TYPE_FLAGS) & INTERFACE) != 0;
    type->first_field = cell(metadata, TYPE_DEF, row, TYPE_FIRST_FIELD);
    type->end_field = row < metadata->row_counts[TYPE_DEF] ? cell(metadata, TYPE_DEF, row + 1, TYPE_FIRST_FIELD)
                                                           : metadata->row_counts[FIELD] + 1;
    metadata->file->failed |= type->end_field < type->first_field;
    return !metadata->file->failed;
}

bool assembly_metadata_static_field(const struct assembly_metadata *metadata, uint32_t row,
                                    struct metadata_field *field) {
    enum { STATIC = 0x10, CONSTANT = 0x40, IN_IMAGE = 0x100 };
    if ((cell(metadata, FIELD, row, FIELD_FLAGS) & (STATIC | CONSTANT | IN_IMAGE)) != STATIC)
        return false;
    memcpy(field->name, string_cell(metadata, FIELD, row, FIELD_NAME).text, sizeof field->name);
    blob_cell(metadata, FIELD, row, FIELD_SIGNATURE, field->signature);
    return !metadata->file->failed;
}

static bool is_attribute(const struct assembly_metadata *metadata, uint32_t row, const char *name) {
    enum { TAG_MEMBER_REF = 3, TAG_OWNER_IS_TYPE_REF = 1 };
    uint32_t constructor = cell(metadata, ATTRIBUTE, row, ATTRIBUTE_CONSTRUCTOR);
    uint32_t owner =
        (constructor & 7) == TAG_MEMBER_REF ? cell(metadata, MEMBER_REF, constructor >> 3, MEMBER_OWNER) : 0;
    return (owner & 7) == TAG_OWNER_IS_TYPE_REF &&
           strcmp(string_cell(metadata, TYPE_REF, owner >> 3, TYPE_NAME).text, name) == 0;
}

/* The value of an attribute whose constructor takes one string. */
static void read_attribute_text(const struct assembly_metadata *metadata, uint32_t row, char *text, size_t size) {
    char bytes[MAX_STRING_BYTES + 1] = "";
    blob_cell(metadata, ATTRIBUTE, row, ATTRIBUTE_VALUE, bytes);
    struct cursor value = cursor_over(bytes, MAX_STRING_BYTES);
    (void)metadata_take_number(&value);    /* the blob's size */
    cursor_skip(&value, sizeof(uint16_t)); /* the prolog */
    size_t length = metadata_take_number(&value);
    char *start = bytes + MAX_STRING_BYTES - cursor_left(&value);
    start[MIN(length, cursor_left(&value))] = '\0';
    text_copy(text, size, value.failed ? "" : start);
}

bool assembly_metadata_version(const struct assembly_metadata *metadata, struct metadata_version *version) {
    enum { THE_ASSEMBLY = 1 << 5 | 14, MAX_ATTRIBUTES = 256 }; /* as an attribute's owner, by which they are sorted */
    *version = (struct metadata_version){0};
    for (size_t i = 0; i < ARRAY_LENGTH(version->parts); i++)
        version->parts[i] = (uint16_t)cell(metadata, ASSEMBLY, 1, ASSEMBLY_VERSION + i);
    uint32_t row = last_row_up_to(metadata, ATTRIBUTE, ATTRIBUTE_OWNER, THE_ASSEMBLY);
    for (size_t seen = 0; row > 0 && seen < MAX_ATTRIBUTES; row--, seen++) {
        if (cell(metadata, ATTRIBUTE, row, ATTRIBUTE_OWNER) != THE_ASSEMBLY)
            break;
        if (is_attribute(metadata, row, "AssemblyInformationalVersionAttribute"))
            read_attribute_text(metadata, row, version->informal, sizeof version->informal);
    }
    return !metadata->file->failed;
}
