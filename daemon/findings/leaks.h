/* What the two rules on leaks share. */
#ifndef DOTPROF_FINDINGS_LEAKS_H
#define DOTPROF_FINDINGS_LEAKS_H

#include "daemon/findings/exam.h"
#include "daemon/findings/growth.h"

/* The arguments are those of a growth_search. */
bool leak_find(const struct exam *exam, int channel, int only_with, struct growth *growth);

/* One that has grown for only minutes is suspected, since a cache that fills looks the same. */
struct finding leak_finding(const struct exam *exam, enum finding_kind kind, const struct growth *growth);

/* What gained most in a level over the finding's time. */
struct comparison_of_sites leak_compare(struct exam *exam, enum profile_type type, const struct finding *finding,
                                        stack_test *wanted);

#endif
