/* Groups of processes side by side: the vitals that tell most, and then each route with a row for each group. */
#include <stdlib.h>
#include <string.h>

#include "base/columns.h"
#include "base/macros.h"
#include "daemon/cli/paragraph.h"
#include "daemon/cli/requests_table.h"
#include "daemon/cli/vitals_table.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/vitals_groups.h"

enum { MAX_ROUTES = 10, CELL_COLUMNS = 10 };

static const struct {
    enum vital vital;
    const char *heading;
} COLUMNS[] = {
    {VITAL_CPU, "CPU"},
    {VITAL_RESIDENT, "RESIDENT"},
    {VITAL_HEAP, "HEAP"},
    {VITAL_ALLOCATED, "ALLOCATED"},
    {VITAL_PAUSE, "GC PAUSE"},
    {VITAL_THREADS, "THREADS"},
    {VITAL_POOL_QUEUE, "POOL QUEUE"},
    {VITAL_EXCEPTIONS, "THROWS"},
    {VITAL_REQUESTS, "REQUESTS"},
};

static int widest_name(const struct vitals_groups *groups) {
    int columns = (int)strlen("HOST CALLED");
    for (size_t i = 0; i < groups->count; i++)
        columns = MAX(columns, text_columns(groups->items[i].name));
    return columns;
}

static bool has_any(const struct vitals_groups *groups, enum vital vital) {
    for (size_t i = 0; i < groups->count; i++)
        if (vitals_have(&groups->items[i].means, vital) && groups->items[i].means.values[vital] > 0)
            return true;
    return false;
}

static void print_means(FILE *out, const struct vitals_groups *groups) {
    int width = widest_name(groups);
    fprintf(out, "\n%s: the mean of one process\n  %-*s PROCESSES FAILED", groups->items[0].service.name, width, "");
    for (size_t i = 0; i < ARRAY_LENGTH(COLUMNS); i++)
        if (has_any(groups, COLUMNS[i].vital))
            fprintf(out, "  %*s", CELL_COLUMNS + (COLUMNS[i].vital == VITAL_CPU), COLUMNS[i].heading);
    for (const struct vitals_group *group = groups->items; group < groups->items + groups->count; group++) {
        fprintf(out, "\n  %s%*s %9zu %6zu", group->name, width - text_columns(group->name), "", group->service.omitted,
                group->service.failed);
        for (size_t i = 0; i < ARRAY_LENGTH(COLUMNS); i++) {
            enum vital vital = COLUMNS[i].vital;
            if (has_any(groups, vital))
                fprintf(out, "  %*s", CELL_COLUMNS + (vital == VITAL_CPU),
                        vitals_have(&group->means, vital) ? vital_text(vital, group->means.values[vital]).text : "-");
        }
    }
    fputc('\n', out);
    if (groups->omitted > 0)
        fprintf(out, "  and %zu earlier ones: choose a shorter range, or some with --where\n", groups->omitted);
}

/* A group that ran for clearly less than all of them together is not like for like. */
static void print_partial_times(FILE *out, const struct vitals_groups *groups) {
    int64_t since_ns = INT64_MAX, until_ns = 0;
    for (const struct vitals_group *group = groups->items; group < groups->items + groups->count; group++) {
        since_ns = MIN(since_ns, group->until_ns > 0 ? group->since_ns : INT64_MAX);
        until_ns = MAX(until_ns, group->until_ns);
    }
    for (const struct vitals_group *group = groups->items; group < groups->items + groups->count; group++)
        if (group->until_ns > 0 && (double)(group->until_ns - group->since_ns) < 0.8 * (double)(until_ns - since_ns))
            print_paragraph(out, 2, "%s has only %s to %s.", group->name, amount_time_text(group->since_ns).text,
                            amount_time_text(group->until_ns).text);
}

static const struct request_row *find_row(struct request_rows rows, const struct request_row *like) {
    for (const struct request_row *row = rows.items; row < rows.items + rows.count; row++)
        if (strcmp(row->direction, like->direction) == 0 && strcmp(row->name, like->name) == 0)
            return row;
    return NULL;
}

/* `rows` has those of each group, and `all` those of all together. */
static void print_direction(FILE *out, const struct vitals_groups *groups, const struct request_rows *rows,
                            struct request_rows all, const char *direction) {
    int width = widest_name(groups);
    size_t count = 0;
    for (const struct request_row *route = all.items; route < all.items + all.count; route++) {
        if (strcmp(route->direction, direction) != 0 || count++ >= MAX_ROUTES)
            continue;
        if (count == 1) {
            fputc('\n', out);
            requests_print_heading(out, strcmp(direction, "in") == 0 ? "ROUTE" : "HOST CALLED", width + 2);
        }
        print_paragraph(out, 2, "%s", route->name);
        for (size_t i = 0; i < groups->count; i++) {
            const struct request_row *row = find_row(rows[i], route);
            if (row == NULL)
                continue;
            fputs("  ", out);
            requests_print_row(out, groups->items[i].name, row, width);
        }
    }
    if (count > MAX_ROUTES)
        fprintf(out, "  and %zu more that --json lists\n", count - MAX_ROUTES);
}

static bool print_requests(FILE *out, const struct vitals_groups *groups) {
    struct request_rows rows[PROFILE_MAX_GROUPS] = {0}, all = {0};
    struct service_vitals whole = groups->items[0].service;
    whole.requests = (struct series_set){0};
    bool has_memory = true;
    for (size_t i = 0; i < groups->count; i++) {
        const struct service_vitals *part = &groups->items[i].service;
        has_memory &= request_rows_of(&part->requests, &rows[i]);
        whole.lost_requests |= part->lost_requests;
        whole.lacks_requests |= part->lacks_requests;
        for (size_t j = 0; j < part->requests.count; j++)
            if (part->requests.items[j].key.kind == SERIES_DISTRIBUTION)
                whole.lacks_requests |= !series_set_merge(&whole.requests, &part->requests.items[j]);
    }
    has_memory &= request_rows_of(&whole.requests, &all);
    if (has_memory) {
        print_direction(out, groups, rows, all, "in");
        print_direction(out, groups, rows, all, "out");
        requests_print_notes(out, &whole, all);
    }
    for (size_t i = 0; i < groups->count; i++)
        free(rows[i].items);
    free(all.items);
    series_set_free(&whole.requests);
    return has_memory;
}

int vitals_print_groups(FILE *out, const struct vitals_groups *groups, struct error *err) {
    fprintf(out, "From %s to %s\n", amount_time_text(groups->since_ns).text, amount_time_text(groups->until_ns).text);
    print_means(out, groups);
    print_partial_times(out, groups);
    return print_requests(out, groups) ? 0 : error_out_of_memory(err);
}
