/* The metadata of the assemblies that a process has mapped from files, or from its own single-file program. Those that
 * it has built, or loaded from bytes, cannot be seen. */
#ifndef DOTPROF_SYMBOLS_LOADED_ASSEMBLIES_H
#define DOTPROF_SYMBOLS_LOADED_ASSEMBLIES_H

#include "daemon/symbols/assembly_metadata.h"

#include <sys/types.h>

struct assembly_visitor {
    /* The metadata is borrowed until it returns. False if out of memory. */
    bool (*visit)(void *context, const struct assembly_metadata *metadata);
    void *context;
};

/* Blocks. Visits each once, and perhaps some of a single-file program's that are not loaded. Returns how many could not
 * be read, at least 1 if the process's memory map could not; or -ENOMEM. */
int loaded_assemblies_visit(pid_t pid, struct assembly_visitor visitor);

#endif
