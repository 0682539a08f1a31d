#include "daemon/cli/requests_table.h"

#include "base/columns.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/cli/paragraph.h"
#include "daemon/profile/amount.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_REQUESTS = 20, MAX_NAME_COLUMNS = 48 };

static struct units_text marked(const char *mark, struct units_text value) {
    struct units_text out;
    snprintf(out.text, sizeof out.text, "%.2s%.28s", mark, value.text);
    return out;
}

static struct units_text time_text(double ms, bool is_least) {
    return isnan(ms) ? (struct units_text){"-"} : marked(is_least ? ">=" : "", units_duration(llround(ms * NS_PER_MS)));
}

void requests_print_heading(FILE *out, const char *heading, int name_columns) {
    fprintf(out, "  %-*s %11s %9s %10s %10s\n", name_columns, heading, "COUNT", "ERRORS", "MEDIAN", "P99");
}

void requests_print_row(FILE *out, const char *title, const struct request_row *row, int name_columns) {
    char name[REQUEST_NAME_SIZE];
    text_copy(name, sizeof name, title);
    const char *about = row->estimated > 0 ? "~" : "";
    fprintf(out, "  %s%*s %11s %9s %10s %10s\n", name, MAX(name_columns - text_columns(name), 0), "",
            marked(about, units_count(llround(row->count))).text,
            marked(row->no_status > 0 ? ">="
                   : row->errors > 0  ? about
                                      : "",
                   units_count(llround(row->errors)))
                .text,
            time_text(row->p50_ms, row->unfinished > row->count / 2).text,
            time_text(row->p99_ms, row->unfinished > 0).text);
}

static void print_direction(FILE *out, struct request_rows rows, const char *direction, const char *heading) {
    int name_columns = (int)sizeof "HOST CALLED";
    size_t count = 0;
    for (const struct request_row *row = rows.items; row < rows.items + rows.count; row++) {
        count += strcmp(row->direction, direction) == 0;
        name_columns = MAX(name_columns, MIN(text_columns(row->name), MAX_NAME_COLUMNS));
    }
    if (count == 0)
        return;
    requests_print_heading(out, heading, name_columns);
    size_t shown = 0;
    for (const struct request_row *row = rows.items; row < rows.items + rows.count; row++)
        if (strcmp(row->direction, direction) == 0 && shown++ < MAX_REQUESTS)
            requests_print_row(out, row->name, row, name_columns);
    if (count > MAX_REQUESTS)
        fprintf(out, "  and %zu more that --json lists\n", count - MAX_REQUESTS);
}

void requests_print_notes(FILE *out, const struct service_vitals *service, struct request_rows rows) {
    bool has_estimates = false, has_bounds = false;
    for (const struct request_row *row = rows.items; row < rows.items + rows.count; row++) {
        has_estimates |= row->estimated > 0;
        has_bounds |= row->no_status > 0 || row->unfinished > 0;
        if (row->oldest_seconds > 0)
            print_paragraph(out, 2, "In flight for long: %s%s, for %s at %s",
                            strcmp(row->direction, "out") == 0 ? "a call to " : "", row->name,
                            time_text(1000 * row->oldest_seconds, false).text,
                            amount_time_text(row->oldest_at_ms * NS_PER_MS).text);
    }
    if (has_estimates)
        fputs("  ~ is an estimate: requests were heard in bursts, to stay within the budget.\n", out);
    if (has_bounds)
        fputs("  >= is a lower bound: the end or the status of some was not heard.\n", out);
    if (service->lost_requests)
        fputs("  Events were lost, so the counts are too low: raise buffer_size.\n", out);
    if (service->lacks_requests)
        fputs("  The range has too many names, and some are missing: choose a shorter one.\n", out);
}

bool requests_print(FILE *out, const struct vitals_report *report, const struct service_vitals *service) {
    struct request_rows rows;
    if (!request_rows_of(&service->requests, &rows))
        return false;
    if (rows.count > 0)
        fprintf(out, "\nRequests of %s, by the time that they took in all\n", service->name);
    print_direction(out, rows, "in", "ROUTE");
    print_direction(out, rows, "out", "HOST CALLED");
    requests_print_notes(out, service, rows);
    if (rows.count > 0 &&
        (service->requests_since_ns != report->since_ns || service->requests_until_ns != report->until_ns))
        print_paragraph(out, 2, "After a day, requests are kept by ten minutes, so these are from %s to %s.",
                        amount_time_text(service->requests_since_ns).text,
                        amount_time_text(service->requests_until_ns).text);
    free(rows.items);
    return true;
}
