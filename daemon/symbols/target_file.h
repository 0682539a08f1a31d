/* Opens a target's files for reading, whatever its root. Every call blocks. Only regular files are opened, and an
 * opening gives a descriptor or -errno. */
#ifndef DOTPROF_SYMBOLS_TARGET_FILE_H
#define DOTPROF_SYMBOLS_TARGET_FILE_H

#include "daemon/proc/regular_file.h"
#include "daemon/symbols/memory_map.h"

#include <limits.h>
#include <sys/types.h>

int target_file_open_executable(pid_t pid);

/* The file behind a mapping, where possible also after it was replaced or the process has ended. */
int target_file_open_mapped(pid_t pid, const struct mapping *mapping);

/* Since .NET 7, all the code that the runtime writes lies in one memory file. Reading it takes no right to trace the
 * process, and does not disturb it. */
int target_file_open_code(pid_t pid);

/* Whether `fd`, which may be negative, is the very file of the mapping. */
bool target_file_is_mapped(int fd, const struct mapping *mapping);

/* The end of a path from the memory map that is left as the process sees it. */
const char *target_file_path(pid_t pid, const char *path);

/* The text of /proc/PID/maps, for memory_map.h. The caller frees it. Returns 0 or -errno. */
int target_file_read_maps(pid_t pid, char **text);

/* "" if the process has ended. */
void target_file_executable(pid_t pid, char path[PATH_MAX]);

#endif
