/* Finds the file of a running process's entry assembly. */
#ifndef DOTPROF_SYMBOLS_ENTRY_ASSEMBLY_H
#define DOTPROF_SYMBOLS_ENTRY_ASSEMBLY_H

#include "daemon/symbols/assembly_metadata.h"

#include <sys/types.h>

/* `name` is the assembly's, without ".dll". Blocks, perhaps for ever. False if there is no version to be had. */
bool entry_assembly_version(pid_t pid, const char *name, struct metadata_version *version);

#endif
