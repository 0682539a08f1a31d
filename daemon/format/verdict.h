/* What `diff --fail-above` says of one type of profile. */
#ifndef DOTPROF_FORMAT_VERDICT_H
#define DOTPROF_FORMAT_VERDICT_H

#include "daemon/profile/regression.h"

#include <stdio.h>

/* `profile` is the later one, and gives the units. */
void verdict_write(FILE *out, const struct profile *profile, double share, const struct growths *growths);

#endif
