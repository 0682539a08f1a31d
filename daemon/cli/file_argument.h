/* For the commands whose argument is a file, or may be one. */
#ifndef DOTPROF_CLI_FILE_ARGUMENT_H
#define DOTPROF_CLI_FILE_ARGUMENT_H

#include "config/invocation.h"
#include "daemon/files/profiles.h"

/* `endings` ends with NULL, and is matched in any letter case. */
bool file_has_ending(const char *name, const char *const *endings);

/* A name with one of the endings is a file's, whether or not there is such a file. */
bool invocation_names_file(const struct invocation *invocation, const char *const *endings);

struct file_request invocation_file_request(const struct invocation *invocation, size_t argument);

#endif
