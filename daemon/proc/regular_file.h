/* Opens a path that a target has a say in, for reading, if it is a regular file. Both calls block, and give a
 * descriptor or -errno. */
#ifndef DOTPROF_PROC_REGULAR_FILE_H
#define DOTPROF_PROC_REGULAR_FILE_H

#include <sys/types.h>

/* Under our own root. */
int regular_file_open(const char *path);

/* `path` is as the process sees it. */
int regular_file_open_in_root(pid_t pid, const char *path);

#endif
