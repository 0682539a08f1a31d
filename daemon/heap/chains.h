/* Sums by chain of frames, for a profile. Chains are built a frame at a time, fold where they repeat themselves, and
 * are bounded in number and length. */
#ifndef DOTPROF_HEAP_CHAINS_H
#define DOTPROF_HEAP_CHAINS_H

#include "base/map.h"
#include "daemon/profile/profile.h"

/* Ends a chain that could not be made longer, and stands for all that would have followed. */
#define HEAP_FRAME_REST "[further down]"

enum {
    HEAP_EMPTY_CHAIN = 0,
    HEAP_CHAIN_MAX_FRAMES = 128,
    HEAP_CHAINS_MAX_COST = 4000000, /* a chain costs its frames, and a few more */
};

struct heap_chain {
    uint32_t shorter; /* without the last frame */
    uint32_t frame;
    uint32_t rest; /* the chain that adds HEAP_FRAME_REST; itself if it ends so; 0 until it is needed */
    uint16_t length;
    uint16_t distinct; /* frames */
    int64_t count;
    int64_t value;
};

struct heap_chains {
    struct profile *profile; /* borrowed; it has the frames */
    struct heap_chain *all;
    size_t count;
    size_t capacity;
    struct map steps; /* a chain and a frame, to a chain */
    size_t cost;
    bool failed; /* for want of memory. It stays set, so go on and check at the end. */
};

/* False if out of memory. Close it in either case. */
bool heap_chains_open(struct heap_chains *chains, struct profile *profile);
void heap_chains_close(struct heap_chains *chains);

/* The chain that `frame` makes of `chain`. That is a shorter one if it ends in the same frame and lacks none that
 * `chain` has: A;B;A;B and A give A;B;A. A new chain is made only while all cost less than `allowance`. */
uint32_t heap_chains_extend(struct heap_chains *chains, uint32_t chain, uint32_t frame, size_t allowance);

static inline void heap_chains_add(struct heap_chains *chains, uint32_t chain, int64_t count, int64_t value) {
    chains->all[chain].count += count;
    chains->all[chain].value += value;
}

/* Adds the sums to the profile. Returns 0 or -ENOMEM. */
int heap_chains_finish(struct heap_chains *chains, struct error *err);

#endif
