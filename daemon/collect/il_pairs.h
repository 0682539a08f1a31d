/* Tells which body an IL map belongs to. It names only the method, so order decides: on one thread, a live map follows
 * its body's event, and a rundown's precedes it. */
#ifndef DOTPROF_COLLECT_IL_PAIRS_H
#define DOTPROF_COLLECT_IL_PAIRS_H

#include "base/buffer.h"
#include "daemon/collect/event.h"
#include "daemon/symbols/symbols.h"

enum { IL_PAIRS_THREADS = 64 }; /* that can be between the two events at once */

/* All zeros waits for nothing. */
struct il_pairs {
    struct loaded_body {
        uint64_t thread_id;
        uint64_t method_id;
        uint64_t address;
        uint32_t size; /* 0 in a free place */
        uint32_t source;
    } loaded[IL_PAIRS_THREADS];
    size_t loaded_count;    /* ever */
    uint32_t listed_source; /* of the map that a rundown has just sent; 0 if there is none */
    uint32_t listed_version;
    struct buffer listed; /* its payload */
};

void il_pairs_free(struct il_pairs *pairs);

/* Call it after the method has been added. */
void il_pairs_see_method(struct il_pairs *pairs, struct symbols *symbols, const struct event *event,
                         const struct runtime_method *method);
void il_pairs_see_map(struct il_pairs *pairs, struct symbols *symbols, const struct event *event);

/* The other half of a pair may be among the lost events. */
void il_pairs_see_loss(struct il_pairs *pairs, uint32_t source);

#endif
