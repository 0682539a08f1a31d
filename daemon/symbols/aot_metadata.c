/* A record is a row of numbers. A field that can refer to records of several kinds holds a handle, with the kind in
 * its low bits; any other holds just an offset. In the tables outside the metadata, the kind is in the high bits. */
#include "daemon/symbols/aot_metadata.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "daemon/symbols/native_format.h"

#include <stdlib.h>

enum record_kind {
    NAMESPACE_DEFINITION = 0x2f,
    NAMESPACE_REFERENCE = 0x30,
    ASSEMBLY_DEFINITION = 0x38,
    ASSEMBLY_REFERENCE = 0x39,
    TYPE_DEFINITION = 0x3a,
    TYPE_INSTANCE = 0x3c,
    TYPE_REFERENCE = 0x3d,
    TYPE_SPECIFICATION = 0x3e,
};

enum { MAX_DEPTH = 32, MAX_TEXT_BYTES = 512, MAX_ARITY = 64 };

struct handle {
    uint32_t kind;
    uint32_t offset;
};

struct speller {
    const struct aot_metadata *metadata;
    struct buffer type; /* as the runtime spells it */
    size_t arity;
    char *assembly;
    bool failed;
};

static struct cursor record_at(const struct aot_metadata *metadata, uint32_t offset) {
    struct cursor record = metadata->bytes;
    cursor_skip(&record, offset);
    return record;
}

static void skip_fields(struct cursor *record, int count) {
    while (count-- > 0)
        (void)native_format_number(record);
}

static struct handle take_handle(const struct aot_metadata *metadata, struct cursor *record) {
    uint32_t number = native_format_number(record);
    return (struct handle){number & ((1U << metadata->kind_bits) - 1), number >> metadata->kind_bits};
}

uint32_t aot_metadata_method_name(const struct aot_metadata *metadata, uint32_t offset) {
    struct cursor record = record_at(metadata, offset);
    skip_fields(&record, 2); /* of flags */
    return native_format_number(&record);
}

/* Offset 0 stands for no text. */
static void read_text(struct speller *speller, uint32_t offset, char text[MAX_TEXT_BYTES]) {
    struct cursor record = record_at(speller->metadata, offset);
    uint32_t size = offset != 0 ? native_format_number(&record) : 0;
    const uint8_t *bytes = cursor_take(&record, size);
    speller->failed |= record.failed;
    size = record.failed ? 0 : MIN(size, MAX_TEXT_BYTES - 1);
    if (size > 0)
        memcpy(text, bytes, size);
    text[size] = '\0';
    text_clean(text);
}

static void spell_part(struct speller *speller, const char *separator, uint32_t name) {
    char text[MAX_TEXT_BYTES];
    read_text(speller, name, text);
    if (speller->type.size > 0 && text[0] != '\0')
        buffer_append_text(&speller->type, separator);
    for (const char *at = text; *at != '\0'; at++) {
        buffer_append(&speller->type, "\\", strchr(",+&*[]\\", *at) != NULL);
        buffer_append(&speller->type, at, 1);
    }
    const char *tick = strrchr(text, '`');
    speller->arity += tick != NULL ? MIN(strtoul(tick + 1, NULL, 10), MAX_ARITY) : 0;
}

static void spell(struct speller *speller, struct handle handle, int depth);

static void spell_definition(struct speller *speller, struct cursor *record, int depth) {
    skip_fields(record, 2); /* its flags and its base */
    struct handle parent = {NAMESPACE_DEFINITION, native_format_number(record)};
    uint32_t name = native_format_number(record);
    skip_fields(record, 2); /* its layout */
    struct handle outer = {TYPE_DEFINITION, native_format_number(record)};
    spell(speller, outer.offset != 0 ? outer : parent, depth + 1);
    spell_part(speller, outer.offset != 0 ? "+" : ".", name);
}

static void note_assembly(struct speller *speller, struct cursor *record) {
    char text[MAX_TEXT_BYTES];
    skip_fields(record, 1); /* its flags */
    read_text(speller, native_format_number(record), text);
    text_copy(speller->assembly, NAME_MAX + 1, text);
}

static void spell(struct speller *speller, struct handle handle, int depth) {
    struct cursor record = record_at(speller->metadata, handle.offset);
    switch (depth < MAX_DEPTH && handle.offset != 0 ? handle.kind : 0) {
    case TYPE_SPECIFICATION:
    case TYPE_INSTANCE:
        spell(speller, take_handle(speller->metadata, &record), depth + 1);
        break;
    case TYPE_DEFINITION:
        spell_definition(speller, &record, depth);
        break;
    case TYPE_REFERENCE:
    case NAMESPACE_DEFINITION:
    case NAMESPACE_REFERENCE: {
        struct handle parent = take_handle(speller->metadata, &record);
        spell(speller, parent, depth + 1);
        spell_part(speller, parent.kind == TYPE_REFERENCE ? "+" : ".", native_format_number(&record));
        break;
    }
    case ASSEMBLY_DEFINITION:
    case ASSEMBLY_REFERENCE:
        note_assembly(speller, &record);
        break;
    default:
        speller->failed = true;
    }
    speller->failed |= record.failed;
}

bool aot_metadata_spell(const struct aot_metadata *metadata, struct aot_method_id id, struct aot_name *name) {
    if (id.type == 0)
        return false;
    struct speller speller = {metadata, .assembly = name->assembly};
    unsigned offset_bits = 32 - metadata->kind_bits;
    spell(&speller, (struct handle){id.type >> offset_bits, id.type & ((1U << offset_bits) - 1)}, 0);
    for (size_t i = 0; i < speller.arity; i++)
        buffer_printf(&speller.type, "%cSystem.__Canon%s", i == 0 ? '[' : ',', i + 1 == speller.arity ? "]" : "");
    char method[MAX_TEXT_BYTES];
    read_text(&speller, id.name, method);
    const char *type = buffer_text(&speller.type);
    bool is_named = !speller.failed && type[0] != '\0' && method[0] != '\0';
    if (is_named)
        csharp_method_name(type, method, name->method);
    buffer_free(&speller.type);
    return is_named;
}
