/* --focus and --ignore: choosing stacks by the names of their frames, as pprof does. */
#ifndef DOTPROF_PROFILE_FILTER_H
#define DOTPROF_PROFILE_FILTER_H

#include "daemon/profile/profile.h"

struct profile_filter;

/* A stack is kept if some frame matches `focus` and none matches `ignore`; either may be NULL. A frame matches a
 * pattern that its name contains, either as plain text (so `Byte[]` and `[GC]` mean what they say) or as an extended
 * regular expression. One with a `[` is an expression only if it also has one of \ ^ $ *. Letter case is ignored.
 * Returns 0, -EINVAL for an empty pattern, or -ENOMEM. */
int profile_filter_new(const char *focus, const char *ignore, struct profile_filter **filter, struct error *err);
void profile_filter_free(struct profile_filter *filter);

/* Gives a new profile, which the caller frees, with the stacks that pass. Returns 0 or -ENOMEM. */
int profile_filter_apply(const struct profile_filter *filter, const struct profile *profile, struct profile **kept,
                         struct error *err);

#endif
