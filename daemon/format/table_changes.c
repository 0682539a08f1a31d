/* The tables of what changed between two ranges. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "daemon/format/table_parts.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/diff.h"

enum { CHANGE_ROWS = 10, CHANCE_ROWS = 3 };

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
