/* The status document as people read it, in 100 columns. */
#ifndef DOTPROF_CLI_STATUS_TABLE_H
#define DOTPROF_CLI_STATUS_TABLE_H

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* One row per process, with its details and notes under it; then history and push. */
void status_print(FILE *out, const json_t *status, int64_t now_unix_ns);

/* What one process is now set to, and its notes. */
void status_print_change(FILE *out, const json_t *process);

#endif
