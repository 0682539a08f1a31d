#include "daemon/collect/native_stack.h"

#include "base/macros.h"
#include "daemon/profile/profile.h"

#include <string.h>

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
    /* Where the JIT compiler is linked into a single file, only its own thread tells it from the rest of the runtime.
     */
    bool is_compiler_thread = stack->thread != NULL && strcmp(stack->thread, ".NET Tiered Com") == 0;
    bool compiles = false;
    bool collects = false;
    size_t native = 0;
    for (; native < stack->depth && !is_managed(frames_facts(frames, stack->frames[native])); native++) {
        struct frame_facts frame = frames_facts(frames, stack->frames[native]);
        compiles |= has_role(frame, LIBRARY_JIT) || (is_compiler_thread && has_role(frame, LIBRARY_RUNTIME));
        collects |= in_collection && (has_role(frame, LIBRARY_RUNTIME) || has_role(frame, LIBRARY_GC));
    }
    if (compiles || collects)
        replace_leaves(stack, native, frames_marker(frames, compiles ? "[JIT]" : "[GC]"));
    return compiles || collects;
}

/* What a recognised helper calls, such as the C library, is part of its work. */
static void fold_into_helper(const struct frames *frames, struct named_stack *stack) {
    size_t outermost = 0;
    for (size_t i = 0; i < stack->depth && !is_managed(frames_facts(frames, stack->frames[i])); i++) {
        struct frame_facts frame = frames_facts(frames, stack->frames[i]);
        if (has_role(frame, LIBRARY_RUNTIME) && frame.kind == SYMBOL_NATIVE && frame.name[0] == '[')
            outermost = i;
    }
    if (outermost > 0)
        replace_leaves(stack, outermost + 1, stack->frames[outermost]);
}

/* Where the walk left a gap there is an address that is no code. Above a frame with no name, a gap says nothing new. */
static void name_gaps(struct frames *frames, struct named_stack *stack) {
    size_t depth = MIN(stack->depth, 1);
    for (size_t i = 1; i < stack->depth; i++) {
        struct frame_facts frame = frames_facts(frames, stack->frames[i]);
        enum symbol_kind callee = frames_facts(frames, stack->frames[i - 1]).kind;
        if (frame.is_marker || frame.kind != SYMBOL_UNMAPPED || !symbols_has_map(frames->symbols))
            stack->frames[depth++] = stack->frames[i];
        else if (callee != SYMBOL_UNLISTED && callee != SYMBOL_UNMAPPED)
            stack->frames[depth++] = frames_marker(frames, FRAME_MISSING_CALLERS);
    }
    stack->depth = depth;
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

void native_stack_shape(struct frames *frames, struct named_stack *stack) {
    if (stack->depth > 0 && stack->frames[stack->depth - 1] == FRAME_OVERFLOW)
        return;
    bool seems_whole = trim_to_root(frames, stack);
    bool is_cut = (stack->mark & (seems_whole ? NATIVE_MARK_CUT : NATIVE_MARK_CUT | NATIVE_MARK_MAY_BE_CUT)) != 0;
    bool is_managed_thread = trim_to_managed(frames, stack);
    if (!name_runtime_work(frames, stack, (stack->mark & NATIVE_MARK_IN_COLLECTION) != 0))
        fold_into_helper(frames, stack);
    name_gaps(frames, stack);
    fold_nameless_runs(frames, stack);
    if ((stack->mark & NATIVE_MARK_IN_KERNEL) != 0)
        replace_leaves(stack, 0, frames_marker(frames, "[kernel]"));
    if (is_managed_thread)
        stack->thread = NULL;
    if (is_cut)
        stack->frames[stack->depth++] = frames_marker(frames, PROFILE_FRAME_TRUNCATED);
}
