/* An assembly's version, types, fields and methods, from its ECMA-335 metadata. Rows are read as they are needed. */
#ifndef DOTPROF_SYMBOLS_ASSEMBLY_METADATA_H
#define DOTPROF_SYMBOLS_ASSEMBLY_METADATA_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "daemon/symbols/csharp_name.h"
#include "daemon/symbols/pe_file.h"

enum { METADATA_TABLES = 64, METADATA_MAX_STRING_BYTES = 512 };

struct assembly_metadata {
    struct pe_file *file; /* borrowed */
    struct pe_range strings, blobs;
    uint8_t wide_heaps;
    uint32_t row_counts[METADATA_TABLES];
    uint32_t row_bytes[METADATA_TABLES];
    uint64_t table_rvas[METADATA_TABLES];
};

/* A compressed number, as blobs and signatures have them. */
uint32_t metadata_take_number(struct cursor *cursor);

bool assembly_metadata_open(struct assembly_metadata *metadata, struct pe_file *file);

enum { METADATA_BUILD_ID_BYTES = 16 };

/* Its MVID, which differs with each build. */
bool assembly_metadata_build_id(const struct assembly_metadata *metadata, uint8_t id[METADATA_BUILD_ID_BYTES]);

/* Writes the frame name of a row of the MethodDef table, counted from 1. `type_arguments` are those of its type, as the
 * runtime spells them: "[System.Int32]", or "". */
bool assembly_metadata_name(const struct assembly_metadata *metadata, uint32_t method_row, const char *type_arguments,
                            char name[CSHARP_NAME_MAX]);

/* Appends a TypeDef or a TypeRef as the runtime spells it: Namespace.Outer+Inner. `token` is coded as in a signature.
 */
bool assembly_metadata_spell_type(const struct assembly_metadata *metadata, uint32_t token, struct buffer *text);

/* A row of the TypeDef table. The names are as a heap dump spells them: Namespace.Name, or a nested type's name alone.
 */
struct metadata_type {
    char name[2 * METADATA_MAX_STRING_BYTES + 2];
    char base[2 * METADATA_MAX_STRING_BYTES + 2]; /* without type arguments; "" if it has none */
    uint32_t token;                               /* coded as in a signature */
    bool is_interface;
    uint32_t first_field, end_field; /* rows */
};

/* Rows count from 1. False after the last, or for damage, which fails the file. */
bool assembly_metadata_type(const struct assembly_metadata *metadata, uint32_t row, struct metadata_type *type);

struct metadata_field {
    char name[METADATA_MAX_STRING_BYTES + 1];
    uint8_t signature[METADATA_MAX_STRING_BYTES]; /* a blob with its size before it, or as much of it as fits */
};

/* False unless that row of the Field table is a static field that can hold an object: no constant, no data of the
 * image. */
bool assembly_metadata_static_field(const struct assembly_metadata *metadata, uint32_t row,
                                    struct metadata_field *field);

struct metadata_version {
    uint16_t parts[4];
    char informal[128]; /* its AssemblyInformationalVersion, clean; or "" */
};

bool assembly_metadata_version(const struct assembly_metadata *metadata, struct metadata_version *version);

#endif
