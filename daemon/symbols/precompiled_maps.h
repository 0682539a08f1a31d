/* The IL maps of a ReadyToRun image, which no event gives. Immutable once read. */
#ifndef DOTPROF_SYMBOLS_PRECOMPILED_MAPS_H
#define DOTPROF_SYMBOLS_PRECOMPILED_MAPS_H

#include "daemon/symbols/file_part.h"
#include "daemon/symbols/il_map.h"
#include "daemon/symbols/pe_file.h"

/* All zeros knows no body. */
struct precompiled_maps {
    struct pe_file file;        /* for its sections: it is closed */
    struct mapped_body *bodies; /* in address order */
    struct mapped_body *by_row;
    size_t count;
    size_t capacity;
    struct buffer packed;
};

/* Blocks. The image begins at `base` in the file. Bodies past the limit are left out. */
void precompiled_maps_read(struct precompiled_maps *maps, int fd, uint64_t base, size_t limit_bytes);

/* The same for an assembly whose code lies in a composite image. */
void precompiled_maps_read_component(struct precompiled_maps *maps, struct file_part composite,
                                     struct file_part assembly, size_t limit_bytes);

void precompiled_maps_free(struct precompiled_maps *maps);
size_t precompiled_maps_bytes(const struct precompiled_maps *maps);

/* The method's row, with its IL in `span`; or 0. The offset counts from the image's start. */
uint32_t precompiled_maps_at(const struct precompiled_maps *maps, uint64_t file_offset, struct il_span *span);

/* For the body that an event has placed at `start`. Without just one that fits, IL_WHOLE_METHOD. */
struct il_span precompiled_maps_find(const struct precompiled_maps *maps, uint32_t method_row, uint64_t start,
                                     uint32_t size, uint32_t native_offset);

#endif
