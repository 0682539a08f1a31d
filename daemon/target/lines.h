/* Gets a target's PDBs read, off the loop, as its stacks come to need them. */
#ifndef DOTPROF_TARGET_LINES_H
#define DOTPROF_TARGET_LINES_H

#include "daemon/symbols/pdb_search.h"
#include "daemon/target/part.h"

/* Call it before the first event. NULL if out of memory. */
struct lines *lines_new(const struct target_context *context, struct debug_cache *cache);
void lines_free(struct lines *lines); /* accepts NULL */

/* Returns whether answers have come since the last call. */
bool lines_step(struct lines *lines, int64_t now_ns);

/* Whether no PDB is worth a wait. Asks for those that are. */
bool lines_are_ready(struct lines *lines, int64_t now_ns);

/* Adds the user's assemblies that lack a PDB. */
void lines_describe(const struct lines *lines, struct process_status *status);

/* Where the settings say to look. */
void lines_set_folders(struct pdb_places *places, const struct settings *settings);

#endif
