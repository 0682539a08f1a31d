/* An assembly's version and its methods' names, from its ECMA-335 metadata. Rows are read as they are needed. */
#ifndef DOTPROF_SYMBOLS_ASSEMBLY_METADATA_H
#define DOTPROF_SYMBOLS_ASSEMBLY_METADATA_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "daemon/symbols/csharp_name.h"
#include "daemon/symbols/pe_file.h"

enum { METADATA_TABLES = 64 };

struct assembly_metadata {
    struct pe_file *file; /* borrowed */
    struct pe_range strings;
    uint8_t wide_heaps;
    uint32_t row_counts[METADATA_TABLES];
    uint32_t row_bytes[METADATA_TABLES];
    uint64_t table_rvas[METADATA_TABLES];
};

/* A compressed number, as blobs and signatures have them. */
uint32_t metadata_take_number(struct cursor *cursor);

bool assembly_metadata_open(struct assembly_metadata *metadata, struct pe_file *file);

/* Writes the frame name of a row of the MethodDef table, counted from 1. `type_arguments` are those of its type, as the
 * runtime spells them: "[System.Int32]", or "". */
bool assembly_metadata_name(const struct assembly_metadata *metadata, uint32_t method_row, const char *type_arguments,
                            char name[CSHARP_NAME_MAX]);

/* Appends a TypeDef or a TypeRef as the runtime spells it: Namespace.Outer+Inner. `token` is coded as in a signature.
 */
bool assembly_metadata_spell_type(const struct assembly_metadata *metadata, uint32_t token, struct buffer *text);

struct metadata_version {
    uint16_t parts[4];
    char informal[128]; /* its AssemblyInformationalVersion, clean; or "" */
};

bool assembly_metadata_version(const struct assembly_metadata *metadata, struct metadata_version *version);

#endif
