#include "tests/bench/stack_urn.h"

#include "base/macros.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MAX_SPLICE_ATTEMPTS = 10000 }; /* a profile of a few stacks runs out of new ones */

double stack_urn_samples_of(const struct profile *profile, int64_t count, int64_t value) {
    int64_t period = profile_get_info(profile)->period;
    return period > 1 ? (double)value / (double)period : (double)count;
}

static uint32_t repeat(struct stack_urn *urn, uint32_t stack) {
    buffer_append(&urn->repeats, &stack, sizeof stack);
    assert(!urn->repeats.failed);
    return stack;
}

static void note_stack(struct stack_urn *urn, double count_per_value) {
    if (!ARRAY_RESERVE(urn->counts_per_value, urn->capacity, urn->count + 1))
        abort();
    urn->counts_per_value[urn->count++] = count_per_value;
}

struct stack_urn stack_urn_of(struct profile *real) {
    struct stack_urn urn = {.stacks = real};
    size_t seen_once = 0;
    for (uint32_t i = 0; i < profile_stack_count(real); i++) {
        struct profile_stack stack = profile_stack_at(real, i);
        long samples = lround(stack_urn_samples_of(real, stack.count, stack.value));
        seen_once += samples <= 1;
        for (; samples > 1; samples--)
            repeat(&urn, i);
        note_stack(&urn, (double)stack.count / (double)MAX(stack.value, 1));
        urn.deepest = MAX(urn.deepest, stack.depth);
    }
    urn.exponent = (double)seen_once / (double)profile_stack_count(real);
    return urn;
}

void stack_urn_free(struct stack_urn *urn) {
    profile_free(urn->stacks);
    free(urn->counts_per_value);
    buffer_free(&urn->repeats);
}

size_t stack_urn_sample_count(const struct stack_urn *urn) {
    return urn->count + urn->repeats.size / sizeof(uint32_t);
}

static size_t random_below(struct stack_urn *urn, size_t limit) {
    urn->draws++;
    return XXH3_64bits(&urn->draws, sizeof urn->draws) % limit;
}

/* Whether it has added a stack. */
static bool try_splice(struct stack_urn *urn) {
    size_t known = urn->count;
    size_t inner_index = random_below(urn, known);
    struct profile_stack inner = profile_stack_at(urn->stacks, inner_index);
    struct profile_stack outer = profile_stack_at(urn->stacks, random_below(urn, known));
    if (inner.depth == 0)
        return false;
    size_t kept = random_below(urn, inner.depth), joint = 0;
    while (joint < outer.depth && outer.frames[joint] != inner.frames[kept])
        joint++;
    size_t depth = kept + outer.depth - joint;
    if (joint == outer.depth || depth > urn->deepest)
        return false;
    uint32_t frames[PROFILE_MAX_DEPTH], labels[STACK_MAX_LABELS];
    memcpy(frames, inner.frames, kept * sizeof *frames);
    memcpy(frames + kept, outer.frames + joint, (outer.depth - joint) * sizeof *frames);
    for (size_t i = 0; i < outer.label_count; i++)
        labels[i] = outer.labels[i];
    struct profile_stack spliced = {frames, depth, .count = 1, .labels = labels, .label_count = outer.label_count};
    profile_add_stack(urn->stacks, &spliced);
    if (profile_stack_count(urn->stacks) == known)
        return false;
    note_stack(urn, urn->counts_per_value[inner_index]);
    return true;
}

/* A stack of n samples has the weight n - d, and a new one d for each known one. */
uint32_t stack_urn_draw(struct stack_urn *urn) {
    size_t known = urn->count;
    size_t place = random_below(urn, stack_urn_sample_count(urn));
    if (place >= known)
        return repeat(urn, ((const uint32_t *)(const void *)urn->repeats.bytes)[place - known]);
    for (int i = 0; (double)place < urn->exponent * (double)known && i < MAX_SPLICE_ATTEMPTS; i++)
        if (try_splice(urn))
            return (uint32_t)known;
    return repeat(urn, (uint32_t)random_below(urn, known));
}
