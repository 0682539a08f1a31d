/* The configuration file and the environment. Both change only the settings that apply to `command`, and may leave
 * `settings` partly changed when they fail. */
#ifndef DOTPROF_CONFIG_SOURCES_H
#define DOTPROF_CONFIG_SOURCES_H

#include "base/macros.h"
#include "config/table.h"

#include <stdio.h>

#define CONFIG_FILE_MAX_SIZE MIB
#define CONFIG_VARIABLE_PREFIX "DOTPROF_"

/* Reads one JSON object. As in appsettings.json, a byte order mark, comments and trailing commas are allowed.
 * Returns 0, -EINVAL with the file's name and line in the error, or another -errno if it cannot be read. */
int settings_read_file(struct settings *settings, enum command_id command, const char *path, struct error *err);

/* Reads the DOTPROF_* entries of a NULL-terminated environment; an empty one counts as unset. An unknown name gets a
 * warning, and only if it looks like a slip: applications set DOTPROF_SERVICE, and Kubernetes sets DOTPROF_PORT and
 * others beside a service of our name. */
int settings_read_environment(struct settings *settings, enum command_id command, char *const *environment,
                              struct error *err);

/* Writes the daemon's settings as a file that settings_read_file reads back. */
int settings_write_file(const struct settings *settings, FILE *out, struct error *err);

#endif
