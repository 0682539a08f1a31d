/* One file as it lies in one process, or all of its memory that is no file, with the names known in it. */
#ifndef DOTPROF_MACHINE_IMAGE_H
#define DOTPROF_MACHINE_IMAGE_H

#include "daemon/machine/name_room.h"
#include "daemon/machine/perf_map_name.h"
#include "daemon/symbols/address_index.h"
#include "daemon/symbols/symbol.h"

struct image_symbol {
    uint64_t start; /* the index's key */
    uint64_t end;
    const char *name;
    const char *module;
    enum symbol_kind kind; /* SYMBOL_UNLISTED where two methods have had these addresses, at times that nobody knows */
    enum method_tier tier;
};

struct image {
    enum symbol_kind kind; /* of an address without a symbol */
    enum library_role role;
    const char *path;
    const char *module;
    const char *nameless; /* the frame of such an address */
    uint64_t file_start;  /* where the file's first byte would lie */
    uint64_t facts_id;
    struct address_index symbols;
};

/* The same for the mappings that share an image. `path` is clean. */
uint64_t image_key(const char *path, uint64_t file_start);

/* NULL if there is no room. */
struct image *image_new(struct name_room *room, const char *path, uint64_t file_start);

/* Frees what is not in the room. */
void image_close(struct image *image);

/* Copies it, unless it is known already or there is no room. */
void image_add(struct image *image, struct name_room *room, struct image_symbol symbol);

/* The same for a name as a trace has it, which this changes. */
void image_add_raw(struct image *image, struct name_room *room, uint64_t start, uint64_t end, char *name);

/* NULL if it has none there. */
const struct image_symbol *image_find(const struct image *image, uint64_t address);

#endif
