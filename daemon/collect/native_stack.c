#include "daemon/collect/native_stack.h"

#include "daemon/profile/profile.h"

#include <string.h>

/* Stubs never have a frame, and push one word at most. In other code the top of the stack may be a stale local, which
 * in the C library is hardly ever a method's address. Returns 0 for none. */
static uint64_t hidden_caller(struct symbols *symbols, const struct raw_stack *stack, const uint64_t links[2]) {
    struct symbol leaf;
    symbols_lookup(symbols, stack->addresses[0], stack->time_ns, &leaf);
    size_t count = leaf.kind == SYMBOL_STUB ? 2 : leaf.role == LIBRARY_LIBC;
    size_t first = 0;
    while (first < count && !symbols_is_code(symbols, links[first]))
        first++;
    if (first == count || links[first] == stack->addresses[1])
        return 0;
    struct symbol caller;
    symbols_lookup(symbols, links[first] - 1, stack->time_ns, &caller);
    return caller.kind == SYMBOL_METHOD || caller.kind == SYMBOL_ASSEMBLY ? links[first] : 0;
}

void native_stack_restore_caller(struct symbols *symbols, struct raw_stack *stack, const uint64_t links[2],
                                 uint64_t room[NETTRACE_STACK_DEPTH_MAX]) {
    bool has_chain = stack->depth >= 2 && stack->depth < NETTRACE_STACK_DEPTH_MAX;
    uint64_t link = has_chain ? hidden_caller(symbols, stack, links) : 0;
    if (link == 0)
        return;
    room[0] = stack->addresses[0];
    room[1] = link;
    memcpy(room + 2, stack->addresses + 1, (stack->depth - 1) * sizeof *room);
    stack->addresses = room;
    stack->depth++;
}

static bool is_managed(struct frame_facts frame) {
    return !frame.is_marker &&
           (frame.kind == SYMBOL_METHOD || frame.kind == SYMBOL_ASSEMBLY || frame.kind == SYMBOL_UNLISTED);
}

static bool has_role(struct frame_facts frame, enum library_role role) {
    return !frame.is_marker && (frame.kind == SYMBOL_NATIVE || frame.kind == SYMBOL_LIBRARY) && frame.role == role;
}

/* Puts `frame` in place of the first `count` frames. */
static void replace_leaves(struct named_stack *stack, size_t count, uint32_t frame) {
    memmove(stack->frames + 1, stack->frames + count, (stack->depth - count) * sizeof *stack->frames);
    stack->frames[0] = frame;
    stack->depth = stack->depth - count + 1;
}

/* Code without frame pointers sends the walk into data: what follows the last real frame is noise. */
static bool trim_to_root(const struct frames *frames, struct named_stack *stack) {
    while (stack->depth > 1 && frames_facts(frames, stack->frames[stack->depth - 1]).kind == SYMBOL_UNMAPPED)
        stack->depth--;
    if (stack->depth == 0 || !symbols_has_map(frames->symbols)) /* a thread's last moments; or no way to tell */
        return true;
    struct frame_facts outermost = frames_facts(frames, stack->frames[stack->depth - 1]);
    if (stack->depth == 1)
        return strstr(outermost.name, "clone") != NULL;
    return has_role(outermost, LIBRARY_LIBC) || has_role(outermost, LIBRARY_HOST);
}

/* Drops the native frames that started the thread. False if it runs no managed code. */
static bool trim_to_managed(const struct frames *frames, struct named_stack *stack) {
    size_t depth = stack->depth;
    while (depth > 0 && !is_managed(frames_facts(frames, stack->frames[depth - 1])))
        depth--;
    if (depth > 0)
        stack->depth = depth;
    return depth > 0;
}

/* True if the native frames at the leaf end became [JIT] or [GC]. */
static bool name_runtime_work(struct frames *frames, struct named_stack *stack, bool in_collection) {
    bool compiles = false;
    bool collects = false;
    size_t native = 0;
    for (; native < stack->depth && !is_managed(frames_facts(frames, stack->frames[native])); native++) {
        struct frame_facts frame = frames_facts(frames, stack->frames[native]);
        compiles |= has_role(frame, LIBRARY_JIT);
        collects |= in_collection && (has_role(frame, LIBRARY_RUNTIME) || has_role(frame, LIBRARY_GC));
    }
    if (compiles || collects)
        replace_leaves(stack, native, frames_marker(frames, compiles ? "[JIT]" : "[GC]"));
    return compiles || collects;
}

static void fold_nameless_runs(const struct frames *frames, struct named_stack *stack) {
    size_t depth = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        enum symbol_kind kind = frames_facts(frames, stack->frames[i]).kind;
        bool has_name = kind == SYMBOL_METHOD || kind == SYMBOL_NATIVE;
        if (has_name || depth == 0 || stack->frames[depth - 1] != stack->frames[i])
            stack->frames[depth++] = stack->frames[i];
    }
    stack->depth = depth;
}

void native_stack_shape(struct frames *frames, struct named_stack *stack, struct chain_facts facts) {
    if (stack->depth > 0 && stack->frames[stack->depth - 1] == FRAME_OVERFLOW)
        return;
    bool is_whole = trim_to_root(frames, stack) && !facts.depth_limited;
    bool is_managed_thread = trim_to_managed(frames, stack);
    name_runtime_work(frames, stack, facts.in_collection);
    fold_nameless_runs(frames, stack);
    if (facts.in_kernel)
        replace_leaves(stack, 0, frames_marker(frames, "[kernel]"));
    if (is_managed_thread)
        stack->thread = NULL;
    if (!is_whole)
        stack->frames[stack->depth++] = frames_marker(frames, PROFILE_FRAME_TRUNCATED);
}
