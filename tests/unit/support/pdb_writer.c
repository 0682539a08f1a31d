#include "tests/unit/support/pdb_writer.h"

#include <string.h>

#define APPEND(buffer, type, ...) buffer_append(buffer, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

/* clang-format off */
static const uint8_t POINTS[] = {
    0,                            /* no locals */
    0, 0, 1, 2, 4,                /* IL step, lines, columns, line, column */
    2, 0, 9, 1 << 1, 0,
    6, 1, 2, 0x81, 0x8a, 0,       /* +197 */
    8, 0, 0,
    8, 0, 9, 0xbe, 0x7b, 0,       /* -195 */
    8, 0, 1, 1 << 1, 0,
    8, 0, 9, 1 << 1, 0,
};

/* CC110556-A091-4D38-9FEC-25AB9A351A6A and 0E8A571B-6926-466E-B4AD-8AB04611F5FE */
static const char GUIDS[] = "\x56\x05\x11\xcc\x91\xa0\x38\x4d\x9f\xec\x25\xab\x9a\x35\x1a\x6a"
                            "\x1b\x57\x8a\x0e\x26\x69\x6e\x46\xb4\xad\x8a\xb0\x46\x11\xf5\xfe";
/* clang-format on */

static uint16_t add_blob(struct buffer *heap, const void *bytes, size_t size) {
    uint16_t index = (uint16_t)heap->size;
    APPEND(heap, uint8_t, (uint8_t)(0x80 | size >> 8), (uint8_t)size);
    buffer_append(heap, bytes, size);
    return index;
}

static void write_tables(struct buffer *tables, struct buffer *heap, const char *source_link, const char *source) {
    APPEND(heap, uint8_t, 0);
    uint8_t folder = (uint8_t)add_blob(heap, "src", 3);
    uint8_t file = (uint8_t)add_blob(heap, "A b.cs", 6);
    uint16_t name = add_blob(heap, (uint8_t[]){'/', 0, folder, file}, 4);
    uint16_t hash = add_blob(heap, "\x0a\x0b", 2);
    uint16_t points = add_blob(heap, POINTS, sizeof POINTS);
    uint16_t link = add_blob(heap, source_link, strlen(source_link));
    struct buffer record = {0};
    APPEND(&record, uint32_t, 0);
    buffer_append_text(&record, source);
    uint16_t text = add_blob(heap, record.bytes, record.size);
    buffer_free(&record);
    APPEND(tables, uint64_t, 0, UINT64_C(0x83) << 0x30, 0);
    APPEND(tables, uint32_t, 1, 1, 2);
    APPEND(tables, uint16_t, name, 0, hash, 0, 1, points, 1 << 5 | 7, 1, link, 1 << 5 | 22, 2, text);
}

struct buffer test_pdb(const char *source_link, const char *embedded_source) {
    static const char names[][8] = {"#Pdb", "#GUID", "#Blob", "#~"};
    struct buffer streams[4] = {0}, file = {0};
    buffer_append_text(&streams[0], TEST_PDB_GUID);
    APPEND(&streams[0], uint64_t, 0, 0);
    buffer_append(&streams[1], GUIDS, sizeof GUIDS - 1);
    write_tables(&streams[3], &streams[2], source_link, embedded_source);
    APPEND(&file, uint32_t, 0x424a5342, 0, 0, 0, 4 << 16);
    size_t offset = file.size + 16 + 16 + 16 + 12;
    for (size_t i = 0; i < 4; offset += streams[i++].size) {
        APPEND(&file, uint32_t, (uint32_t)offset, (uint32_t)streams[i].size);
        buffer_append(&file, names[i], i < 3 ? 8 : 4);
    }
    for (size_t i = 0; i < 4; i++) {
        buffer_append(&file, streams[i].bytes, streams[i].size);
        buffer_free(&streams[i]);
    }
    return file;
}
