#include "daemon/symbols/pdb_tables.h"

#include "base/macros.h"
#include "daemon/symbols/assembly_metadata.h"

enum { SIGNATURE = 0x424a5342, MAX_STREAMS = 16, FIRST_TABLE = 0x30, PARENT_TAG_BITS = 5 };

/* What a column holds. ROW is followed by the number of a table. */
enum column { END, U16, U32, STRING, GUID, BLOB, PARENT, ROW };

static const uint8_t COLUMNS[PDB_TABLE_COUNT][PDB_MAX_COLUMNS] = {
    {BLOB, GUID, BLOB, GUID},                                   /* 30 Document */
    {ROW + 0x30, BLOB},                                         /* 31 MethodDebugInformation */
    {ROW + 0x06, ROW + 0x35, ROW + 0x33, ROW + 0x34, U32, U32}, /* 32 LocalScope */
    {U16, U16, STRING},                                         /* 33 LocalVariable */
    {STRING, BLOB},                                             /* 34 LocalConstant */
    {ROW + 0x35, BLOB},                                         /* 35 ImportScope */
    {ROW + 0x06, ROW + 0x06},                                   /* 36 StateMachineMethod */
    {PARENT, GUID, BLOB},                                       /* 37 CustomDebugInformation */
};

/* The tables whose rows can have custom information. */
static const uint8_t PARENTS[] = {0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0a, 0x00, 0x0e, 0x17, 0x14, 0x11, 0x1a, 0x1b,
                                  0x20, 0x23, 0x26, 0x27, 0x28, 0x2a, 0x2c, 0x2b, 0x30, 0x32, 0x33, 0x34, 0x35};

struct sizes {
    uint8_t wide_heaps;
    uint32_t row_counts[METADATA_TABLES]; /* of the assembly's tables too */
};

static struct cursor part_of(struct cursor whole, size_t offset, size_t size) {
    cursor_skip(&whole, offset);
    return cursor_part(&whole, whole.failed ? 0 : size);
}

static struct cursor find_stream(struct cursor file, const char *wanted) {
    struct cursor header = file;
    bool is_metadata = cursor_u32(&header) == SIGNATURE;
    cursor_skip(&header, 8);
    cursor_skip(&header, (size_t)cursor_u32(&header) + 2); /* the version text, and flags */
    uint32_t count = cursor_u16(&header);
    for (uint32_t i = 0; is_metadata && i < MIN(count, MAX_STREAMS); i++) {
        uint32_t offset = cursor_u32(&header);
        uint32_t size = cursor_u32(&header);
        const char *name = (const char *)header.at;
        cursor_skip(&header, (strnlen(name, cursor_left(&header)) / 4 + 1) * 4);
        if (!header.failed && strcmp(name, wanted) == 0)
            return part_of(file, offset, size);
    }
    return cursor_over(NULL, 0);
}

static void take_row_counts(struct cursor *cursor, uint64_t present, struct sizes *sizes) {
    for (size_t table = 0; table < METADATA_TABLES; table++)
        if ((present >> table & 1) != 0)
            sizes->row_counts[table] = cursor_u32(cursor);
}

static uint8_t column_bytes(const struct sizes *sizes, unsigned column) {
    bool is_wide = column == U32;
    if (column >= ROW)
        is_wide = sizes->row_counts[column - ROW] > UINT16_MAX;
    else if (column >= STRING && column <= BLOB)
        is_wide = (sizes->wide_heaps >> (column - STRING) & 1) != 0;
    for (size_t i = 0; column == PARENT && i < ARRAY_LENGTH(PARENTS); i++)
        is_wide |= sizes->row_counts[PARENTS[i]] >> (16 - PARENT_TAG_BITS) != 0;
    return column == END ? 0 : is_wide ? 4 : 2;
}

static bool locate_rows(struct pdb_tables *tables, struct cursor stream, struct sizes *sizes) {
    cursor_skip(&stream, 6);
    sizes->wide_heaps = cursor_u8(&stream);
    cursor_skip(&stream, 1);
    uint64_t present = cursor_u64(&stream);
    cursor_skip(&stream, sizeof(uint64_t)); /* which are sorted */
    take_row_counts(&stream, present, sizes);
    for (size_t table = 0; table < PDB_TABLE_COUNT; table++) {
        struct pdb_rows *rows = &tables->rows[table];
        for (size_t i = 0; i < PDB_MAX_COLUMNS; i++)
            rows->offsets[i + 1] = (uint8_t)(rows->offsets[i] + column_bytes(sizes, COLUMNS[table][i]));
        rows->count = sizes->row_counts[FIRST_TABLE + table];
        rows->bytes = cursor_take(&stream, (size_t)rows->count * rows->offsets[PDB_MAX_COLUMNS]);
    }
    return !stream.failed && present % (UINT64_C(1) << FIRST_TABLE) == 0;
}

bool pdb_tables_open(struct pdb_tables *tables, struct cursor file) {
    *tables = (struct pdb_tables){.blobs = find_stream(file, "#Blob"), .guids = find_stream(file, "#GUID")};
    struct sizes sizes = {0};
    struct cursor identity = find_stream(file, "#Pdb");
    cursor_copy(&identity, tables->guid, sizeof tables->guid);
    cursor_skip(&identity, 2 * sizeof(uint32_t)); /* a stamp, and the entry point */
    take_row_counts(&identity, cursor_u64(&identity), &sizes);
    return !identity.failed && cursor_left(&tables->blobs) > 0 && locate_rows(tables, find_stream(file, "#~"), &sizes);
}

uint32_t pdb_tables_cell(const struct pdb_tables *tables, enum pdb_table table, uint32_t row, enum pdb_column column) {
    const struct pdb_rows *rows = &tables->rows[table];
    uint32_t value = 0;
    if (row > 0 && row <= rows->count)
        memcpy(&value, rows->bytes + (size_t)(row - 1) * rows->offsets[PDB_MAX_COLUMNS] + rows->offsets[column],
               rows->offsets[column + 1] - rows->offsets[column]);
    return value;
}

struct cursor pdb_tables_blob(const struct pdb_tables *tables, uint32_t index) {
    struct cursor heap = tables->blobs;
    cursor_skip(&heap, index);
    uint32_t size = metadata_take_number(&heap);
    return part_of(heap, 0, index != 0 ? size : 0);
}

bool pdb_tables_guid_is(const struct pdb_tables *tables, uint32_t index, const uint8_t guid[PDB_GUID_BYTES]) {
    struct cursor found = part_of(tables->guids, (size_t)(index - 1) * PDB_GUID_BYTES, PDB_GUID_BYTES);
    return cursor_left(&found) > 0 && memcmp(found.at, guid, PDB_GUID_BYTES) == 0;
}
