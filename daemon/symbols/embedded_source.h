/* The lines of a source file that is embedded in a PDB. No I/O. */
#ifndef DOTPROF_SYMBOLS_EMBEDDED_SOURCE_H
#define DOTPROF_SYMBOLS_EMBEDDED_SOURCE_H

#include "base/cursor.h"

/* All zeros has no line. */
struct embedded_source {
    char *text; /* each line is clean, and ends in a NUL */
    uint32_t *starts;
    uint32_t line_count;
};

/* Returns how much of the limit it has used, also in vain. A record that is damaged or too large gives no line. */
size_t embedded_source_read(struct embedded_source *source, struct cursor record, size_t limit_bytes);
void embedded_source_free(struct embedded_source *source);

/* Lines count from 1. NULL if there is no such line. */
const char *embedded_source_line(const struct embedded_source *source, uint32_t line);

#endif
