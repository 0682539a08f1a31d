/* The table of a profile that holds several processes: a row for each, the costliest first. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/map.h"
#include "daemon/format/table_parts.h"
#include "daemon/profile/merge.h"

enum { PROCESS_ROWS = 10 };

struct process_row {
    uint32_t label;
    int64_t total;
};

/* 0 if the stack has none. */
static uint32_t process_of(const struct profile *profile, const struct profile_stack *stack) {
    for (size_t i = 0; i < stack->label_count; i++)
        if (strcmp(profile_stack_label_of(profile, stack->labels[i]).key, STACK_LABEL_PROCESS) == 0)
            return stack->labels[i];
    return 0;
}

static int compare_rows(const void *left, const void *right) {
    const struct process_row *a = left;
    const struct process_row *b = right;
    return a->total != b->total ? (a->total < b->total) - (a->total > b->total)
                                : (a->label > b->label) - (a->label < b->label);
}

/* By label. False if out of memory. */
static bool sum_processes(const struct profile *profile, bool by_count, struct map *totals) {
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        uint32_t label = process_of(profile, &stack);
        int64_t amount = by_count ? stack.count : stack.value;
        if (label == 0 || amount == 0)
            continue;
        uint64_t *total = map_insert(totals, label);
        if (total == NULL)
            return false;
        *total += (uint64_t)amount;
    }
    return true;
}

struct membership {
    const struct profile *profile;
    uint32_t label;
};

static bool is_member(const struct profile_stack *stack, const void *context) {
    const struct membership *membership = context;
    return process_of(membership->profile, stack) == membership->label;
}

static void put_amount(FILE *out, const struct profile *profile, bool by_count, int64_t amount) {
    fprintf(out, "%11s %6.1f%%", amount_text((double)amount, table_unit(profile, by_count)).text,
            100 * (double)amount / (double)(by_count ? profile_total_count(profile) : profile_total_value(profile)));
}

static int put_row(FILE *out, const struct profile_set *set, const struct profile *whole, struct process_row row,
                   struct error *err) {
    struct profile *part = profile_new(profile_get_type(whole), PROFILE_NO_LIMIT);
    struct table_leader leader = {""};
    int rc = part != NULL ? profile_merge_chosen(part, whole, is_member, &(struct membership){whole, row.label}, err)
                          : error_out_of_memory(err);
    if (rc == 0)
        rc = table_find_leader(set, part, &leader, err);
    put_amount(out, whole, set->by_count, row.total);
    fprintf(out, "  %s%s\n", profile_stack_label_of(whole, row.label).value, leader.text);
    profile_free(part);
    return rc;
}

static int put_rows(FILE *out, const struct profile_set *set, const struct profile *profile,
                    const struct process_row *rows, size_t count, struct error *err) {
    fprintf(out, "\n%11s %7s  PROCESS  <- THE METHOD THAT CAUSES MOST OF IT\n", "TOTAL", "TOTAL%");
    int64_t rest = 0;
    for (size_t i = 0; i < count; i++) {
        if (i >= PROCESS_ROWS)
            rest += rows[i].total;
        else if (put_row(out, set, profile, rows[i], err) < 0)
            return err->code;
    }
    if (rest > 0) {
        put_amount(out, profile, set->by_count, rest);
        fprintf(out, "  in %zu more\n", count - PROCESS_ROWS);
    }
    return 0;
}

int table_write_processes(FILE *out, const struct profile_set *set, const struct profile *profile, struct error *err) {
    if (!profile_has_stack_labels(profile))
        return 0;
    struct map totals = {0};
    struct process_row *rows =
        sum_processes(profile, set->by_count, &totals) ? calloc(totals.count + 1, sizeof *rows) : NULL;
    size_t count = 0;
    for (const struct map_entry *entry = NULL; rows != NULL && (entry = map_next(&totals, entry)) != NULL;)
        rows[count++] = (struct process_row){(uint32_t)entry->key, (int64_t)entry->value};
    map_free(&totals);
    if (rows == NULL)
        return error_out_of_memory(err);
    qsort(rows, count, sizeof *rows, compare_rows);
    int rc = count > 0 ? put_rows(out, set, profile, rows, count, err) : 0;
    free(rows);
    return rc;
}
