/* What the text of /proc/PID/maps shows of a runtime's JIT-compiled code. No I/O. */
#ifndef DOTPROF_PROC_CODE_HEAPS_H
#define DOTPROF_PROC_CODE_HEAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_heaps {
    uint64_t bytes;
    /* Code of a collectible assembly is loaded, or not yet freed. It means something only where the runtime's traits
     * have shows_collectible_code. */
    bool has_collectible;
};

struct code_heaps code_heaps_survey(const char *maps, size_t page_bytes);

#endif
