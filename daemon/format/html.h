/* The HTML output: the viewer and its profiles in one file that needs no server and no network. */
#ifndef DOTPROF_FORMAT_HTML_H
#define DOTPROF_FORMAT_HTML_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct error;
struct heap_growth;
struct profile;

/* What one page shows: a tab for each profile. Everything is borrowed. */
struct html_page {
    const char *title; /* the service, process or trace; may be NULL */
    const struct profile *const *profiles;
    /* NULL, or for each profile the one to compare it with (NULL where there is none). Pass them unscaled: the
     * viewer normalises by their durations. */
    const struct profile *const *bases;
    const struct heap_growth *const *growths; /* likewise, what keeps growing in each */
    size_t profile_count;
    bool by_count; /* open on samples, objects or waits instead of time or bytes */
};

/* Returns 0 or -errno. A failed write is left in the stream's error flag, for whoever closes it. */
int html_write(FILE *out, const struct html_page *page, struct error *err);

#endif
