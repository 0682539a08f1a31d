/* What a running application's runtimeconfig.json says, where `dotnet publish` writes the features that are left out.
 */
#ifndef DOTPROF_SYMBOLS_RUNTIME_CONFIG_H
#define DOTPROF_SYMBOLS_RUNTIME_CONFIG_H

#include <stdbool.h>
#include <sys/types.h>

/* Blocks, perhaps for ever. False also if the file is not found beside the process's program, or inside it. */
bool runtime_config_lacks_event_sources(pid_t pid);

#endif
