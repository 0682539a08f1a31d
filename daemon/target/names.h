/* Gets a target's code named: rundowns for managed code, and the memory map and files for the rest. */
#ifndef DOTPROF_TARGET_NAMES_H
#define DOTPROF_TARGET_NAMES_H

#include "daemon/session/engine.h"
#include "daemon/symbols/native_loader.h"
#include "daemon/target/part.h"

/* NULL if out of memory. */
struct names *names_new(const struct target_context *context, struct engine *engine, struct native_loader *loader);
void names_free(struct names *names); /* accepts NULL */

/* Returns when to be called again, if that is sooner than the next tick; or NEVER. */
int64_t names_step(struct names *names, int64_t now_ns);

/* Whether what was seen up to `seen_ns` has all the names that are worth a wait. Asks for them if not. */
bool names_are_ready(struct names *names, int64_t seen_ns, int64_t now_ns);

/* Whether a rundown is under way. */
bool names_are_coming(const struct names *names);

/* When a rundown that waits only for its turn will start; or NEVER. */
int64_t names_next_rundown_ns(const struct names *names);

/* Adds the assemblies that lack lines. */
void names_describe(const struct names *names, struct process_status *status);

/* Why methods lack names, as a sentence; or NULL. */
const char *names_problem(const struct names *names);

#endif
