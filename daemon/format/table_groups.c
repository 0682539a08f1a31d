/* The table of --by: a row for each pod, version or the like, the costliest first. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/columns.h"
#include "base/error.h"
#include "base/macros.h"
#include "daemon/format/table_parts.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/diff.h"
#include "daemon/profile/groups.h"

struct group_row {
    const struct profile_group *group;
    int64_t total;
    double scaled; /* by the group's basis */
    struct units_text per_process;
    struct table_leader leader;
};

struct units_text table_per_process(const struct profile *part, bool by_count) {
    double total = (double)(by_count ? profile_total_count(part) : profile_total_value(part));
    enum profile_type type = profile_get_type(part);
    const struct profile_basis *basis = &profile_get_info(part)->basis;
    if (profile_type_info(type)->is_level)
        return amount_text(total / (double)MAX(basis->processes, 1), table_unit(part, by_count));
    if (basis->process_seconds <= 0)
        return (struct units_text){"-"};
    double rate = total / basis->process_seconds;
    return by_count ? amount_with_suffix(amount_text(rate, UNIT_COUNT), "/s") : amount_rate_text(rate, type);
}

int table_find_leader(const struct profile_set *set, const struct profile *part, struct table_leader *leader,
                      struct error *err) {
    struct flat_profile flat;
    struct method_table sites = {0};
    int rc = flat_profile_open(&flat, part, profile_set_detail(set), err);
    if (rc == 0)
        rc = method_table_of_sites(flat.profile, set->by_count, &sites, err);
    if (sites.count > 0 && sites.total > 0)
        snprintf(leader->text, sizeof leader->text, "  <- %.200s (%.0f%%)", brief_name(sites.rows[0].name).text,
                 100 * (double)sites.rows[0].self / (double)sites.total);
    method_table_free(&sites);
    flat_profile_close(&flat);
    return rc;
}

static int summarise(const struct profile_set *set, const struct profile *part, struct group_row *row,
                     struct error *err) {
    row->total = set->by_count ? profile_total_count(part) : profile_total_value(part);
    row->scaled = row->group->basis.amount > 0 ? diff_scaled_total(part, set->by_count) : 0;
    row->per_process = table_per_process(part, set->by_count);
    return table_find_leader(set, part, &row->leader, err);
}

static int fill_row(const struct profile_set *set, const struct profile *whole, struct group_row *row,
                    struct error *err) {
    struct profile *part = profile_new(profile_get_type(whole), PROFILE_NO_LIMIT);
    int rc = part != NULL ? profile_group_split(row->group, whole, part, err) : error_out_of_memory(err);
    if (rc == 0)
        rc = summarise(set, part, row, err);
    profile_free(part);
    return rc;
}

static int compare_rows(const void *left, const void *right) {
    const struct group_row *a = left;
    const struct group_row *b = right;
    return a->scaled != b->scaled ? (a->scaled < b->scaled) - (a->scaled > b->scaled)
                                  : strcmp(a->group->name, b->group->name);
}

static void put_requests(FILE *out, const struct group_row *row, enum profile_unit unit) {
    double requests = row->group->basis.requests;
    fprintf(out, " %11s %11s", requests > 0 ? amount_text((double)row->total / requests, unit).text : "-",
            units_count(llround(requests)).text);
}

static void put_rows(FILE *out, const struct group_row *rows, size_t count, enum profile_unit unit) {
    double whole = 0;
    int width = 0;
    bool has_requests = false;
    for (size_t i = 0; i < count; i++) {
        whole += (double)rows[i].total;
        width = MAX(width, text_columns(rows[i].group->name));
        has_requests |= rows[i].group->basis.requests > 0;
    }
    fprintf(out, "\n%11s %7s %12s %9s%s  GROUP  <- THE METHOD THAT CAUSES MOST OF IT\n", "TOTAL", "TOTAL%",
            "PER PROCESS", "PROCESSES", has_requests ? " PER REQUEST    REQUESTS" : "");
    for (const struct group_row *row = rows; row < rows + count; row++) {
        fprintf(out, "%11s %6.1f%% %12s %9" PRId64, amount_text((double)row->total, unit).text,
                100 * (double)row->total / MAX(whole, 1), row->per_process.text, row->group->basis.processes);
        if (has_requests)
            put_requests(out, row, unit);
        fprintf(out, "  %s%*s%s\n", row->group->name,
                row->leader.text[0] != '\0' ? width - text_columns(row->group->name) : 0, "", row->leader.text);
    }
}

int table_write_groups(FILE *out, const struct profile_set *set, const struct profile *profile, struct error *err) {
    const struct profile_groups *groups = set->groups[profile_get_type(profile)];
    if (groups == NULL || groups->count == 0)
        return 0;
    struct group_row rows[PROFILE_MAX_GROUPS];
    for (size_t i = 0; i < groups->count; i++) {
        rows[i] = (struct group_row){.group = &groups->items[i]};
        if (fill_row(set, profile, &rows[i], err) < 0)
            return err->code;
    }
    qsort(rows, groups->count, sizeof *rows, compare_rows);
    put_rows(out, rows, groups->count, table_unit(profile, set->by_count));
    return 0;
}
