#include "daemon/symbols/loaded_assemblies.h"

#include "base/macros.h"
#include "base/map.h"
#include "daemon/symbols/bundle.h"
#include "daemon/symbols/target_file.h"

#include <stdlib.h>
#include <unistd.h>

#define ASSEMBLY_LIMIT_BYTES (256 * MIB)
#define TOTAL_LIMIT_BYTES (2 * GIB)

struct search {
    pid_t pid;
    struct assembly_visitor visitor;
    struct memory_map map;
    uint64_t bytes_read;
    int unread;
    bool is_out_of_memory;
};

static int hold_metadata(struct pe_file *file, struct file_part part, uint8_t **bytes) {
    if (part.deflated_size == 0)
        return pe_file_open(file, part.fd, part.offset)
                   ? pe_file_hold_metadata(file, MIN(part.size, ASSEMBLY_LIMIT_BYTES), bytes)
                   : -EPROTO;
    int result = file_part_read(part, ASSEMBLY_LIMIT_BYTES, bytes);
    return result < 0 || pe_file_open_bytes(file, *bytes, part.size) ? result : -EPROTO;
}

static void visit_part(struct search *search, struct file_part part) {
    struct pe_file file = {0};
    struct assembly_metadata metadata;
    uint8_t *bytes = NULL;
    int result = search->bytes_read < TOTAL_LIMIT_BYTES ? hold_metadata(&file, part, &bytes) : -EFBIG;
    search->bytes_read += part.deflated_size != 0 ? MIN(part.size, ASSEMBLY_LIMIT_BYTES) : file.held_size;
    bool is_open = result == 0 && assembly_metadata_open(&metadata, &file);
    search->is_out_of_memory |=
        result == -ENOMEM || (is_open && !search->visitor.visit(search->visitor.context, &metadata));
    search->unread += !is_open || file.failed;
    free(bytes);
}

static bool is_mapped(const struct memory_map *map, const struct mapping *program, struct file_part part) {
    for (size_t i = 0; i < map->count; i++) {
        const struct mapping *mapping = &map->mappings[i];
        if (mapping->inode == program->inode && mapping->device == program->device &&
            mapping->file_offset < part.offset + part.size &&
            part.offset < mapping->file_offset + (mapping->end - mapping->start))
            return true;
    }
    return false;
}

/* A compressed assembly leaves no trace in the map, so each is taken to be loaded. */
static void visit_bundle(struct search *search, const struct mapping *program, int fd) {
    struct bundle bundle;
    struct bundle_entry entry;
    bundle_open(&bundle, fd);
    for (struct bundle_walk walk = bundle_walk(&bundle); bundle_next(&walk, &entry);)
        if (entry.is_assembly && (entry.part.deflated_size != 0 || is_mapped(&search->map, program, entry.part)))
            visit_part(search, entry.part);
    bundle_close(&bundle);
}

static void visit_file(struct search *search, const struct mapping *mapping, bool is_program) {
    int fd = target_file_open_mapped(search->pid, mapping);
    if (fd < 0) {
        search->unread++;
        return;
    }
    if (is_program)
        visit_bundle(search, mapping, fd);
    else
        visit_part(search, file_part_whole(fd));
    close(fd);
}

static void visit_files(struct search *search, const char *executable) {
    struct map seen = {0};
    for (size_t i = 0; i < search->map.count && !search->is_out_of_memory; i++) {
        const struct mapping *mapping = &search->map.mappings[i];
        uint64_t file = mapping->inode ^ mapping->device << 40;
        bool is_program = text_starts_with(executable, mapping->path);
        if ((mapping->kind != SYMBOL_ASSEMBLY && !is_program) || map_find(&seen, file) != NULL)
            continue;
        search->is_out_of_memory = !map_put(&seen, file, 0);
        visit_file(search, mapping, is_program);
    }
    map_free(&seen);
}

int loaded_assemblies_visit(pid_t pid, struct assembly_visitor visitor) {
    struct search search = {.pid = pid, .visitor = visitor};
    char executable[PATH_MAX];
    char *text = NULL;
    target_file_executable(pid, executable);
    int result = target_file_read_maps(pid, &text);
    if (result == 0 && (result = memory_map_parse_files(&search.map, text, executable)) == 0)
        visit_files(&search, executable);
    search.unread += result < 0 || search.map.count == MEMORY_MAP_MAX;
    free(text);
    memory_map_free(&search.map);
    return result == -ENOMEM || search.is_out_of_memory ? -ENOMEM : search.unread;
}
