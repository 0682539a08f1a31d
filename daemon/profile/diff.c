#include "daemon/profile/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/macros.h"

static const char *const PER_NAMES[] = {
    [PER_SECOND] = "second", [PER_PROCESS] = "process", [PER_REQUEST] = "request", [PER_RUN] = "run"};

const char *diff_per_name(enum profile_per per) {
    return PER_NAMES[per];
}

int diff_parse_per(const char *text, enum profile_per *per, struct error *err) {
    for (*per = 0; *per < ARRAY_LENGTH(PER_NAMES); ++*per)
        if (strcasecmp(text, PER_NAMES[*per]) == 0)
            return 0;
    return error_set(err, -EINVAL, "'%.40s' is none of second, process, request and run", text);
}

const char *diff_suffix(const struct profile *profile) {
    enum profile_per per = profile_get_info(profile)->basis.per;
    return per == PER_REQUEST                                                         ? "/req"
           : per == PER_RUN || profile_type_info(profile_get_type(profile))->is_level ? ""
                                                                                      : "/s";
}

double diff_scale(const struct profile *profile) {
    struct profile_basis basis = profile_get_info(profile)->basis;
    if (basis.per != PER_SECOND)
        return basis.amount > 0 ? 1 / basis.amount : 1;
    int64_t covered = profile_covered_ns(profile);
    return profile_type_info(profile_get_type(profile))->is_level || covered <= 0 ? 1 : 1e9 / (double)covered;
}

/* What one sample or event adds to an amount; 0 if that is unknown. */
static double sample_weight(const struct profile *profile, bool by_count) {
    double count = (double)profile_total_count(profile);
    double value = (double)profile_total_value(profile);
    if (count == 0 || value == 0)
        return 0;
    /* The count of a memory profile is an estimate of objects; its samples lie a period of bytes apart. */
    bool counts_samples = profile_type_info(profile_get_type(profile))->unit != UNIT_BYTES;
    double weight = counts_samples ? value / count : (double)profile_get_info(profile)->period;
    return by_count ? weight * count / value : weight;
}

struct diff_noise diff_noise_of(const struct profile *profile, bool by_count) {
    double error = (double)profile_get_info(profile)->error / fmax((double)profile_total_value(profile), 1);
    return (struct diff_noise){sample_weight(profile, by_count), error};
}

/* Of a scaled amount. Samples are taken as Poisson events, and an estimate from bursts has its total's error too. */
static double variance(const struct profile *profile, bool by_count, double amount) {
    struct diff_noise noise = diff_noise_of(profile, by_count);
    return amount * noise.sample * diff_scale(profile) + pow(amount * noise.error, 2);
}

/* The line is drawn at three standard deviations, since a table has many rows and one in twenty would pass two. */
static bool may_be_chance(const struct profile *before, double old, const struct profile *after, double now,
                          bool by_count) {
    return pow(now - old, 2) < 9 * (variance(before, by_count, old) + variance(after, by_count, now));
}

bool diff_may_be_chance(const struct profile *before, double old, const struct profile *after, double now) {
    return may_be_chance(before, old, after, now, false);
}

static void mark_chance(struct diff_table *table, const struct profile *before, const struct profile *after,
                        bool by_count) {
    for (struct diff_row *row = table->rows; row < table->rows + table->count; row++)
        row->may_be_chance = may_be_chance(before, row->before, after, row->after, by_count);
}

static int compare_changes(const void *left, const void *right) {
    const struct diff_row *a = left;
    const struct diff_row *b = right;
    double difference = (b->after - b->before) - (a->after - a->before);
    return difference != 0 ? (difference > 0) - (difference < 0) : strcmp(a->name, b->name);
}

/* Walks two tables sorted by name side by side. */
static void join(const struct method_table *before, double before_scale, const struct method_table *after,
                 double after_scale, struct diff_table *table) {
    size_t b = 0;
    size_t a = 0;
    while (b < before->count || a < after->count) {
        int order = b == before->count  ? 1
                    : a == after->count ? -1
                                        : method_row_compare_names(&before->rows[b], &after->rows[a]);
        struct diff_row row = {.name = order <= 0 ? before->rows[b].name : after->rows[a].name};
        if (order <= 0)
            row.before = (double)before->rows[b++].self * before_scale;
        if (order >= 0)
            row.after = (double)after->rows[a++].self * after_scale;
        if (row.before != row.after)
            table->rows[table->count++] = row;
    }
    qsort(table->rows, table->count, sizeof *table->rows, compare_changes);
}

double diff_scaled_total(const struct profile *profile, bool by_count) {
    return (double)(by_count ? profile_total_count(profile) : profile_total_value(profile)) * diff_scale(profile);
}

int diff_table_build(const struct profile *before, const struct profile *after, method_table_builder *summarise,
                     bool by_count, struct diff_table *table, struct error *err) {
    struct method_table old = {0};
    struct method_table new = {0};
    *table = (struct diff_table){0};
    int rc = summarise(before, by_count, &old, err);
    if (rc == 0)
        rc = summarise(after, by_count, &new, err);
    if (rc == 0)
        table->rows = calloc(old.count + new.count + 1, sizeof *table->rows);
    if (table->rows != NULL) {
        method_table_sort(&old, METHODS_BY_NAME);
        method_table_sort(&new, METHODS_BY_NAME);
        join(&old, diff_scale(before), &new, diff_scale(after), table);
        mark_chance(table, before, after, by_count);
    }
    method_table_free(&old);
    method_table_free(&new);
    return table->rows != NULL ? 0 : error_out_of_memory(err);
}
