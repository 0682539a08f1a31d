/* Turns a copy of a thread's stack into return addresses. It does no I/O, and its work is bounded by the depth. */
#ifndef DOTPROF_UNWIND_WALK_H
#define DOTPROF_UNWIND_WALK_H

#include "daemon/symbols/symbols.h"
#include "daemon/unwind/machine.h"
#include "daemon/unwind/rule_table.h"

enum { WALK_MAX_DEPTH = 512 };

/* Stands between two frames where one caller or more could not be found. */
#define WALK_GAP UINT64_C(1)

/* What the kernel took of a thread. */
struct stack_copy {
    int64_t time_ns;
    uint64_t registers[REGISTER_COUNT];
    const uint8_t *bytes; /* from the stack pointer on */
    size_t size;
    const uint64_t *chain; /* by frame pointers, leaf first: it reaches beyond the copy, but skips some callers */
    size_t chain_depth;
};

enum walk_end {
    WALK_AT_ROOT,
    WALK_CUT,
    WALK_WITH_CHAIN, /* where the chain ends, which may or may not be the root */
};

struct walk {
    uint64_t addresses[WALK_MAX_DEPTH]; /* leaf first: an exact address, then return addresses */
    size_t depth;
    enum walk_end end;
    bool is_unoptimized; /* the leaf is tier-0 code */
    bool is_guessed;     /* an optimised method's code was not read, and it was taken to have a frame pointer */
    uint64_t awaited;    /* the first address of which more may yet be learnt; 0 if the result is final */
};

struct walker {
    struct symbols *symbols;
    struct rule_table *rules; /* is told what is missing */
    bool is_early;            /* the load events up to the copy's time are not all in yet */
    const struct machine *machine;
};

void walk_stack(const struct walker *walker, const struct stack_copy *copy, struct walk *walk);

/* Whether walking again would still find `awaited` wanting. */
bool walk_still_awaits(const struct walker *walker, uint64_t awaited, int64_t time_ns);

#endif
