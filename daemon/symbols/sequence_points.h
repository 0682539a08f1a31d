/* From IL to lines, by a PDB's list of where each statement of a method begins. No I/O. */
#ifndef DOTPROF_SYMBOLS_SEQUENCE_POINTS_H
#define DOTPROF_SYMBOLS_SEQUENCE_POINTS_H

#include "base/cursor.h"
#include "daemon/symbols/il_map.h"

struct line_range {
    uint32_t document; /* its row; 0 if nothing is known */
    uint32_t first;
    uint32_t last;
};

/* The lines on which the span's statements begin. `document` is the method's, or 0 if it has several. */
struct line_range sequence_points_find(struct cursor points, uint32_t document, struct il_span span);

#endif
