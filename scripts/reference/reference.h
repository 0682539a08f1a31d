/* A build tool that writes the tables of commands and settings as a man page, bash completion and Markdown. */
#ifndef DOTPROF_SCRIPTS_REFERENCE_REFERENCE_H
#define DOTPROF_SCRIPTS_REFERENCE_REFERENCE_H

#include "daemon/cli/help.h"

/* Each writes to standard output. */
void reference_write_man(void);
void reference_write_bash(void);
void reference_write_markdown(void);

/* What it takes to change a setting of a running daemon: "set", "reload" or "restart"; "-" if it is not the daemon's.
 */
const char *reference_change_name(const struct setting *setting);

#endif
