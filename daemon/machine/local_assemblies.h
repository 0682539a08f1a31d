/* A trace of a machine has no names for precompiled code, but tells each assembly's path and build. Where this machine
 * has the same file at that path, the names are read from it. Blocking. */
#ifndef DOTPROF_MACHINE_LOCAL_ASSEMBLIES_H
#define DOTPROF_MACHINE_LOCAL_ASSEMBLIES_H

#include "base/cursor.h"
#include "base/map.h"
#include "daemon/machine/image.h"

/* All zeros is empty. */
struct local_assemblies {
    struct map by_facts_id;
    size_t open_count;
    bool lacks_file; /* code of an assembly that is not here was asked for */
};

/* Takes a file's facts, in JSON. Those of anything but an assembly are ignored. */
void local_assemblies_describe(struct local_assemblies *assemblies, struct name_room *room, uint64_t facts_id,
                               struct cursor json);

/* Adds what lies at `address` to the image, if that can be told. */
void local_assemblies_name(struct local_assemblies *assemblies, struct name_room *room, struct image *image,
                           uint64_t address);

/* Frees what is not in the room. */
void local_assemblies_close(struct local_assemblies *assemblies);

#endif
