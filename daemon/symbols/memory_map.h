/* The executable memory of a process, from the text of /proc/PID/maps. No I/O. */
#ifndef DOTPROF_SYMBOLS_MEMORY_MAP_H
#define DOTPROF_SYMBOLS_MEMORY_MAP_H

#include "daemon/symbols/symbol.h"

#include <stddef.h>

struct elf_symbols;

enum library_state {
    LIBRARY_UNREAD,
    LIBRARY_WANTED, /* a look-up has hit it */
    LIBRARY_READ,   /* or tried in vain */
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t device;
    uint64_t inode;        /* 0 for anonymous memory */
    enum symbol_kind kind; /* SYMBOL_LIBRARY, SYMBOL_ASSEMBLY or SYMBOL_STUB */
    enum library_role role;
    enum library_state state;
    bool is_deleted;         /* the path now names another file, or none */
    bool may_be_unpacked;    /* anonymous and read-only, as is the precompiled code of a compressed single file */
    char *path;              /* raw bytes, as the process sees it; NULL in the code heap */
    char *file_name;         /* clean; NULL in the code heap */
    struct elf_symbols *elf; /* a reference, or NULL */
};

/* All zeros is an empty map. */
struct memory_map {
    struct mapping *mappings; /* in address order */
    size_t count;
    size_t capacity;
    size_t name_bytes;
};

/* What a mapping's path, and a library's file name, tell. */
enum symbol_kind memory_map_kind_of(const char *path);
enum library_role memory_map_role_of(const char *file_name);

/* Mappings past this many are left out. */
enum { MEMORY_MAP_MAX = 65536 };

/* Fills an empty map, skipping lines that it does not understand. `executable` is the path of the process's own
 * program. Changes `text`. Returns 0 or -ENOMEM. */
int memory_map_parse(struct memory_map *map, char *text, const char *executable);

/* The same, but with every mapping of a file, executable or not, and nothing else. */
int memory_map_parse_files(struct memory_map *map, char *text, const char *executable);

/* Fills an empty map as reading the same text again would. Returns 0 or -ENOMEM. */
int memory_map_copy(struct memory_map *map, const struct memory_map *from);

struct mapping *memory_map_find(const struct memory_map *map, uint64_t address);

/* Moves what is known of libraries that are still in place from `former` to `map`. Returns whether any is not. */
bool memory_map_inherit(struct memory_map *map, struct memory_map *former);

/* Of the executable memory. */
uint64_t memory_map_size(const struct memory_map *map);

/* Of the map itself. */
size_t memory_map_bytes(const struct memory_map *map);

/* Leaves an empty map. */
void memory_map_free(struct memory_map *map);

#endif
