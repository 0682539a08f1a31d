/* Carries a real profile on: it gives further samples, whose distinct stacks grow as the real ones did.
 *
 * This is a Pitman-Yor process. Where a share d of the real stacks was seen only once, n samples have about n^d stacks.
 * A known stack comes as often as it has so far. A new one joins the leaf end of one stack to the root end of another,
 * at a frame that both have, so each call in it is a real call. */
#ifndef DOTPROF_TESTS_BENCH_STACK_URN_H
#define DOTPROF_TESTS_BENCH_STACK_URN_H

#include "base/buffer.h"
#include "daemon/profile/profile.h"

struct stack_urn {
    struct profile *stacks;   /* the real ones, and then the new ones. Their amounts mean nothing */
    double *counts_per_value; /* of each: for alloc, one over the size of its objects */
    size_t count;
    size_t capacity;
    double exponent; /* d */
    size_t deepest;
    struct buffer repeats; /* of uint32_t: the stack of each sample that was not its first */
    uint64_t draws;
};

/* How many samples or events an amount stands for. */
double stack_urn_samples_of(const struct profile *profile, int64_t count, int64_t value);

/* Takes over `real`, which has at least one stack and no limit. */
struct stack_urn stack_urn_of(struct profile *real);
void stack_urn_free(struct stack_urn *urn);

/* The real ones, and those drawn. */
size_t stack_urn_sample_count(const struct stack_urn *urn);
/* The index of the next sample's stack. */
uint32_t stack_urn_draw(struct stack_urn *urn);

#endif
