#include "daemon/machine/stacks.h"

static bool is_in_kernel(uint64_t address) {
    return address >> 63 != 0;
}

static bool may_be_managed(enum symbol_kind kind) {
    return kind == SYMBOL_METHOD || kind == SYMBOL_ASSEMBLY || kind == SYMBOL_UNLISTED;
}

static enum method_tier look_up(struct machine_process *process, const struct machine_stack *stack, uint32_t level,
                                int64_t time_ns, struct symbol *symbol) {
    return machine_look_up(process, stack->addresses[level] - (level > 0 || !stack->has_exact_leaf), time_ns, symbol);
}

/* Above code that took over in a loop, the frame pointers lead to the code that it replaced, and then past its caller.
 */
static void read_tiers(struct machine_process *process, int64_t time_ns, struct machine_stack *stack) {
    const char *replacement = NULL;
    bool has_met_method = false;
    for (uint32_t level = 0; level < stack->depth; level++) {
        struct symbol symbol;
        enum method_tier tier = look_up(process, stack, level, time_ns, &symbol);
        if (replacement != NULL && tier == METHOD_UNOPTIMIZED && strcmp(symbol.name, replacement) == 0)
            stack->addresses[level] = MACHINE_MISSING_CALLERS;
        replacement = tier == METHOD_REPLACEMENT ? symbol.name : NULL;
        stack->is_unoptimized |= !has_met_method && tier == METHOD_UNOPTIMIZED;
        has_met_method |= symbol.kind != SYMBOL_STUB;
    }
}

void machine_stack_of_process(struct machine_process *process, const struct nettrace_event *event,
                              struct machine_stack *stack) {
    uint32_t first = 0;
    while (first < event->stack_depth && is_in_kernel(event->stack[first]))
        first++;
    stack->was_in_kernel = first > 0;
    stack->is_unoptimized = false;
    stack->has_exact_leaf = process->has_mappings;
    for (stack->depth = 0; first + stack->depth < event->stack_depth; stack->depth++)
        stack->addresses[stack->depth] = event->stack[first + stack->depth];
    if (process->has_mappings)
        read_tiers(process, event->time_ns, stack);
}

void machine_stack_keep_managed(struct machine_process *process, int64_t time_ns, struct machine_stack *stack) {
    if (!process->has_mappings)
        return;
    uint32_t depth = 0;
    uint32_t root = 0; /* past it, addresses that are in no file are the noise of a broken chain */
    bool keeps_leaf = false;
    for (uint32_t level = 0; level < stack->depth; level++) {
        struct symbol symbol;
        (void)look_up(process, stack, level, time_ns, &symbol);
        bool is_kept = may_be_managed(symbol.kind) || stack->addresses[level] == MACHINE_MISSING_CALLERS;
        if (!is_kept && symbol.kind != SYMBOL_UNMAPPED)
            continue;
        keeps_leaf |= level == 0;
        stack->addresses[depth++] = stack->addresses[level];
        root = is_kept ? depth : root;
    }
    stack->depth = root;
    stack->has_exact_leaf &= keeps_leaf;
}
