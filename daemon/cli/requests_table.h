/* Requests by route and calls by host, as people read them. */
#ifndef DOTPROF_CLI_REQUESTS_TABLE_H
#define DOTPROF_CLI_REQUESTS_TABLE_H

#include "daemon/profile/requests.h"
#include "daemon/profile/vitals_report.h"

#include <stdio.h>

/* Those of one service of the report. False if out of memory. */
bool requests_print(FILE *out, const struct vitals_report *report, const struct service_vitals *service);

/* Its parts, for a table of groups. */
void requests_print_heading(FILE *out, const char *heading, int name_columns);
void requests_print_row(FILE *out, const char *title, const struct request_row *row, int name_columns);
void requests_print_notes(FILE *out, const struct service_vitals *service, struct request_rows rows);

#endif
