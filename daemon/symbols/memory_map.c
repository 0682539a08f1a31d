#include "daemon/symbols/memory_map.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/symbols/elf_symbols.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define DELETED " (deleted)"

enum library_role memory_map_role_of(const char *file_name) {
    static const struct {
        const char *prefix;
        enum library_role role;
    } roles[] = {
        {"libcoreclr.", LIBRARY_RUNTIME}, {"libclrjit.", LIBRARY_JIT},      {"libclrgc", LIBRARY_GC},
        {"libc.so", LIBRARY_LIBC},        {"libc-2.", LIBRARY_LIBC},        {"libpthread", LIBRARY_LIBC},
        {"ld-musl-", LIBRARY_LIBC},       {"libhostpolicy.", LIBRARY_HOST}, {"libhostfxr.", LIBRARY_HOST},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(roles); i++)
        if (text_starts_with(file_name, roles[i].prefix))
            return roles[i].role;
    return LIBRARY_OTHER;
}

enum symbol_kind memory_map_kind_of(const char *path) {
    if (strcmp(path, "[vdso]") == 0)
        return SYMBOL_LIBRARY;
    if (*path != '/' || text_starts_with(path, "/memfd:"))
        return SYMBOL_STUB;
    const char *dot = strrchr(path, '.');
    bool is_assembly = dot != NULL && (strcasecmp(dot, ".dll") == 0 || strcasecmp(dot, ".exe") == 0);
    return is_assembly ? SYMBOL_ASSEMBLY : SYMBOL_LIBRARY;
}

/* "start-end r-xp offset major:minor inode path". Returns the path, or NULL unless the memory is of the kind wanted. */
static char *parse_line(char *line, bool wants_files, struct mapping *mapping) {
    char *at = line;
    mapping->start = strtoull(at, &at, 16);
    if (*at++ != '-')
        return NULL;
    mapping->end = strtoull(at, &at, 16);
    if (strnlen(at, 5) < 5 || (!wants_files && at[3] != 'x') || mapping->end <= mapping->start)
        return NULL;
    bool is_sealed = text_starts_with(at, " r-xp");
    mapping->file_offset = strtoull(at + 5, &at, 16);
    unsigned long major = strtoul(at, &at, 16);
    if (*at++ != ':')
        return NULL;
    mapping->device = makedev(major, strtoul(at, &at, 16));
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    mapping->is_deleted = text_ends_with(at, DELETED);
    if (mapping->is_deleted)
        at[strlen(at) - strlen(DELETED)] = '\0';
    mapping->kind = memory_map_kind_of(at);
    mapping->may_be_unpacked = is_sealed && *at == '\0';
    return wants_files && (mapping->kind == SYMBOL_STUB || *at != '/') ? NULL : at;
}

static bool name_mapping(struct mapping *mapping, const char *path, const char *executable) {
    if (mapping->kind == SYMBOL_STUB)
        return true;
    char file_name[NAME_MAX + 1];
    text_copy(file_name, sizeof file_name, *path == '/' ? text_base_name(path) : "vdso");
    mapping->file_name = strdup(file_name);
    if (mapping->kind == SYMBOL_LIBRARY)
        mapping->role = text_starts_with(executable, path) ? LIBRARY_HOST : memory_map_role_of(file_name);
    mapping->path = strdup(path);
    return mapping->file_name != NULL && mapping->path != NULL;
}

static size_t name_bytes_of(const struct mapping *mapping) {
    return mapping->path != NULL ? strlen(mapping->path) + strlen(mapping->file_name) + 2 : 0;
}

static int parse(struct memory_map *map, char *text, const char *executable, bool wants_files) {
    uint64_t reached = 0;
    for (char *line; map->count < MEMORY_MAP_MAX && (line = strsep(&text, "\n")) != NULL;) {
        struct mapping mapping = {0};
        const char *path = parse_line(line, wants_files, &mapping);
        if (path == NULL || mapping.start < reached) /* the map changed while it was read */
            continue;
        reached = mapping.end;
        if (!ARRAY_RESERVE(map->mappings, map->capacity, map->count + 1))
            return -ENOMEM;
        map->mappings[map->count] = mapping;
        if (!name_mapping(&map->mappings[map->count++], path, executable))
            return -ENOMEM;
        map->name_bytes += name_bytes_of(&map->mappings[map->count - 1]);
    }
    return 0;
}

int memory_map_parse(struct memory_map *map, char *text, const char *executable) {
    return parse(map, text, executable, false);
}

int memory_map_parse_files(struct memory_map *map, char *text, const char *executable) {
    return parse(map, text, executable, true);
}

int memory_map_copy(struct memory_map *map, const struct memory_map *from) {
    if (!ARRAY_RESERVE(map->mappings, map->capacity, from->count))
        return -ENOMEM;
    for (const struct mapping *old = from->mappings; map->count < from->count; old++) {
        struct mapping *copy = &map->mappings[map->count++];
        *copy = *old;
        copy->state = LIBRARY_UNREAD;
        copy->elf = NULL;
        copy->path = old->path != NULL ? strdup(old->path) : NULL;
        copy->file_name = old->path != NULL ? strdup(old->file_name) : NULL;
        if (old->path != NULL && (copy->path == NULL || copy->file_name == NULL))
            return -ENOMEM;
        map->name_bytes += name_bytes_of(copy);
    }
    return 0;
}

static int compare_to_mapping(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = item;
    return (address >= mapping->end) - (address < mapping->start);
}

struct mapping *memory_map_find(const struct memory_map *map, uint64_t address) {
    if (map->count == 0)
        return NULL;
    return bsearch(&address, map->mappings, map->count, sizeof *map->mappings, compare_to_mapping);
}

bool memory_map_inherit(struct memory_map *map, struct memory_map *former) {
    bool any_gone = false;
    for (size_t i = 0; i < former->count; i++) {
        struct mapping *old = &former->mappings[i];
        if (old->kind == SYMBOL_STUB)
            continue;
        struct mapping *same = memory_map_find(map, old->start);
        if (same == NULL || same->start != old->start || same->inode != old->inode ||
            same->file_offset != old->file_offset || same->kind != old->kind) {
            any_gone = true;
        } else if (same->state == LIBRARY_UNREAD) {
            same->state = old->state;
            same->elf = old->elf;
            old->elf = NULL;
        }
    }
    return any_gone;
}

uint64_t memory_map_size(const struct memory_map *map) {
    uint64_t size = 0;
    for (size_t i = 0; i < map->count; i++)
        size += map->mappings[i].end - map->mappings[i].start;
    return size;
}

size_t memory_map_bytes(const struct memory_map *map) {
    return map->capacity * sizeof *map->mappings + map->name_bytes;
}

void memory_map_free(struct memory_map *map) {
    for (size_t i = 0; i < map->count; i++) {
        free(map->mappings[i].path);
        free(map->mappings[i].file_name);
        elf_symbols_release(map->mappings[i].elf);
    }
    free(map->mappings);
    *map = (struct memory_map){0};
}
