/* Profiles as the JSON that the viewer reads; web/viewer/call_tree.js describes it. It never holds a '<', so it can
 * stand inside a script element. A failed write is left in the stream's error flag. */
#ifndef DOTPROF_FORMAT_VIEWER_DATA_H
#define DOTPROF_FORMAT_VIEWER_DATA_H

#include <stdio.h>

struct error;
struct profile;

/* `base`, the profile to compare with, may be NULL. Returns 0 or -ENOMEM. */
int viewer_data_write(FILE *out, const struct profile *profile, const struct profile *base, struct error *err);

/* `text` must be valid UTF-8. */
void viewer_data_write_string(FILE *out, const char *text);

#endif
