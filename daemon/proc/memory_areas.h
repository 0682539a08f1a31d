/* What each mapping of a .NET process is for, from the text of /proc/PID/maps. No I/O. */
#ifndef DOTPROF_PROC_MEMORY_AREAS_H
#define DOTPROF_PROC_MEMORY_AREAS_H

#include "base/page_state.h"

enum area_kind {
    AREA_PRIVATE, /* anonymous, or a file whose pages are copied when written to */
    AREA_SHARED,  /* memory with no file behind it */
    AREA_FILE,
    AREA_HEAP, /* the managed one */
    AREA_STACK,
    AREA_CODE, /* compiled methods, and the runtime's data about them */
};

struct memory_area {
    uint64_t start;
    uint64_t end;
    enum area_kind kind;
    bool is_anonymous; /* private, with no name */
    bool is_writable;
    bool is_reserved; /* it cannot be accessed */
};

/* Starts as zeros, but for `heap`. */
struct memory_areas {
    struct memory_area *items; /* in address order */
    size_t count;
    size_t capacity;
    struct address_range heap; /* of the GC's regions. It never moves, and is hard to tell once full, so pass it on */
    bool has_segments;         /* the GC is one without regions, whose heap looks like any other memory */
};

/* Changes `maps`. False if out of memory. */
bool memory_areas_parse(struct memory_areas *areas, char *maps);
void memory_areas_free(struct memory_areas *areas);

#endif
