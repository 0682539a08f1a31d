/* What lines come from: a PDB, an assembly's debug directory, signatures and IL maps, and a bundle. */
#include "base/macros.h"
#include "daemon/symbols/assembly_metadata.h"
#include "daemon/symbols/bundle.h"
#include "daemon/symbols/debug_directory.h"
#include "daemon/symbols/method_signature.h"
#include "daemon/symbols/pdb.h"
#include "daemon/symbols/pdb_tables.h"
#include "daemon/symbols/precompiled_bounds.h"
#include "daemon/symbols/precompiled_maps.h"
#include "daemon/symbols/ready_to_run.h"
#include "tests/fuzz/fuzz.h"

#define LIMIT_BYTES MIB

enum { PROBES = 32 };

static void check_lines(struct source_lines lines) {
    if (lines.file == NULL)
        return;
    assert(lines.first > 0 && lines.first <= lines.last);
    assert(fuzz_is_clean(lines.file->path) && fuzz_is_clean(lines.file->link) && fuzz_is_clean(lines.file->checksum));
    assert(lines.file->link[0] == '\0' || text_starts_with(lines.file->link, "http"));
    assert(lines.text == NULL || fuzz_is_clean(lines.text));
}

static void check_pdb(struct file_part part) {
    uint8_t *bytes;
    if (file_part_read(part, LIMIT_BYTES, &bytes) < 0)
        return;
    struct pdb_tables tables;
    (void)pdb_tables_open(&tables, cursor_over(bytes, part.size));
    struct pdb *pdb;
    if (pdb_open(bytes, part.size, &(struct pdb_options){tables.guid, LIMIT_BYTES, true}, &pdb) < 0)
        return;
    assert(pdb_bytes(pdb) <= LIMIT_BYTES);
    for (uint32_t row = 0; row < PROBES; row++) {
        check_lines(pdb_lines(pdb, row, IL_WHOLE_METHOD));
        check_lines(pdb_lines(pdb, row, (struct il_span){row, 2 * row + 1}));
    }
    pdb_free(pdb);
}

/* Frees them. */
static void probe_maps(struct precompiled_maps *maps, size_t size) {
    for (uint32_t i = 0; i < PROBES; i++) {
        struct il_span span = precompiled_maps_find(maps, i, 0, i, 0);
        (void)precompiled_maps_at(maps, size * i / PROBES, &span);
        assert(span.first < span.end);
    }
    precompiled_maps_free(maps);
}

static void check_assembly(int fd, size_t size) {
    struct pe_file file;
    if (!pe_file_open(&file, fd, 0))
        return;
    struct debug_directory directory;
    debug_directory_read(&file, &directory);
    assert(fuzz_is_clean(directory.pdb.name) && strchr(directory.pdb.name, '/') == NULL);
    check_pdb(directory.embedded);
    struct assembly_metadata metadata;
    struct metadata_version version;
    if (assembly_metadata_open(&metadata, &file) && assembly_metadata_version(&metadata, &version))
        assert(fuzz_is_clean(version.informal));
    struct precompiled_maps maps;
    precompiled_maps_read(&maps, fd, 0, LIMIT_BYTES);
    probe_maps(&maps, size);
}

/* The input is a composite image, and from its last "MZ" on, an assembly that it holds the code of. */
static void check_composite(struct file_part composite, const uint8_t *data) {
    struct file_part part = composite;
    for (size_t at = 0; at + 2 < composite.size; at++)
        if (memcmp(data + at, "MZ\x90", 3) == 0)
            part = (struct file_part){composite.fd, at, .size = composite.size - at};
    char name[NAME_MAX + 1];
    if (ready_to_run_composite_name(part, name))
        assert(strchr(name, '/') == NULL);
    struct ready_to_run *image = ready_to_run_open_component(composite, part);
    if (image != NULL)
        ready_to_run_close(image);
    struct precompiled_maps maps;
    precompiled_maps_read_component(&maps, composite, part, LIMIT_BYTES);
    probe_maps(&maps, composite.size);
}

/* An assembly's padding at its end serves as signatures of generic methods. */
static void check_signatures(const uint8_t *data, size_t size) {
    struct pe_file file;
    struct assembly_metadata metadata;
    bool is_open = pe_file_open_bytes(&file, data, size) && assembly_metadata_open(&metadata, &file);
    if (is_open)
        (void)assembly_metadata_build_id(&metadata, (uint8_t[METADATA_BUILD_ID_BYTES]){0});
    for (size_t length = 1; length <= MIN(size, PROBES); length++) {
        struct cursor signature = cursor_over(data + size - length, length);
        char name[CSHARP_NAME_MAX];
        if (is_open && method_signature_name(signature, &metadata, name))
            assert(fuzz_is_clean(name));
        (void)method_signature_is_async_variant(signature);
        (void)method_signature_row(signature);
        (void)method_signature_row_in(signature, 1);
        method_signature_skip(&signature);
    }
}

static void check_bounds(struct cursor data, uint32_t format) {
    struct il_entry *entries = malloc(IL_MAP_MAX_ENTRIES * sizeof *entries);
    assert(entries != NULL);
    struct buffer map = {0};
    il_map_pack(entries, precompiled_bounds_decode(data, format, entries), UINT32_MAX, &map);
    for (uint32_t offset = 0; offset < PROBES; offset += 4) {
        struct il_span span = il_map_find(cursor_over(map.bytes, map.size), offset);
        assert(span.first < span.end);
    }
    buffer_free(&map);
    free(entries);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int fd = fuzz_file(data, size);
    check_pdb(file_part_whole(fd));
    check_assembly(fd, size);
    check_composite(file_part_whole(fd), data);
    check_signatures(data, size);
    check_bounds(cursor_over(data, size), 15 + size % 2);
    struct bundle bundle;
    bundle_open(&bundle, fd);
    check_pdb(bundle_find(&bundle, "a.pdb"));
    bundle_close(&bundle);
    close(fd);
    return 0;
}
