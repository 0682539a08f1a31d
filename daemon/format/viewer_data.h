/* Profiles as the JSON that the viewer reads; web/viewer/call_tree.js describes it. It never holds a '<', so it can
 * stand inside a script element. A failed write is left in the stream's error flag. */
#ifndef DOTPROF_FORMAT_VIEWER_DATA_H
#define DOTPROF_FORMAT_VIEWER_DATA_H

#include <stdbool.h>
#include <stdio.h>

struct error;
struct heap_growth;
struct profile;

/* Everything is borrowed, and all but the profile is optional. */
struct viewer_subject {
    const struct profile *profile;
    const struct profile *base; /* to compare with */
    bool others_have_bases;     /* so the viewer says it if this one has none */
    const struct heap_growth *growth;
};

/* Returns 0 or -ENOMEM. */
int viewer_data_write(FILE *out, const struct viewer_subject *subject, struct error *err);

/* `text` must be valid UTF-8. */
void viewer_data_write_string(FILE *out, const char *text);

#endif
