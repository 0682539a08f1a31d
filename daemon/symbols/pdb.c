#include "daemon/symbols/pdb.h"

#include "base/macros.h"
#include "daemon/symbols/assembly_metadata.h"
#include "daemon/symbols/embedded_source.h"
#include "daemon/symbols/pdb_tables.h"
#include "daemon/symbols/sequence_points.h"
#include "daemon/symbols/source_link.h"

#include <jansson.h>
#include <stdlib.h>

#define TEXT_LIMIT_BYTES (8 * MIB)

enum { MAX_DOCUMENTS = 1 << 16, MAX_PATH_BYTES = 1024, MAX_HASH_BYTES = 64 };
enum { PARENT_TAG_BITS = 5, PARENT_MODULE = 7, PARENT_DOCUMENT = 22 };

/* Kinds of custom information. */
static const uint8_t SOURCE_LINK[] = {0x56, 0x05, 0x11, 0xcc, 0x91, 0xa0, 0x38, 0x4d,
                                      0x9f, 0xec, 0x25, 0xab, 0x9a, 0x35, 0x1a, 0x6a};
static const uint8_t EMBEDDED_SOURCE[] = {0x1b, 0x57, 0x8a, 0x0e, 0x26, 0x69, 0x6e, 0x46,
                                          0xb4, 0xad, 0x8a, 0xb0, 0x46, 0x11, 0xf5, 0xfe};

struct document {
    char *strings; /* those of `file`, end to end; NULL if its path is unusable */
    struct source_file file;
    struct embedded_source source;
};

struct pdb {
    uint8_t *bytes;
    struct pdb_tables tables;
    struct document *documents; /* by row - 1 */
    uint32_t document_count;
    size_t held_bytes;
};

/* The row that the information is about; 0 if it is of another kind. */
static uint32_t custom_parent(const struct pdb_tables *tables, uint32_t row, uint32_t tag, const uint8_t *kind) {
    uint32_t parent = pdb_tables_cell(tables, PDB_CUSTOM, row, PDB_CUSTOM_PARENT);
    bool fits = parent % (1U << PARENT_TAG_BITS) == tag &&
                pdb_tables_guid_is(tables, pdb_tables_cell(tables, PDB_CUSTOM, row, PDB_CUSTOM_KIND), kind);
    return fits ? parent >> PARENT_TAG_BITS : 0;
}

static struct cursor blob_cell(const struct pdb_tables *tables, enum pdb_table table, uint32_t row,
                               enum pdb_column column) {
    return pdb_tables_blob(tables, pdb_tables_cell(tables, table, row, column));
}

static json_t *read_link_rules(const struct pdb_tables *tables) {
    for (uint32_t row = 1; row <= tables->rows[PDB_CUSTOM].count; row++)
        if (custom_parent(tables, row, PARENT_MODULE, SOURCE_LINK) != 0)
            return source_link_parse(blob_cell(tables, PDB_CUSTOM, row, PDB_CUSTOM_VALUE));
    return NULL;
}

/* A name is a separator, and the parts that it joins. */
static bool read_path(const struct pdb_tables *tables, uint32_t row, char path[MAX_PATH_BYTES]) {
    struct cursor name = blob_cell(tables, PDB_DOCUMENTS, row, PDB_DOCUMENT_NAME);
    char separator = (char)cursor_u8(&name);
    size_t length = 0;
    if (cursor_left(&name) > MAX_PATH_BYTES)
        return false;
    while (cursor_left(&name) > 0) {
        struct cursor part = pdb_tables_blob(tables, metadata_take_number(&name));
        if (length + cursor_left(&part) + 1 >= MAX_PATH_BYTES)
            return false;
        memcpy(path + length, part.at, cursor_left(&part));
        length += cursor_left(&part);
        if (separator != '\0' && cursor_left(&name) > 0)
            path[length++] = separator;
    }
    path[length] = '\0';
    text_clean(path);
    return !name.failed && path[0] != '\0';
}

static int read_document(struct pdb *pdb, uint32_t row, json_t *link_rules) {
    char path[MAX_PATH_BYTES];
    if (!read_path(&pdb->tables, row, path))
        return 0;
    struct buffer strings = {0};
    buffer_append(&strings, path, strlen(path) + 1);
    source_link_append(link_rules, path, &strings);
    buffer_append(&strings, "", 1);
    size_t checksum_at = strings.size;
    struct cursor hash = blob_cell(&pdb->tables, PDB_DOCUMENTS, row, PDB_DOCUMENT_HASH);
    while (cursor_left(&hash) > 0 && cursor_left(&hash) <= MAX_HASH_BYTES)
        buffer_printf(&strings, "%02x", cursor_u8(&hash));
    buffer_append(&strings, "", 1);
    char *copy = strings.failed ? NULL : malloc(strings.size);
    if (copy != NULL) {
        memcpy(copy, strings.bytes, strings.size);
        pdb->documents[row - 1] = (struct document){copy, .file = {copy, copy + strlen(path) + 1, copy + checksum_at}};
        pdb->held_bytes += strings.size;
    }
    buffer_free(&strings);
    return copy != NULL ? 0 : -ENOMEM;
}

static int read_documents(struct pdb *pdb, size_t limit_bytes) {
    uint32_t count = pdb->tables.rows[PDB_DOCUMENTS].count;
    pdb->held_bytes += count * sizeof *pdb->documents;
    if (count > MAX_DOCUMENTS || pdb->held_bytes > limit_bytes)
        return -EFBIG;
    pdb->documents = calloc(MAX(count, 1), sizeof *pdb->documents);
    if (pdb->documents == NULL)
        return -ENOMEM;
    pdb->document_count = count;
    json_t *link_rules = read_link_rules(&pdb->tables);
    int code = 0;
    for (uint32_t row = 1; row <= count && code == 0; row++) {
        code = read_document(pdb, row, link_rules);
        code = pdb->held_bytes > limit_bytes ? -EFBIG : code;
    }
    json_decref(link_rules);
    return code;
}

static struct document *document_at(const struct pdb *pdb, uint32_t row) {
    return row > 0 && row <= pdb->document_count && pdb->documents[row - 1].strings != NULL ? &pdb->documents[row - 1]
                                                                                            : NULL;
}

static void read_sources(struct pdb *pdb, size_t limit_bytes) {
    const struct pdb_tables *tables = &pdb->tables;
    for (uint32_t row = 1; row <= tables->rows[PDB_CUSTOM].count; row++) {
        struct document *document = document_at(pdb, custom_parent(tables, row, PARENT_DOCUMENT, EMBEDDED_SOURCE));
        if (document != NULL && document->source.text == NULL)
            pdb->held_bytes += embedded_source_read(
                &document->source, blob_cell(tables, PDB_CUSTOM, row, PDB_CUSTOM_VALUE), limit_bytes - pdb->held_bytes);
    }
}

static int read_all(struct pdb *pdb, size_t size, const struct pdb_options *options) {
    if (!pdb_tables_open(&pdb->tables, cursor_over(pdb->bytes, size)))
        return -EPROTO;
    if (memcmp(pdb->tables.guid, options->guid, PDB_GUID_BYTES) != 0)
        return -ESTALE;
    int code = read_documents(pdb, options->limit_bytes);
    if (code == 0 && options->with_text)
        read_sources(pdb, MIN(options->limit_bytes, pdb->held_bytes + TEXT_LIMIT_BYTES));
    return code;
}

int pdb_open(uint8_t *bytes, size_t size, const struct pdb_options *options, struct pdb **opened) {
    struct pdb *pdb = calloc(1, sizeof *pdb);
    *opened = NULL;
    if (pdb == NULL) {
        free(bytes);
        return -ENOMEM;
    }
    *pdb = (struct pdb){.bytes = bytes, .held_bytes = sizeof *pdb + size};
    int code = read_all(pdb, size, options);
    if (code == 0)
        *opened = pdb;
    else
        pdb_free(pdb);
    return code;
}

void pdb_free(struct pdb *pdb) {
    if (pdb == NULL)
        return;
    for (uint32_t i = 0; i < pdb->document_count; i++) {
        free(pdb->documents[i].strings);
        embedded_source_free(&pdb->documents[i].source);
    }
    free(pdb->documents);
    free(pdb->bytes);
    free(pdb);
}

size_t pdb_bytes(const struct pdb *pdb) {
    return pdb->held_bytes;
}

struct source_lines pdb_lines(const struct pdb *pdb, uint32_t method_row, struct il_span span) {
    const struct pdb_tables *tables = &pdb->tables;
    struct line_range range =
        sequence_points_find(blob_cell(tables, PDB_METHODS, method_row, PDB_METHOD_POINTS),
                             pdb_tables_cell(tables, PDB_METHODS, method_row, PDB_METHOD_DOCUMENT), span);
    const struct document *document = document_at(pdb, range.document);
    if (document == NULL)
        return (struct source_lines){0};
    return (struct source_lines){&document->file, range.first, range.last,
                                 embedded_source_line(&document->source, range.first)};
}
