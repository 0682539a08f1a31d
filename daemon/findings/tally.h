/* Sums stacks by their site, to find the method, and the line in it, that answers for most. */
#ifndef DOTPROF_FINDINGS_TALLY_H
#define DOTPROF_FINDINGS_TALLY_H

#include "base/map.h"
#include "daemon/findings/finding.h"
#include "daemon/profile/sites.h"
#include "daemon/profile/thread_dump.h"

/* A stack with its site. */
struct placed_stack {
    const struct profile *profile;
    struct profile_stack stack;
    size_t level; /* of the site */
    bool is_own;
};

/* The thread must have a frame. */
struct placed_stack thread_place(const struct sites *sites, const struct dumped_thread *thread);
struct site stack_site(const struct placed_stack *placed);

/* Whether a frame's name begins so, among the first `depth` from the leaf. */
bool stack_has_frame(const struct placed_stack *placed, size_t depth, const char *beginning);

/* All zeros is empty. Past its limit, or without memory, a new site counts only in the totals. */
struct tally {
    struct map places;
    struct tallied *rows;
    size_t count, capacity;
    double total; /* these two are of all sites */
    double base_total;
};

typedef bool stack_test(const struct placed_stack *placed, const void *context);

/* A negative amount is of the base: the same site before. */
void tally_add(struct tally *tally, const struct placed_stack *placed, double amount);

/* Adds the stacks that pass, per second unless the profile is a level. `profile` and `wanted` may be NULL. */
void tally_add_profile(struct tally *tally, const struct profile *profile, bool is_base, stack_test *wanted,
                       const void *context);

struct culprit {
    struct site site; /* the line of the method that gained most */
    double amount;    /* this and the next are the whole method's */
    double base;
    double share;       /* of what all methods that gained, gained */
    char leaf[256];     /* the innermost frame of that line's largest stack */
    struct site caller; /* if the method is a helper that throws or waits for others: the line behind most of it */
};

/* The method that gained most over the base. Its `share` is 0 if none gained. */
struct culprit tally_culprit(const struct tally *tally);

/* The same for the only line that the base lacks. Its `share` is 0 if there is none, or several. */
struct culprit tally_newcomer(const struct tally *tally);

void tally_free(struct tally *tally);

#endif
