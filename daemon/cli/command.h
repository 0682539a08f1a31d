/* Parsing a command line, and the commands that it can name. */
#ifndef DOTPROF_CLI_COMMAND_H
#define DOTPROF_CLI_COMMAND_H

#include "config/invocation.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Parses `argv`, whose first word is the command's name, and loads the settings. Returns 0, -EINVAL for wrong usage,
 * or another -errno if the configuration file cannot be read. */
int invocation_parse(struct invocation *invocation, int argc, char **argv, struct error *err);

/* For SIGHUP: reads the file afresh, under the same environment and flags. `fresh` is untouched on failure.
 * Hand the result to settings_adopt. */
int invocation_reload_settings(const struct invocation *invocation, struct settings *fresh, struct error *err);

/* Logs the error if `code` is one. Returns the exit status, for which -EINVAL is wrong usage. */
int command_conclude(int code, const struct error *err);

/* Each reports its own errors on standard error and returns the exit status. Before calling one, main has set
 * LC_CTYPE, and ignores SIGPIPE for those that open sessions; afterwards it flushes standard output, and fails if that
 * could not be written. */
int command_ps(const struct invocation *invocation);
int command_record(const struct invocation *invocation);
int command_convert(const struct invocation *invocation);
int command_diff(const struct invocation *invocation);
int command_events(const struct invocation *invocation);
int command_daemon(const struct invocation *invocation, int pulse_fd); /* which is -1 without a supervisor */
int command_status(const struct invocation *invocation);
int command_set(const struct invocation *invocation);
int command_report(const struct invocation *invocation);
int command_diagnose(const struct invocation *invocation);
int command_vitals(const struct invocation *invocation);
int command_stacks(const struct invocation *invocation);
int command_snapshot(const struct invocation *invocation);
int command_top(const struct invocation *invocation);

#endif
