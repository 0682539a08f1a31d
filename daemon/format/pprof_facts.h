/* How pprof spells a profile's facts. Shared by the writer and the reader; history depends on it. */
#ifndef DOTPROF_FORMAT_PPROF_FACTS_H
#define DOTPROF_FORMAT_PPROF_FACTS_H

#include "daemon/profile/profile.h"

struct buffer;

/* Appends the profile's comments, each with a NUL: the source and the warnings for people, then the facts for
 * pprof_facts_read. Those start with '#', which keeps them out of pprof's reports. */
void pprof_facts_write(const struct profile *profile, struct buffer *comments);

/* Appends the comment on a source file, whose path is that string of the pprof's. */
void pprof_facts_write_file(const struct source_file *file, int64_t path_string, struct buffer *comments);

/* For such a comment, fills in the link and the checksum, which then lie in its changed text, and returns the string of
 * the path. For any other, returns 0. */
uint64_t pprof_facts_read_file(char *comment, struct source_file *file);

/* The same pair for the source text of a location. Any other comment gives NULL. */
void pprof_facts_write_text(const char *text, uint64_t location_id, struct buffer *comments);
const char *pprof_facts_read_text(const char *comment, uint64_t *location_id);

/* Takes one comment, and may change its text. What it does not know is ignored. Returns 0 or -errno. */
int pprof_facts_read(struct profile *profile, char *comment, struct error *err);

#endif
