/* The tables about change: between two ranges, and in the live heap over one. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/macros.h"
#include "daemon/format/table_parts.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/diff.h"
#include "daemon/profile/heap_growth.h"

enum { CHANGE_ROWS = 10, CHANCE_ROWS = 3, GROWTH_ROWS = 10, GROWTH_CALLERS = 3 };

struct change_layout {
    FILE *out;
    enum profile_unit unit;
    const char *per;
    int cell_width;
    double negligible; /* a change below a thousandth of the profile only lengthens the table */
    size_t shown;
    size_t shown_as_chance;
};

static void put_cell(const struct change_layout *layout, const char *sign, double amount) {
    char cell[48];
    snprintf(cell, sizeof cell, "%s%s%s", sign, amount_text(amount, layout->unit).text, amount != 0 ? layout->per : "");
    fprintf(layout->out, " %*s", layout->cell_width, cell);
}

static void put_change(const struct change_layout *layout, const struct diff_row *row) {
    double change = row->after - row->before;
    char relative[32];
    if (row->before == 0 || row->after == 0)
        snprintf(relative, sizeof relative, "%s", row->before == 0 ? "new" : "gone");
    else if (row->after >= 10 * row->before)
        snprintf(relative, sizeof relative, "%.0fx", row->after / row->before);
    else
        snprintf(relative, sizeof relative, "%+.0f%%", 100 * change / row->before);
    put_cell(layout, change > 0 ? "+" : "", change);
    fprintf(layout->out, " %7s%c", relative, row->may_be_chance ? '?' : ' ');
    put_cell(layout, "", row->before);
    put_cell(layout, "", row->after);
    fprintf(layout->out, "  %s\n", brief_name(row->name).text);
}

/* The largest gains, or with `direction` -1 the largest losses. What may be chance gets only the first rows. */
static void put_changes(struct change_layout *layout, const struct diff_table *table, int direction,
                        const char *names) {
    size_t shown = 0;
    for (size_t i = 0; i < table->count && shown < CHANGE_ROWS; i++) {
        const struct diff_row *row = &table->rows[direction > 0 ? i : table->count - 1 - i];
        if (direction * (row->after - row->before) < layout->negligible)
            break;
        if (row->may_be_chance && shown >= CHANCE_ROWS)
            continue;
        if (shown++ == 0)
            fprintf(layout->out, "\n %*s %7s  %*s %*s  %s\n", layout->cell_width, direction > 0 ? "GREW" : "SHRANK",
                    "BY", layout->cell_width, "BASE", layout->cell_width, "NOW", names);
        put_change(layout, row);
        layout->shown_as_chance += row->may_be_chance;
    }
    layout->shown += shown;
}

int table_write_changes(FILE *out, const struct profile *base, const struct profile *profile, bool by_count,
                        struct error *err) {
    static const struct {
        method_table_builder *summarise;
        const char *names;
    } VIEWS[] = {
        {method_table_of_sites, "METHOD (yours include the framework and native code that they call)"},
        {method_table_of_types, "TYPE"},
    };
    struct change_layout layout = {
        .out = out,
        .unit = table_unit(profile, by_count),
        .per = diff_suffix(profile),
        .cell_width = MAX(11, 9 + (int)strlen(diff_suffix(profile))),
        .negligible = fmax(diff_scaled_total(base, by_count), diff_scaled_total(profile, by_count)) / 1000};
    for (size_t i = 0; i < ARRAY_LENGTH(VIEWS); i++) {
        struct diff_table table;
        int rc = diff_table_build(base, profile, VIEWS[i].summarise, by_count, &table, err);
        if (rc < 0)
            return rc;
        put_changes(&layout, &table, 1, VIEWS[i].names);
        put_changes(&layout, &table, -1, VIEWS[i].names);
        free(table.rows);
    }
    if (layout.shown_as_chance > 0)
        fputs("\n? marks a change that rests on too few samples to tell from chance; longer ranges settle it.\n", out);
    if (layout.shown == 0)
        fputs("\nNothing changed by as much as 0.1% of the total.\n", out);
    return 0;
}

/* Fills `top` with the stacks of the greatest value, in order, and returns how many there are. */
static size_t find_fastest(const struct profile *rates, struct profile_stack top[GROWTH_ROWS + 1]) {
    size_t count = 0;
    for (size_t i = 0; i < profile_stack_count(rates); i++) {
        struct profile_stack stack = profile_stack_at(rates, i);
        size_t place = count;
        for (; place > 0 && top[place - 1].value < stack.value; place--)
            top[place] = top[place - 1];
        top[place] = stack;
        count = MIN(count + 1, GROWTH_ROWS);
    }
    return count;
}

static void put_rate(FILE *out, int64_t bytes_per_hour) {
    fprintf(out, "%+12.*f MB/h",
            bytes_per_hour < 1000000     ? 3
            : bytes_per_hour < 100000000 ? 1
                                         : 0,
            (double)bytes_per_hour / 1e6);
}

/* The rest of a row, after its first column. */
static void put_growing_stack(FILE *out, const struct sites *sites, const struct profile_stack *stack) {
    const struct profile *rates = sites->profile;
    size_t site = sites_find(sites, stack);
    fprintf(out, " %11s  %s", units_bytes(stack->count).text,
            brief_name(profile_frame_name(rates, stack->frames[0])).text);
    if (site > 0)
        fprintf(out, "  <- %s", brief_name(profile_frame_name(rates, stack->frames[site])).text);
    fputc('\n', out);
    if (site > 1)
        fprintf(out, "%33s through %s\n", "", brief_name(profile_frame_name(rates, stack->frames[site - 1])).text);
    size_t callers = 0;
    for (size_t level = site + 1; level < stack->depth && callers < GROWTH_CALLERS; level++) {
        if (level == site + 1 || profile_frame_is_own(rates, stack->frames[level])) {
            fprintf(out, "%33s under %s\n", "", brief_name(profile_frame_name(rates, stack->frames[level])).text);
            callers++;
        }
    }
}

static const char *names_heading(const struct profile *profile) {
    return profile_type_info(profile_get_type(profile))->ends_in_type ? "TYPE  <- ALLOCATED BY"
                                                                      : "FIRST TOUCHED IN  <- FOR";
}

static void put_growth(FILE *out, const struct heap_growth *growth, const struct sites *sites) {
    const struct profile *rates = sites->profile;
    struct units_text span = units_duration(profile_get_info(rates)->duration_ns);
    struct profile_stack top[GROWTH_ROWS + 1];
    size_t count = find_fastest(rates, top);
    if (heap_growth_window_count(growth) < HEAP_GROWTH_MIN_WINDOWS)
        fprintf(out, "\nIt takes %d windows to tell what keeps growing; this range has %zu.\n", HEAP_GROWTH_MIN_WINDOWS,
                heap_growth_window_count(growth));
    else if (count == 0 && profile_stack_count(heap_growth_stopped(growth)) > 0)
        fprintf(out, "\nNo stack's live bytes were still growing at the end of these %s.\n", span.text);
    else if (count == 0)
        fprintf(out, "\nNo stack's live bytes kept growing over %s.%s\n", span.text,
                heap_growth_has_past(growth) ? " For a leak that stopped before that, give an earlier --since." : "");
    else
        fprintf(out, "\n%17s %11s  %s (judged over %s)\n", "KEEPS GROWING", "LIVE NOW", names_heading(rates),
                span.text);
    for (size_t i = 0; i < count; i++) {
        put_rate(out, top[i].value);
        put_growing_stack(out, sites, &top[i]);
    }
}

static bool has_same_names(const struct sites *sites, const struct profile_stack *stack,
                           const struct sites *other_sites, const struct profile_stack *other) {
    return strcmp(profile_frame_name(sites->profile, stack->frames[0]),
                  profile_frame_name(other_sites->profile, other->frames[0])) == 0 &&
           strcmp(profile_frame_name(sites->profile, stack->frames[sites_find(sites, stack)]),
                  profile_frame_name(other_sites->profile, other->frames[sites_find(other_sites, other)])) == 0;
}

/* When the JIT optimises a method, its leak goes on under a stack with other frames inlined. */
static bool goes_on(const struct sites *sites, const struct profile_stack *stack, const struct sites *growing) {
    struct profile_stack top[GROWTH_ROWS + 1];
    size_t count = find_fastest(growing->profile, top);
    for (size_t i = 0; i < count; i++)
        if (has_same_names(sites, stack, growing, &top[i]))
            return true;
    return false;
}

static void put_stopped(FILE *out, const struct sites *sites, const struct sites *growing) {
    struct profile_stack top[GROWTH_ROWS + 1];
    size_t count = find_fastest(sites->profile, top);
    size_t shown = 0;
    for (size_t i = 0; i < count; i++) {
        if (goes_on(sites, &top[i], growing))
            continue;
        if (shown++ == 0)
            fprintf(out, "\n%17s %11s  %s (a leak that gets no work now, or a cache that has filled)\n",
                    "GREW AND STAYED", "LIVE NOW", names_heading(sites->profile));
        fprintf(out, "%17s", units_bytes(top[i].value).text);
        put_growing_stack(out, sites, &top[i]);
    }
}

int table_write_growth(FILE *out, const struct heap_growth *growth, enum flat_detail detail, struct error *err) {
    struct flat_profile rates, stopped = {0};
    struct sites growing_sites = {0}, stopped_sites = {0};
    int rc = flat_profile_open(&rates, heap_growth_rates(growth), detail, err);
    if (rc == 0)
        rc = flat_profile_open(&stopped, heap_growth_stopped(growth), detail, err);
    if (rc == 0 && !(sites_open(&growing_sites, rates.profile) && sites_open(&stopped_sites, stopped.profile)))
        rc = error_out_of_memory(err);
    if (rc == 0) {
        put_growth(out, growth, &growing_sites);
        put_stopped(out, &stopped_sites, &growing_sites);
    }
    sites_close(&growing_sites);
    sites_close(&stopped_sites);
    flat_profile_close(&rates);
    flat_profile_close(&stopped);
    return rc;
}
