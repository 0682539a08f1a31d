#include "daemon/profile/inlining.h"

#include "base/error.h"
#include "base/macros.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/diff.h"
#include "daemon/profile/heap_roots.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/sites.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

/* What a method may keep and still count as vanished: some callers, or older code, go on calling it. */
#define KEPT_OF_SHARE 0.2
#define KEPT_OF_RATE 0.5

enum { NAMED_METHODS = 3, NAME_BYTES = 90 };

/* Amounts are scaled as for a diff. */
struct function_tally {
    double total;
    size_t last_stack; /* the number, from 1, of the last stack added to `total` */
    double own;        /* of the stacks that it answers for */
    double inherited;  /* of those that it would answer for without the vanished methods */
    double verdict;    /* of what it leaves to callers: the part that they took over, less the rest */
    uint32_t twin;     /* the same function in the other profile; 0 if there is none */
    bool has_vanished;
    bool is_inlined;
};

struct side {
    const struct profile *profile;
    struct sites sites;
    struct function_tally *functions; /* by frame; only a function's is used */
};

/* The level of the frame that answers for a stack. Tables go by sites, and the viewer by innermost methods. */
typedef size_t answer_rule(const struct sites *sites, const struct profile_stack *stack);

static struct function_tally *tally_of(const struct side *side, uint32_t frame) {
    return &side->functions[profile_frame_function(side->profile, frame)];
}

static double amount_of(const struct side *side, const struct profile_stack *stack) {
    return (double)stack->value * diff_scale(side->profile);
}

static bool side_open(struct side *side, const struct profile *profile, const struct profile *other) {
    side->profile = profile;
    side->functions = calloc(profile_frame_count(profile), sizeof *side->functions);
    if (side->functions == NULL || !sites_open(&side->sites, profile))
        return false;
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++)
        if (profile_frame_function(profile, frame) == frame)
            side->functions[frame].twin =
                profile_find_frame(other, profile_frame_name(profile, frame), profile_frame_module(profile, frame));
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        double amount = amount_of(side, &stack);
        for (size_t level = 0; level < stack.depth; level++) {
            struct function_tally *function = tally_of(side, stack.frames[level]);
            function->total += function->last_stack != i + 1 ? amount : 0;
            function->last_stack = i + 1;
        }
    }
    return true;
}

static void side_close(struct side *side) {
    sites_close(&side->sites);
    free(side->functions);
}

static struct function_tally twin_of(const struct function_tally *function, const struct side *other) {
    return function->twin != 0 ? other->functions[function->twin] : (struct function_tally){0};
}

static double whole_of(const struct side *side) {
    return (double)profile_total_value(side->profile) * diff_scale(side->profile);
}

static void mark_vanished(const struct side *side, const struct side *other) {
    double kept = MIN(KEPT_OF_RATE, KEPT_OF_SHARE * whole_of(other) / MAX(whole_of(side), DBL_MIN));
    for (uint32_t frame = 0; frame < profile_frame_count(side->profile); frame++) {
        struct function_tally *function = &side->functions[frame];
        double left = twin_of(function, other).total;
        function->has_vanished = profile_frame_is_method(side->profile, frame) && left < kept * function->total &&
                                 !diff_may_be_chance(side->profile, function->total, other->profile, left);
    }
}

static void tally_own(const struct side *side, answer_rule *rule) {
    for (uint32_t frame = 0; frame < profile_frame_count(side->profile); frame++)
        side->functions[frame].own = side->functions[frame].inherited = side->functions[frame].verdict = 0;
    for (size_t i = 0; i < profile_stack_count(side->profile); i++) {
        struct profile_stack stack = profile_stack_at(side->profile, i);
        if (stack.depth > 0)
            tally_of(side, stack.frames[rule(&side->sites, &stack)])->own += amount_of(side, &stack);
    }
}

/* In a stack that a vanished method answers for: who would without those, and the levels of the ones in between. */
struct succession {
    struct function_tally *heir; /* NULL if there is none */
    size_t first;
    size_t end;
};

static struct succession succession_of(const struct side *side, answer_rule *rule, const struct profile_stack *stack) {
    size_t first = stack->depth > 0 ? rule(&side->sites, stack) : 0;
    if (stack->depth == 0 || !tally_of(side, stack->frames[first])->has_vanished)
        return (struct succession){0};
    uint32_t frames[PROFILE_MAX_DEPTH];
    uint16_t levels[PROFILE_MAX_DEPTH];
    struct profile_stack rest = {.frames = frames};
    for (size_t level = 0; level < stack->depth; level++) {
        levels[rest.depth] = (uint16_t)level;
        frames[rest.depth] = stack->frames[level];
        rest.depth += !tally_of(side, stack->frames[level])->has_vanished;
    }
    if (rest.depth == 0)
        return (struct succession){0};
    size_t heir = rule(&side->sites, &rest);
    return (struct succession){profile_frame_is_method(side->profile, frames[heir]) ? tally_of(side, frames[heir])
                                                                                    : NULL,
                               first, MAX(levels[heir], first + 1)};
}

/* Inlined code is faster, so a caller need not gain all. Unoptimised code is so slow that it may gain only in share. */
static bool has_taken_over(const struct side *side, const struct function_tally *heir, const struct side *other) {
    double now = twin_of(heir, other).own;
    double gain = now - heir->own;
    if (profile_unoptimized_share(side->profile) > 2 * profile_unoptimized_share(other->profile))
        return now * whole_of(side) > (heir->own + heir->inherited / 10) * whole_of(other);
    return gain >= heir->inherited / 2 ||
           (gain >= heir->inherited / 10 && !diff_may_be_chance(side->profile, heir->own, other->profile, now));
}

static void weigh_successions(const struct side *side, const struct side *other, answer_rule *rule) {
    for (size_t i = 0; i < profile_stack_count(side->profile); i++) {
        struct profile_stack stack = profile_stack_at(side->profile, i);
        struct function_tally *heir = succession_of(side, rule, &stack).heir;
        if (heir != NULL)
            heir->inherited += amount_of(side, &stack);
    }
    for (size_t i = 0; i < profile_stack_count(side->profile); i++) {
        struct profile_stack stack = profile_stack_at(side->profile, i);
        struct succession succession = succession_of(side, rule, &stack);
        bool is_taken = succession.heir != NULL && has_taken_over(side, succession.heir, other);
        for (size_t level = succession.first; level < succession.end; level++)
            tally_of(side, stack.frames[level])->verdict += (is_taken ? 1 : -1) * amount_of(side, &stack);
    }
}

/* Marks, on both sides, the methods of `side` that are inlined in `other`. */
static void mark_inlined(const struct side *side, const struct side *other, answer_rule *rule) {
    weigh_successions(side, other, rule);
    for (uint32_t frame = 0; frame < profile_frame_count(side->profile); frame++) {
        struct function_tally *function = &side->functions[frame];
        function->is_inlined |= function->has_vanished && function->verdict > 0;
        if (function->twin != 0)
            other->functions[function->twin].is_inlined |= function->is_inlined;
    }
}

static void judge(const struct side sides[2]) {
    answer_rule *const rules[] = {sites_find, sites_innermost_method};
    mark_vanished(&sides[0], &sides[1]);
    mark_vanished(&sides[1], &sides[0]);
    for (size_t i = 0; i < ARRAY_LENGTH(rules); i++) {
        tally_own(&sides[0], rules[i]);
        tally_own(&sides[1], rules[i]);
        mark_inlined(&sides[0], &sides[1], rules[i]);
        mark_inlined(&sides[1], &sides[0], rules[i]);
    }
}

struct inlined_names {
    size_t count;
    struct inlined_name {
        const char *text;
        double rank; /* the user's methods first, then by share */
    } largest[NAMED_METHODS + 1];
};

static void gather_names(const struct side *side, struct inlined_names *names) {
    for (uint32_t frame = 0; frame < profile_frame_count(side->profile); frame++) {
        const struct function_tally *function = &side->functions[frame];
        if (!function->is_inlined || !function->has_vanished)
            continue;
        double rank = sites_is_own(&side->sites, frame) + function->total / whole_of(side);
        size_t place = MIN(names->count, NAMED_METHODS);
        for (; place > 0 && names->largest[place - 1].rank < rank; place--)
            names->largest[place] = names->largest[place - 1];
        names->largest[place] = (struct inlined_name){profile_frame_name(side->profile, frame), rank};
        names->count++;
    }
}

static int add_note(struct profile *profile, const struct inlined_names *names, struct error *err) {
    char note[PROFILE_WARNING_SIZE];
    int length =
        snprintf(note, sizeof note, "Probably inlined in one of the ranges, so counted with the caller in both:");
    for (size_t i = 0; i < MIN(names->count, NAMED_METHODS); i++)
        length += snprintf(note + length, sizeof note - (size_t)length, "%s %.*s", i > 0 ? "," : "", NAME_BYTES,
                           brief_name_within(names->largest[i].text, NAME_BYTES).text);
    if (names->count > NAMED_METHODS)
        length += snprintf(note + length, sizeof note - (size_t)length, " and %zu more", names->count - NAMED_METHODS);
    snprintf(note + length, sizeof note - (size_t)length, ".");
    return profile_add_note(profile, note, err);
}

static bool is_kept(uint32_t frame, const void *side) {
    return !tally_of(side, frame)->is_inlined;
}

static int copy_without_inlined(const struct side *side, struct profile **copy, struct error *err) {
    *copy = profile_new(profile_get_type(side->profile), PROFILE_NO_LIMIT);
    return *copy != NULL ? profile_merge_frames(*copy, side->profile, is_kept, side, err) : error_out_of_memory(err);
}

static int fold(struct comparison *comparison, const struct side sides[2], struct error *err) {
    struct inlined_names names = {0};
    gather_names(&sides[0], &names);
    gather_names(&sides[1], &names);
    if (names.count == 0)
        return 0;
    if (copy_without_inlined(&sides[0], &comparison->copies[0], err) < 0 ||
        copy_without_inlined(&sides[1], &comparison->copies[1], err) < 0)
        return err->code;
    comparison->base = comparison->copies[0];
    comparison->profile = comparison->copies[1];
    return add_note(comparison->copies[1], &names, err);
}

static int steady_roots(struct comparison *comparison, struct error *err) {
    if (heap_roots_make_steady(comparison->base, &comparison->copies[0], err) < 0 ||
        heap_roots_make_steady(comparison->profile, &comparison->copies[1], err) < 0)
        return err->code;
    comparison->base = comparison->copies[0];
    comparison->profile = comparison->copies[1];
    return 0;
}

int comparison_open(struct comparison *comparison, const struct profile *base, const struct profile *profile,
                    struct error *err) {
    *comparison = (struct comparison){base, profile, {NULL, NULL}};
    if (base != NULL && profile_get_type(profile) == PROFILE_HOLDERS)
        return steady_roots(comparison, err);
    /* What a snapshot shows is not changed by the JIT. */
    if (base == NULL || profile_get_type(profile) >= PROFILE_TYPE_COUNT)
        return 0;
    struct side sides[2] = {0};
    bool is_open = side_open(&sides[0], base, profile) && side_open(&sides[1], profile, base);
    if (is_open)
        judge(sides);
    int rc = is_open ? fold(comparison, sides, err) : error_out_of_memory(err);
    side_close(&sides[0]);
    side_close(&sides[1]);
    return rc;
}

void comparison_close(struct comparison *comparison) {
    profile_free(comparison->copies[0]);
    profile_free(comparison->copies[1]);
    *comparison = (struct comparison){0};
}
