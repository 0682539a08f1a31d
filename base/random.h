/* Seedable random numbers (SplitMix64) for sampling and tests. Not for secrets. */
#ifndef DOTPROF_BASE_RANDOM_H
#define DOTPROF_BASE_RANDOM_H

#include <stdint.h>

struct random {
    uint64_t state; /* any value is a good seed */
};

static inline uint64_t random_next(struct random *random) {
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* In [0, bound); `bound` is not 0. */
static inline uint64_t random_below(struct random *random, uint64_t bound) {
    return random_next(random) % bound;
}

/* In [0, 1). */
static inline double random_fraction(struct random *random) {
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

#endif
