#include "daemon/heap/chains.h"

#include "base/buffer.h"
#include "intern/frame_table.h"

#include <stdlib.h>

enum { STEP_COST = 8 }; /* about its memory, in frames */

bool heap_chains_open(struct heap_chains *chains, struct profile *profile) {
    *chains = (struct heap_chains){profile, calloc(1, sizeof *chains->all), .count = 1, .capacity = 1};
    return chains->all != NULL;
}

void heap_chains_close(struct heap_chains *chains) {
    free(chains->all);
    map_free(&chains->steps);
    *chains = (struct heap_chains){0};
}

static uint32_t make(struct heap_chains *chains, uint32_t shorter, uint32_t frame, bool is_new_frame) {
    if (frame == FRAME_OVERFLOW || !ARRAY_RESERVE(chains->all, chains->capacity, chains->count + 1)) {
        chains->failed = true;
        return shorter;
    }
    const struct heap_chain *from = &chains->all[shorter];
    chains->all[chains->count] = (struct heap_chain){shorter, frame, .length = (uint16_t)(from->length + 1),
                                                     .distinct = (uint16_t)(from->distinct + is_new_frame)};
    chains->cost += from->length + STEP_COST;
    return (uint32_t)chains->count++;
}

static uint32_t rest_of(struct heap_chains *chains, uint32_t chain) {
    if (chains->all[chain].rest == 0) {
        uint32_t rest = make(chains, chain, profile_frame(chains->profile, HEAP_FRAME_REST, NULL), true);
        chains->all[chain].rest = chains->all[rest].rest = rest;
    }
    return chains->all[chain].rest;
}

static uint64_t key_of(uint32_t chain, uint32_t frame) {
    return (uint64_t)chain << 32 | frame;
}

static uint32_t take_new_step(struct heap_chains *chains, uint32_t chain, uint32_t frame, bool is_allowed) {
    uint32_t same = chain;
    while (same != HEAP_EMPTY_CHAIN && chains->all[same].frame != frame)
        same = chains->all[same].shorter;
    bool folds = same != HEAP_EMPTY_CHAIN && chains->all[same].distinct == chains->all[chain].distinct;
    if (!folds && (!is_allowed || chains->all[chain].length + 1 >= HEAP_CHAIN_MAX_FRAMES))
        return rest_of(chains, chain);
    uint32_t next = folds ? same : make(chains, chain, frame, same == HEAP_EMPTY_CHAIN);
    if (is_allowed) {
        chains->cost += STEP_COST;
        chains->failed |= !map_put(&chains->steps, key_of(chain, frame), next);
    }
    return next;
}

uint32_t heap_chains_extend(struct heap_chains *chains, uint32_t chain, uint32_t frame, size_t allowance) {
    const uint64_t *known = map_find(&chains->steps, key_of(chain, frame));
    if (known != NULL)
        return (uint32_t)*known;
    if (chains->failed || (chain != HEAP_EMPTY_CHAIN && chains->all[chain].rest == chain))
        return chain;
    return take_new_step(chains, chain, frame, chains->cost < allowance);
}

int heap_chains_finish(struct heap_chains *chains, struct error *err) {
    map_free(&chains->steps);
    bool is_cut = false;
    for (uint32_t id = 1; id < chains->count; id++) {
        if (chains->all[id].count == 0)
            continue;
        uint32_t frames[HEAP_CHAIN_MAX_FRAMES];
        size_t depth = 0;
        for (uint32_t chain = id; chain != HEAP_EMPTY_CHAIN; chain = chains->all[chain].shorter)
            frames[depth++] = chains->all[chain].frame;
        profile_add(chains->profile, frames, depth, chains->all[id].count, chains->all[id].value);
        is_cut |= chains->all[id].rest == id;
    }
    if (chains->failed || profile_get_info(chains->profile)->stacks_overflowed > 0)
        return error_out_of_memory(err);
    const char *note = "Some chains are too long or too varied to list, and end in " HEAP_FRAME_REST
                       ". The totals above that frame are exact.";
    return is_cut ? profile_add_note(chains->profile, note, err) : 0;
}
