#include "daemon/unwind/walk.h"

#include "base/macros.h"
#include "daemon/symbols/symbols_map.h"
#include "nettrace/runtime_events.h"

#include <string.h>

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
    uint64_t link;      /* only while `ip` is exact */
    bool is_exact;      /* `ip` is no return address */
    bool has_lost_sp;   /* the stack pointer is somewhere from `sp` up */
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

/* From .NET 11 on, an OSR body pushes its own start where earlier ones have a return address into their tier-0 body.
 * This gives such an address for it, and any other as it is. */
static uint64_t replace_osr_start(const struct walking *walking, uint64_t ip) {
    enum { OSR_ALIGNMENT = 16 };
    struct method_body body;
    bool is_start = ip % OSR_ALIGNMENT == 0 &&
                    symbols_find_body(walking->walker->symbols, ip, walking->copy->time_ns, &body) &&
                    ip - body.start >= body.size;
    return is_start ? body.start + body.size / 2 : ip;
}

/* False if it is no code. */
static bool arrive(struct walking *walking, uint64_t ip, bool is_exact) {
    walking->ip = replace_osr_start(walking, machine_plain_address(ip));
    uint64_t address = (walking->ip - !is_exact) & INT64_MAX;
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

/* On arm64, a function that saves the two side by side points the frame pointer at them before it calls anything. */
static bool has_record(const struct walking *walking, struct unwind_rule rule) {
    return !walking->is_exact && rule.fp_offset != 0 && rule.link_offset != 0 &&
           rule.link_offset - (int64_t)rule.fp_offset == WORD;
}

static bool needs_lost_sp(const struct walking *walking, struct unwind_rule rule) {
    return rule.base == REGISTER_SP && walking->has_lost_sp;
}

static bool find_cfa(const struct walking *walking, struct unwind_rule rule, uint64_t *cfa) {
    if (needs_lost_sp(walking, rule)) {
        *cfa = walking->fp - (uint64_t)(int64_t)rule.fp_offset;
        return has_record(walking, rule);
    }
    if (!base_of(walking, rule.base, cfa))
        return false;
    *cfa += (uint64_t)(int64_t)rule.cfa_offset;
    if (rule.kind == RULE_INDIRECT && !read_word(walking->copy, *cfa, cfa))
        return false;
    *cfa += (uint64_t)(int64_t)rule.addend;
    return true;
}

static bool find_return(const struct walking *walking, struct unwind_rule rule, uint64_t cfa, uint64_t *ip) {
    int64_t offset = walking->walker->machine->has_link ? rule.link_offset : -WORD;
    *ip = walking->link;
    if (offset == 0)
        return walking->is_exact && cfa >= walking->sp;
    return cfa > walking->sp && read_word(walking->copy, cfa + (uint64_t)offset, ip);
}

static bool step_by_offsets(struct walking *walking, struct unwind_rule rule) {
    uint64_t cfa = 0;
    uint64_t ip = 0;
    if (!find_cfa(walking, rule, &cfa) || !find_return(walking, rule, cfa, &ip))
        return false;
    /* A table may go on naming the slot after the register has been popped from it. */
    uint64_t saved_fp = cfa + (uint64_t)(int64_t)rule.fp_offset;
    if (rule.fp_offset != 0 && saved_fp >= walking->sp)
        (void)read_word(walking->copy, saved_fp, &walking->fp);
    walking->sp = cfa;
    walking->has_lost_sp = false;
    return arrive(walking, ip, false);
}

static bool step_by_record(struct walking *walking) {
    uint64_t record = walking->fp;
    uint64_t ip = 0;
    if (record < walking->sp || !read_word(walking->copy, record + WORD, &ip) ||
        !read_word(walking->copy, record, &walking->fp))
        return false;
    walking->sp = record + WORD + WORD;
    walking->has_lost_sp = true;
    return arrive(walking, ip, false);
}

static bool step_by_link(struct walking *walking) {
    walking->has_lost_sp = true;
    return walking->is_exact && arrive(walking, walking->link, false);
}

static bool step_by_frame_pointer(struct walking *walking) {
    struct unwind_rule rule = walking->walker->machine->by_frame_pointer;
    return rule.kind == RULE_RECORD ? step_by_record(walking) : step_by_offsets(walking, rule);
}

static bool step_out_of_signal(struct walking *walking) {
    const struct signal_frame *saved = &walking->walker->machine->signal;
    uint64_t context = walking->sp;
    uint64_t ip = 0;
    return !walking->has_lost_sp && read_word(walking->copy, context + saved->ip, &ip) &&
           read_word(walking->copy, context + saved->link, &walking->link) &&
           read_word(walking->copy, context + saved->fp, &walking->fp) &&
           read_word(walking->copy, context + saved->sp, &walking->sp) && walking->sp > context &&
           arrive(walking, ip, true);
}

/* A stub pushes one word at most, and leaves a link register alone. */
static bool step_out_of_stub(struct walking *walking) {
    if (walking->walker->machine->has_link)
        return step_by_link(walking);
    for (int32_t bytes = WORD; bytes <= 2 * WORD; bytes += WORD) {
        struct walking trial = *walking;
        if (step_by_offsets(&trial, (struct unwind_rule){RULE_OFFSET, REGISTER_SP, .cfa_offset = bytes})) {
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
    return step_by_frame_pointer(walking);
}

static bool step_once(struct walking *walking) {
    struct unwind_rule rule = walking->place.rule;
    switch (rule.kind) {
    case RULE_OFFSET:
    case RULE_INDIRECT:
        if (needs_lost_sp(walking, rule) && !has_record(walking, rule))
            return step_by_guess(walking);
        return step_by_offsets(walking, rule);
    case RULE_RECORD:
        return step_by_record(walking);
    case RULE_LINK:
        return step_by_link(walking);
    case RULE_SIGNAL:
        return step_out_of_signal(walking);
    case RULE_STUB:
        return walking->is_exact ? step_out_of_stub(walking) : step_by_guess(walking);
    default:
        return step_by_guess(walking);
    }
}

static bool is_called_by_tier_0(const struct walking *walking) {
    return walking->place.tier == TIER_1_OSR && walking->walker->machine->osr_is_called;
}

/* An OSR method seems to be called by its own tier-0 frame, which the frame pointer skips and which is no call. */
static bool step(struct walking *walking) {
    bool is_osr = is_called_by_tier_0(walking);
    bool has_stepped = step_once(walking);
    if (!has_stepped || !is_osr)
        return has_stepped;
    struct unwind_rule rule = walking->place.rule;
    if (rule.kind != RULE_OFFSET)
        return emit(walking->walk, WALK_GAP) && step_by_frame_pointer(walking);
    rule.base = REGISTER_SP;
    rule.cfa_offset = rule.frame_bytes;
    return is_tier_0(walking->place.tier) && step_by_offsets(walking, rule);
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

static bool hides_caller(const struct walking *walking) {
    struct unwind_rule rule = walking->place.rule;
    if (rule.kind == RULE_UNKNOWN)
        return !walking->place.is_method;
    if (rule.kind == RULE_OFFSET)
        return rule.base != REGISTER_FP && !has_record(walking, rule);
    return rule.kind != RULE_RECORD;
}

/* Goes on beyond the copy. */
static enum walk_end follow_chain(struct walking *walking) {
    const struct stack_copy *copy = walking->copy;
    size_t first = walking->fp >= walking->sp ? chain_index(copy, walking->fp) : copy->chain_depth;
    for (size_t i = first; i < copy->chain_depth; i++) {
        bool is_osr = is_called_by_tier_0(walking);
        bool has_gap = is_osr || hides_caller(walking);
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
    struct walking walking = {walker,
                              copy,
                              walk,
                              .sp = copy->registers[REGISTER_SP],
                              .fp = copy->registers[REGISTER_FP],
                              .link = copy->registers[REGISTER_LINK]};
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
