/* How pprof spells a profile's facts. Shared by the writer and the reader; history depends on it. */
#ifndef DOTPROF_FORMAT_PPROF_FACTS_H
#define DOTPROF_FORMAT_PPROF_FACTS_H

#include "daemon/profile/profile.h"

struct buffer;

/* Appends the profile's comments, each with a NUL: the source and the warnings for people, then the facts for
 * pprof_facts_read. Those start with '#', which keeps them out of pprof's reports. */
void pprof_facts_write(const struct profile *profile, struct buffer *comments);

/* Takes one comment, and may change its text. What it does not know is ignored. Returns 0 or -errno. */
int pprof_facts_read(struct profile *profile, char *comment, struct error *err);

#endif
