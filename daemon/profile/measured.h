/* A profile's methods with their sampling errors. The methods and the scale are those of a text comparison. */
#ifndef DOTPROF_PROFILE_MEASURED_H
#define DOTPROF_PROFILE_MEASURED_H

#include "daemon/profile/flat.h"
#include "daemon/profile/sites.h"

/* A scaled amount, and its variance if samples are Poisson events. */
struct measure {
    double amount;
    double variance;
};

struct measured {
    const struct profile *profile; /* by function, and without what is idle */
    struct sites sites;
    struct measure *methods; /* by frame: of the stacks that it answers for */
    struct measure total;
    double scale;
    struct profile *busy;
    struct flat_profile flat;
};

/* Starts from zeros. Returns 0 or -ENOMEM; close it in either case. */
int measured_open(struct measured *side, const struct profile *profile, struct error *err);
void measured_close(struct measured *side);

/* The frame in `other` of the same function; 0 if there is none. */
uint32_t measured_twin(const struct measured *side, uint32_t frame, const struct measured *other);

/* Whether its values are the lengths of waits, and not samples of time. */
bool measured_is_waiting_time(const struct profile *profile);

#endif
