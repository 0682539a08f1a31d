#include "daemon/unwind/walk.h"

#include "base/macros.h"
#include "daemon/symbols/symbols_map.h"
#include "nettrace/runtime_events.h"

#include <string.h>

/* Where the ucontext_t of a signal keeps them. */
enum { SIGNAL_FP = 120, SIGNAL_SP = 160, SIGNAL_IP = 168 };

static const struct unwind_rule BY_FRAME_POINTER = {RULE_OFFSET, REGISTER_FP, 2 * WORD, -2 * WORD, 0, 0};

/* What is known of the code at an address. */
struct place {
    bool is_code;
    bool is_awaited;
    bool is_method;
    enum runtime_tier tier;
    struct unwind_rule rule;
};

static bool is_tier_0(enum runtime_tier tier) {
    return tier == TIER_0 || tier == TIER_0_INSTRUMENTED;
}

/* A look-up makes the symbols want a newer map. A method would answer for itself, so the byte before it is asked. */
static bool awaits_map(const struct walker *walker, uint64_t address, int64_t time_ns) {
    struct symbol symbol;
    symbols_lookup(walker->symbols, address, time_ns, &symbol);
    return !symbol.final;
}

static struct place place_outside_methods(const struct walker *walker, uint64_t address, int64_t time_ns) {
    struct symbol symbol = {.kind = SYMBOL_UNLISTED};
    if (!walker->is_early)
        symbols_lookup(walker->symbols, address, time_ns, &symbol);
    bool is_stub = symbol.kind == SYMBOL_STUB;
    return (struct place){true, !is_stub, !is_stub, .rule.kind = is_stub ? RULE_STUB : RULE_UNKNOWN};
}

static struct place place_of(const struct walker *walker, uint64_t address, int64_t time_ns) {
    struct method_body body = {0};
    bool has_body = symbols_find_body(walker->symbols, address, time_ns, &body);
    const struct mapping *mapping = memory_map_find(symbols_map(walker->symbols), address);
    struct place place = {has_body || mapping != NULL, .is_method = has_body, .tier = body.tier};
    if (mapping == NULL) {
        place.is_awaited = walker->is_early || awaits_map(walker, has_body ? body.start - 1 : address, time_ns);
        return place;
    }
    if (!has_body && mapping->kind == SYMBOL_STUB)
        return place_outside_methods(walker, address, time_ns);
    uint32_t owner = (uint32_t)(has_body ? body.start * 31 + body.size : mapping->inode);
    const struct unwind_rule *rule = rule_table_find(walker->rules, address, owner);
    if (rule != NULL)
        place.rule = *rule;
    else
        rule_table_want(walker->rules, (struct rule_want){address, owner, body});
    place.is_awaited = rule == NULL;
    place.is_method |= mapping->kind == SYMBOL_ASSEMBLY;
    return place;
}

bool walk_still_awaits(const struct walker *walker, uint64_t awaited, int64_t time_ns) {
    return place_of(walker, awaited, time_ns).is_awaited;
}

struct walking {
    const struct walker *walker;
    const struct stack_copy *copy;
    struct walk *walk;
    uint64_t ip;
    uint64_t sp;
    uint64_t fp;
    bool is_exact;      /* `ip` is no return address */
    struct place place; /* of `ip` */
};

static bool read_word(const struct stack_copy *copy, uint64_t address, uint64_t *word) {
    uint64_t offset = address - copy->registers[REGISTER_SP];
    if (offset >= copy->size || copy->size - offset < WORD)
        return false;
    memcpy(word, copy->bytes + offset, WORD);
    return true;
}

static bool emit(struct walk *walk, uint64_t address) {
    if (walk->depth == WALK_MAX_DEPTH)
        return false;
    walk->addresses[walk->depth++] = address;
    return true;
}

/* False if it is no code. */
static bool arrive(struct walking *walking, uint64_t ip, bool is_exact) {
    uint64_t address = (ip - !is_exact) & INT64_MAX;
    walking->ip = ip;
    walking->is_exact = is_exact;
    walking->place = place_of(walking->walker, address, walking->copy->time_ns);
    if (walking->place.is_awaited && walking->walk->awaited == 0)
        walking->walk->awaited = address;
    return walking->place.is_code;
}

static bool base_of(const struct walking *walking, unsigned number, uint64_t *value) {
    *value = number == REGISTER_SP   ? walking->sp
             : number == REGISTER_FP ? walking->fp
                                     : walking->copy->registers[number];
    return number == REGISTER_SP || number == REGISTER_FP || walking->walk->depth == 1;
}

static bool step_by_rule(struct walking *walking, struct unwind_rule rule) {
    uint64_t cfa = 0;
    uint64_t ip = 0;
    if (!base_of(walking, rule.base, &cfa))
        return false;
    cfa += (uint64_t)(int64_t)rule.cfa_offset;
    if (rule.kind == RULE_INDIRECT && !read_word(walking->copy, cfa, &cfa))
        return false;
    cfa += (uint64_t)(int64_t)rule.addend;
    if (cfa <= walking->sp || !read_word(walking->copy, cfa - WORD, &ip))
        return false;
    /* A table may go on naming the slot after the register has been popped from it. */
    uint64_t saved_fp = cfa + (uint64_t)(int64_t)rule.fp_offset;
    if (rule.fp_offset != 0 && saved_fp >= walking->sp)
        (void)read_word(walking->copy, saved_fp, &walking->fp);
    walking->sp = cfa;
    return arrive(walking, ip, false);
}

static bool step_out_of_signal(struct walking *walking) {
    uint64_t context = walking->sp;
    uint64_t ip = 0;
    return read_word(walking->copy, context + SIGNAL_IP, &ip) &&
           read_word(walking->copy, context + SIGNAL_FP, &walking->fp) &&
           read_word(walking->copy, context + SIGNAL_SP, &walking->sp) && walking->sp > context &&
           arrive(walking, ip, true);
}

/* A stub pushes one word at most. */
static bool step_out_of_stub(struct walking *walking) {
    for (int32_t bytes = WORD; bytes <= 2 * WORD; bytes += WORD) {
        struct walking trial = *walking;
        if (step_by_rule(&trial, (struct unwind_rule){RULE_OFFSET, REGISTER_SP, .cfa_offset = bytes})) {
            *walking = trial;
            return true;
        }
    }
    return false;
}

/* Code that is not optimised always has a frame pointer. Other methods nearly always have one if they call anything. */
static bool step_by_guess(struct walking *walking) {
    const struct place *place = &walking->place;
    bool has_frame = is_tier_0(place->tier) || place->tier == TIER_MINIMAL || place->tier == TIER_1_OSR;
    if (!has_frame && (walking->is_exact || !place->is_method) && !emit(walking->walk, WALK_GAP))
        return false;
    walking->walk->is_guessed |= !has_frame && place->is_method;
    return step_by_rule(walking, BY_FRAME_POINTER);
}

static bool step_once(struct walking *walking) {
    switch (walking->place.rule.kind) {
    case RULE_OFFSET:
    case RULE_INDIRECT:
        return step_by_rule(walking, walking->place.rule);
    case RULE_SIGNAL:
        return step_out_of_signal(walking);
    case RULE_STUB:
        return walking->is_exact ? step_out_of_stub(walking) : step_by_guess(walking);
    default:
        return step_by_guess(walking);
    }
}

/* An OSR method seems to be called by its own tier-0 frame, which the frame pointer skips and which is no call. */
static bool step(struct walking *walking) {
    bool is_osr = walking->place.tier == TIER_1_OSR;
    bool has_stepped = step_once(walking);
    if (!has_stepped || !is_osr)
        return has_stepped;
    struct unwind_rule rule = walking->place.rule;
    if (rule.kind != RULE_OFFSET)
        return emit(walking->walk, WALK_GAP) && step_by_rule(walking, BY_FRAME_POINTER);
    rule.base = REGISTER_SP;
    rule.cfa_offset = rule.frame_bytes;
    return is_tier_0(walking->place.tier) && step_by_rule(walking, rule);
}

/* The index in the chain of the return address beside the frame pointer `fp`; its depth if it did not get there. */
static size_t chain_index(const struct stack_copy *copy, uint64_t fp) {
    uint64_t link = copy->registers[REGISTER_FP];
    size_t index = 1;
    for (; index < copy->chain_depth && link != fp; index++)
        if (!read_word(copy, link, &link))
            return copy->chain_depth;
    return MIN(index, copy->chain_depth);
}

static bool hides_caller(const struct place *place) {
    if (place->rule.kind == RULE_UNKNOWN)
        return !place->is_method;
    return place->rule.kind != RULE_OFFSET || place->rule.base != REGISTER_FP;
}

/* Goes on beyond the copy. */
static enum walk_end follow_chain(struct walking *walking) {
    const struct stack_copy *copy = walking->copy;
    size_t first = walking->fp >= walking->sp ? chain_index(copy, walking->fp) : copy->chain_depth;
    for (size_t i = first; i < copy->chain_depth; i++) {
        bool is_osr = walking->place.tier == TIER_1_OSR;
        bool has_gap = is_osr || hides_caller(&walking->place);
        i += is_osr;
        if (i == copy->chain_depth || !arrive(walking, copy->chain[i], false))
            return i == first ? WALK_CUT : WALK_WITH_CHAIN;
        if ((has_gap && !emit(walking->walk, WALK_GAP)) || !emit(walking->walk, walking->ip))
            return WALK_CUT;
    }
    return first < copy->chain_depth ? WALK_WITH_CHAIN : WALK_CUT;
}

static enum walk_end follow_copy(struct walking *walking) {
    struct walk *walk = walking->walk;
    while (walking->place.rule.kind != RULE_ROOT) {
        struct walking before = *walking;
        size_t depth = walk->depth;
        if (!step(walking)) {
            walk->depth = depth;
            return follow_chain(&before);
        }
        /* Whoever names it takes one off, as for a return address. */
        if (!emit(walk, walking->ip + walking->is_exact))
            return WALK_CUT;
    }
    return WALK_AT_ROOT;
}

/* Without a memory map, nothing tells code from data. */
static void take_chain(const struct stack_copy *copy, struct walk *walk) {
    walk->depth = MIN(copy->chain_depth, WALK_MAX_DEPTH);
    memcpy(walk->addresses, copy->chain, walk->depth * sizeof *copy->chain);
    walk->end = WALK_WITH_CHAIN;
    walk->is_guessed = true;
}

void walk_stack(const struct walker *walker, const struct stack_copy *copy, struct walk *walk) {
    struct walking walking = {walker, copy, walk, .sp = copy->registers[REGISTER_SP],
                              .fp = copy->registers[REGISTER_FP]};
    walk->depth = 0;
    walk->awaited = 0;
    walk->is_guessed = false;
    (void)arrive(&walking, copy->registers[REGISTER_IP], true);
    walk->is_unoptimized = is_tier_0(walking.place.tier);
    if (!symbols_has_map(walker->symbols)) {
        take_chain(copy, walk);
        return;
    }
    emit(walk, walking.ip);
    walk->end = follow_copy(&walking);
}
