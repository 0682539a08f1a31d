/* A report of vitals, as people read it. */
#ifndef DOTPROF_CLI_VITALS_TABLE_H
#define DOTPROF_CLI_VITALS_TABLE_H

#include "base/error.h"
#include "daemon/profile/vitals_groups.h"

#include <stdio.h>

/* 0 or -ENOMEM. */
int vitals_print(FILE *out, const struct vitals_report *report, struct error *err);
int vitals_print_groups(FILE *out, const struct vitals_groups *groups, struct error *err); /* of at least one */

#endif
