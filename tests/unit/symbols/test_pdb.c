#include "base/random.h"
#include "daemon/symbols/bundle.h"
#include "daemon/symbols/debug_info.h"
#include "daemon/symbols/embedded_source.h"
#include "daemon/symbols/precompiled_bounds.h"
#include "tests/unit/support/pdb_writer.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#define GUID ((const uint8_t *)TEST_PDB_GUID)
#define LINKS(address) "{\"documents\": {\"/*\": \"https://other/*\", \"/SRC/*\": \"" address "\"}}"
#define SOURCE "\xef\xbb\xbfone\r\n{\xe2\x80\xa8\tthree\x1b\rfour\nfive"

static int open_pdb(struct buffer file, size_t limit_bytes, struct pdb **pdb) {
    return pdb_open(file.bytes, file.size, &(struct pdb_options){GUID, limit_bytes, true}, pdb);
}

static int file_of(const void *bytes, size_t size) {
    int fd = memfd_create("test", 0);
    ck_assert_int_eq(write(fd, bytes, size), (ssize_t)size);
    return fd;
}

START_TEST(a_span_gives_the_lines_of_its_statements) {
    const struct {
        struct il_span span;
        uint32_t first, last;
    } cases[] = {{{0, 2}, 2, 2},           {{0, 8}, 3, 3},           {{4, 8}, 3, 3},   {{2, 9}, 3, 200},
                 {{16, 24}, 200, 200},     {{8, 32}, 5, 200},        {{24, 40}, 5, 5}, {{32, 40}, 6, 6},
                 {{99, UINT32_MAX}, 7, 7}, {{0, UINT32_MAX}, 3, 200}};
    struct pdb *pdb;
    ck_assert_int_eq(open_pdb(test_pdb("", SOURCE), MIB, &pdb), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct source_lines lines = pdb_lines(pdb, 1, cases[i].span);
        ck_assert_msg(lines.first == cases[i].first && lines.last == cases[i].last, "case %zu: %u-%u", i, lines.first,
                      lines.last);
        ck_assert_str_eq(lines.file->path, "/src/A b.cs");
        ck_assert_str_eq(lines.file->checksum, "0a0b");
    }
    ck_assert_str_eq(pdb_lines(pdb, 1, (struct il_span){2, 3}).text, " three?");
    ck_assert_str_eq(pdb_lines(pdb, 1, (struct il_span){24, 25}).text, "five");
    ck_assert_ptr_null(pdb_lines(pdb, 1, (struct il_span){8, 9}).text);
    ck_assert(pdb_lines(pdb, 0, IL_WHOLE_METHOD).file == NULL && pdb_lines(pdb, 2, IL_WHOLE_METHOD).file == NULL);
    pdb_free(pdb);
}
END_TEST

START_TEST(a_link_is_a_web_address_without_a_password) {
    const char *const cases[][2] = {
        {LINKS("https://host/1/*?raw"), "https://host/1/A%20b.cs?raw"},
        {"{\"documents\": {\"/src/A b.cs\": \"http://host/a\", \"/src/\": \"http://no\"}}", "http://host/a"},
        {LINKS("javascript:*"), ""},
        {LINKS("https://me:secret@host/*"), ""},
        {"{\"documents\": 1}", ""},
        {"{", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct pdb *pdb;
        ck_assert_int_eq(open_pdb(test_pdb(cases[i][0], ""), MIB, &pdb), 0);
        ck_assert_str_eq(pdb_lines(pdb, 1, IL_WHOLE_METHOD).file->link, cases[i][1]);
        pdb_free(pdb);
    }
}
END_TEST

START_TEST(a_pdb_that_is_cut_or_too_large_is_refused_and_damage_is_harmless) {
    struct pdb *pdb;
    ck_assert_int_eq(open_pdb(test_pdb("", ""), 64, &pdb), -EFBIG);
    struct random random = {1};
    for (size_t round = 0; round < 4000; round++) {
        struct buffer file = test_pdb(LINKS("https://host/*"), SOURCE);
        bool is_cut = round < file.size;
        file.size = MIN(file.size, round);
        for (size_t i = 0; !is_cut && file.size > 0 && i < 3; i++)
            file.bytes[random_below(&random, file.size)] = (uint8_t)random_next(&random);
        int code = open_pdb(file, 4 * KIB, &pdb);
        ck_assert(is_cut ? code == -EPROTO : (code == 0) == (pdb != NULL));
        struct source_lines lines = code == 0 ? pdb_lines(pdb, 1, IL_WHOLE_METHOD) : (struct source_lines){0};
        ck_assert(lines.file == NULL || (lines.first > 0 && lines.first <= lines.last && pdb_bytes(pdb) <= 4 * KIB));
        pdb_free(pdb);
    }
}
END_TEST

START_TEST(processes_share_a_pdb_within_a_limit_and_only_for_its_build) {
    struct buffer file = test_pdb("", SOURCE);
    int fd = file_of(file.bytes, file.size);
    struct debug_cache *cache = debug_cache_new();
    struct debug_files files = {file_part_whole(fd), file_part_whole(-1), GUID, .with_text = false};
    struct debug_info *first, *second, *other;
    ck_assert(debug_cache_get(cache, &files, &first) == 0 && debug_cache_get(cache, &files, &second) == 0);
    ck_assert_ptr_eq(first, second);
    ck_assert_ptr_null(pdb_lines(first->pdb, 1, IL_WHOLE_METHOD).text);
    files.guid = (const uint8_t *)"0123456789abcdeF";
    ck_assert_int_eq(debug_cache_get(cache, &files, &other), -ESTALE);
    files = (struct debug_files){files.pdb, files.assembly, GUID, .with_text = true};
    debug_cache_set_limit(cache, first->bytes + file.size / 2);
    ck_assert_int_eq(debug_cache_get(cache, &files, &other), -EFBIG);
    debug_info_release(first);
    debug_info_release(second);
    ck_assert_int_eq(debug_cache_get(cache, &files, &other), 0);
    debug_cache_release(cache);
    ck_assert_str_eq(pdb_lines(other->pdb, 1, IL_WHOLE_METHOD).text, " three?");
    debug_info_release(other);
    buffer_free(&file);
    close(fd);
}
END_TEST

/* Without zlib's own two bytes before it and four after. */
static void append_deflated(struct buffer *out, const char *text, size_t size) {
    uint8_t packed[256];
    uLongf packed_size = sizeof packed;
    ck_assert_int_eq(compress(packed, &packed_size, (const Bytef *)text, size), Z_OK);
    buffer_append(out, packed + 2, packed_size - 6);
}

START_TEST(deflated_source_must_have_its_stated_size_and_fit) {
    char text[20000];
    memset(text, 'x', sizeof text);
    text[1] = '\n';
    for (uint32_t size = sizeof text - 1; size <= sizeof text + 1; size++) {
        struct buffer record = {0};
        buffer_append(&record, &size, sizeof size);
        append_deflated(&record, text, sizeof text);
        struct embedded_source source;
        ck_assert_uint_eq(embedded_source_read(&source, cursor_over(record.bytes, record.size), 10000), 0);
        embedded_source_read(&source, cursor_over(record.bytes, record.size), MIB);
        ck_assert_uint_eq(source.line_count, size == sizeof text ? 2 : 0);
        ck_assert(size != sizeof text || strlen(embedded_source_line(&source, 2)) == 512);
        embedded_source_free(&source);
        buffer_free(&record);
    }
}
END_TEST

START_TEST(a_bundle_gives_its_files_by_name) {
    enum { MARK_AT = 32760, CONTENT_AT = MARK_AT + 40 }; /* the mark lies across two reads */
    struct buffer file = {0}, content = {0};
    append_deflated(&content, "hello", 5);
    memset(buffer_reserve(&file, MARK_AT), 0, MARK_AT);
    file.size = MARK_AT;
    buffer_append(&file, &(uint64_t){CONTENT_AT + content.size}, 8);
    buffer_append(&file,
                  "\x8b\x12\x02\xb9\x6a\x61\x20\x38\x72\x7b\x93\x02\x14\xd7\xa0\x32"
                  "\x13\xf5\xb9\xe6\xef\xae\x33\x18\xee\x3b\x2d\xce\x24\xb3\x6a\xae",
                  32);
    buffer_append(&file, content.bytes, content.size);
    buffer_append(&file, (uint32_t[]){6, 0, UINT32_MAX}, 12);
    buffer_append(&file, (uint8_t[41]){0}, 41);
    buffer_append(&file, (uint64_t[]){CONTENT_AT, 5, content.size}, 24);
    buffer_append_text(&file, "\x01\x0alib/My.pdb");
    int fd = file_of(file.bytes, file.size);
    struct bundle bundle;
    bundle_open(&bundle, fd);
    uint8_t *bytes;
    ck_assert_int_lt(bundle_find(&bundle, "y.pdb").fd, 0);
    ck_assert_int_eq(file_part_read(bundle_find(&bundle, "My.pdb"), 4, &bytes), -EFBIG);
    ck_assert_int_eq(file_part_read(bundle_find(&bundle, "My.pdb"), KIB, &bytes), 0);
    ck_assert_mem_eq(bytes, "hello", 5);
    free(bytes);
    bundle_close(&bundle);
    buffer_free(&file);
    buffer_free(&content);
    close(fd);
}
END_TEST

START_TEST(a_piece_of_code_reaches_to_the_next_il_that_is_listed) {
    struct il_entry entries[] = {{0, IL_PROLOGUE},  {4, 0},   {30, 10},          {10, 200},
                                 {40, 20},          {40, 30}, {50, IL_EPILOGUE}, {60, IL_UNMAPPED},
                                 {70, IL_PROLOGUE}, {75, 300}};
    const uint32_t cases[][3] = {{0, 0, 10},    {9, 0, 10},    {10, 200, 300},      {39, 10, 20},
                                 {40, 20, 200}, {55, 20, 200}, {60, 0, UINT32_MAX}, {70, 300, UINT32_MAX}};
    struct buffer map = {0};
    il_map_pack(entries, ARRAY_LENGTH(entries), 74, &map);
    ck_assert_uint_eq(map.size, 0);
    il_map_pack(entries, ARRAY_LENGTH(entries), 80, &map);
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct il_span span = il_map_find(cursor_over(map.bytes, map.size), cases[i][0]);
        ck_assert_msg(span.first == cases[i][1] && span.end == cases[i][2], "case %zu: %u-%u", i, span.first, span.end);
    }
    buffer_free(&map);
}
END_TEST

START_TEST(any_map_gives_each_entry_back) {
    struct random random = {2};
    for (size_t round = 0; round < 200; round++) {
        struct il_entry entries[40];
        for (uint32_t i = 0; i < ARRAY_LENGTH(entries); i++)
            entries[i] = (struct il_entry){(40 - i) << 20 | (random_next(&random) & 0xfffff),
                                           (uint32_t)random_next(&random) >> (1 + i % 24)};
        struct buffer map = {0};
        il_map_pack(entries, ARRAY_LENGTH(entries), UINT32_MAX, &map);
        for (size_t i = 0; i < ARRAY_LENGTH(entries); i++) {
            struct il_span span = il_map_find(cursor_over(map.bytes, map.size), entries[i].native);
            ck_assert(span.first == entries[i].il && span.end > span.first);
        }
        buffer_free(&map);
    }
}
END_TEST

START_TEST(precompiled_bounds_are_read_in_every_format) {
    /* The prologue at 0, and IL 2 at 9. */
    const uint8_t nibbles[] = {0x04, 0x02, 0x01, 0x19, 0x05};
    const uint8_t bit_fields[] = {0x05, 0x32, 0x02, 0x40, 0xc8, 0x02};
    const uint8_t wider_flags[] = {0x05, 0x32, 0x02, 0x80, 0x20, 0x0b};
    const uint8_t long_header[] = {0x50, 0x00, 0x00, 0x00, 0x32, 0x02, 0x80, 0x20, 0x0b};
    const struct cursor by_format[] = {cursor_over(nibbles, sizeof nibbles), cursor_over(bit_fields, sizeof bit_fields),
                                       cursor_over(wider_flags, sizeof wider_flags),
                                       cursor_over(long_header, sizeof long_header)};
    struct il_entry *entries = calloc(IL_MAP_MAX_ENTRIES, sizeof *entries);
    for (uint32_t format = 15; format <= 18; format++) {
        struct cursor data = by_format[format - 15];
        ck_assert_uint_eq(precompiled_bounds_decode(data, format, entries), 2);
        ck_assert(entries[0].native == 0 && entries[0].il == IL_PROLOGUE && entries[1].native == 9 &&
                  entries[1].il == 2);
        ck_assert_uint_eq(precompiled_bounds_decode(data, 99, entries), 0);
        data.end--;
        ck_assert_uint_eq(precompiled_bounds_decode(data, format, entries), 0);
    }
    free(entries);
}
END_TEST

TEST_MAIN(a_span_gives_the_lines_of_its_statements, a_link_is_a_web_address_without_a_password,
          a_pdb_that_is_cut_or_too_large_is_refused_and_damage_is_harmless,
          processes_share_a_pdb_within_a_limit_and_only_for_its_build,
          deflated_source_must_have_its_stated_size_and_fit, a_bundle_gives_its_files_by_name,
          a_piece_of_code_reaches_to_the_next_il_that_is_listed, any_map_gives_each_entry_back,
          precompiled_bounds_are_read_in_every_format)
