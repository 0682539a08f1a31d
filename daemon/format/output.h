/* Where the commands that give a profile put it: -o, --count, --lines, --focus and --ignore. */
#ifndef DOTPROF_FORMAT_OUTPUT_H
#define DOTPROF_FORMAT_OUTPUT_H

#include "daemon/format/format.h"

struct output_request {
    const char *const *paths; /* none, or "-", means the text table on standard output */
    size_t path_count;
    bool by_count;
    const char *focus; /* may be NULL */
    const char *ignore;
    bool by_line;
};

/* Call it before the work starts, so that no recording is wasted on a bad name. It creates and changes nothing.
 * -EINVAL is wrong usage (an unknown ending, an empty pattern); any other -errno, a place that cannot be written. */
int output_check(const struct output_request *request, struct error *err);

/* Filters the set, writes it everywhere, and names each file on standard error, with the profiles' warnings if no
 * table was printed. It blocks. A file is replaced only once it is complete, and one that fails does not keep the
 * others from being written. The set's `by_count` and `by_line` are taken from the request. Returns 0 or the first
 * -errno. */
int output_write(const struct output_request *request, const struct profile_set *set, struct error *err);

#endif
