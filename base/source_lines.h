/* Where in its source a piece of code is. */
#ifndef DOTPROF_BASE_SOURCE_LINES_H
#define DOTPROF_BASE_SOURCE_LINES_H

#include <stdint.h>

/* What is not known is "". */
struct source_file {
    const char *path;     /* as it was when the code was compiled */
    const char *link;     /* from Source Link */
    const char *checksum; /* of its content, in hex */
};

struct source_lines {
    const struct source_file *file; /* NULL if nothing is known */
    uint32_t first;
    uint32_t last;    /* later than `first` where the statements between cannot be told apart */
    const char *text; /* of line `first`, without its end; NULL if it is not known */
};

#endif
