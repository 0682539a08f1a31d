/* Whether a method has grown enough between two profiles to fail a build. docs/diff.md has the reasoning. */
#ifndef DOTPROF_PROFILE_REGRESSION_H
#define DOTPROF_PROFILE_REGRESSION_H

#include "daemon/profile/profile.h"

/* Of all the methods of all the profiles together, the most by which sampling noise alone fails a comparison. */
#define REGRESSION_FALSE_ALARMS 0.01

struct regression_rule {
    double share;        /* of the base's total, which a method's growth must pass */
    double false_alarms; /* this pair's part of REGRESSION_FALSE_ALARMS */
};

/* Amounts are scaled as for a diff. */
struct growth {
    char *name;
    double before;
    double after;
    enum growth_verdict {
        GROWTH_REGRESSION,
        GROWTH_CHANCE,  /* it rests on too few samples */
        GROWTH_MACHINE, /* the rest of the program was about as much slower, or is too small to tell */
        GROWTH_MOVED,   /* its callers or callees shrank by about as much */
    } verdict;
};

/* The methods that grew by more than the rule's share: regressions first, then by size. */
struct growths {
    struct growth *rows;
    size_t count;
    size_t regressions;
    double base_total;
};

/* Goes by the methods of a text comparison. Returns 0 or -ENOMEM; free the result in either case. */
int regression_find(const struct profile *base, const struct profile *profile, struct regression_rule rule,
                    struct growths *growths, struct error *err);
void growths_free(struct growths *growths);

#endif
