/* Which image lay at an address of one process, and when. A trace tells of mappings as they come, never as they go. */
#ifndef DOTPROF_MACHINE_ADDRESS_SPACE_H
#define DOTPROF_MACHINE_ADDRESS_SPACE_H

#include "base/map.h"
#include "daemon/machine/image.h"

/* All zeros is empty. */
struct address_space {
    struct address_index stretches;
    struct map images;     /* by their keys */
    struct map by_mapping; /* the same, by the ids of their mappings */
    bool has_gaps;         /* a mapping found no room */
    int64_t gaps_since_ns;
};

struct traced_mapping {
    uint64_t id;
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t facts_id;
    int64_t time_ns;
    const char *path; /* clean */
};

/* Returns whether it covers something else. */
bool address_space_map(struct address_space *space, struct name_room *room, const struct traced_mapping *mapping);

/* NULL if there is no such mapping. */
struct image *address_space_image_of(const struct address_space *space, uint64_t mapping_id);

/* The image that was last mapped there by then, or else the first that was; or NULL. `is_first` tells if it is that. */
struct image *address_space_find(const struct address_space *space, uint64_t address, int64_t time_ns, bool *is_first);

/* Frees what is not in the room. */
void address_space_close(struct address_space *space);

#endif
