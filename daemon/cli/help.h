/* What --help prints. */
#ifndef DOTPROF_CLI_HELP_H
#define DOTPROF_CLI_HELP_H

#include "daemon/cli/command_table.h"

#include <stdio.h>

#define HELP_TAGLINE "an always-on profiler for .NET on Linux"
#define HELP_TEXT_SIZE 512

void help_print_overview(FILE *out);

/* `all` adds the advanced settings. */
void help_print_command(FILE *out, const struct command *command, bool all);

/* `-t, --types TYPES`. Returns `out`. */
const char *help_flag_synopsis(const struct flag *flag, char out[HELP_TEXT_SIZE]);

#endif
