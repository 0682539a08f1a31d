/* Keeps a process's symbols in step with its method and module events, live and in rundowns. */
#ifndef DOTPROF_COLLECT_CODE_EVENTS_H
#define DOTPROF_COLLECT_CODE_EVENTS_H

#include "base/runtime_traits.h"
#include "daemon/collect/event.h"
#include "daemon/collect/il_pairs.h"
#include "daemon/collect/thread_numbers.h"
#include "daemon/symbols/symbols.h"
#include <limits.h>

/* Start with `symbols` set and the rest zero. */
struct code_events {
    struct symbols *symbols; /* borrowed */
    uint64_t modules_unloaded;
    int64_t unloaded_ns;     /* when a method or a module last was; 0 if never */
    uint32_t rundown_source; /* of the rundown being read; 0 if there is none */
    uint64_t rundown_losses;
    uint64_t bytes_since_loss;
    bool lacks_overlong; /* the latest complete one left out events that were too long to send */
    int64_t rundown_began_ns;
    int64_t complete_rundown_ns; /* when the latest complete rundown began; 0 if there was none */
    bool rundown_has_jitted;
    int64_t jitted_rundown_ns; /* the same for one that listed JIT-compiled methods */
    int64_t collectible_ns;    /* when a collectible assembly was last loaded, unloaded or listed; 0 if never */
    char runtime_version[48];  /* as a rundown gave it, or "" */
    char program[PATH_MAX];    /* as the end of a session gave it, or "" */
    int runtime_major;         /* as a live process gave it, or 0 */
    struct il_pairs il_pairs;
    struct thread_numbers threads;
};

void code_events_free(struct code_events *code);

const struct runtime_traits *code_events_traits(const struct code_events *code);

bool code_events_wants(const struct nettrace_metadata *metadata);

/* Of those, the events that only lines need. */
bool code_events_is_il_map(const struct nettrace_metadata *metadata);

/* Takes any event, in time order. */
void code_events_feed(struct code_events *code, const struct event *event);

#endif
