/* Whether two profiles can decide a build. A flaw in the base fakes a regression, and one in the other hides it. */
#ifndef DOTPROF_FILES_FITNESS_H
#define DOTPROF_FILES_FITNESS_H

#include "daemon/files/profiles.h"

/* Each returns 0, or -ENODATA with the reason. */

/* A flaw may be as large as `share`, the growth that is to be told. */
int fitness_check(const struct profile *profile, double share, struct error *err);
int fitness_check_pair(const struct profile *base, const struct profile *profile, struct error *err);

/* Whether it is empty, and comes from a trace with no event of its kind. */
bool fitness_lacks_events(const struct profile *profile);

#endif
