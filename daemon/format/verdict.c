#include "daemon/format/verdict.h"

#include "base/macros.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/diff.h"

enum { MOST_ROWS = 10 };

static void put_growth(FILE *out, const struct profile *profile, const struct growth *row, double base_total) {
    static const char *const REASONS[] = {
        [GROWTH_REGRESSION] = "",
        [GROWTH_CHANCE] = "; too few samples to tell from chance",
        [GROWTH_MACHINE] = "; a slower machine could explain it",
        [GROWTH_MOVED] = "; its callers or callees shrank, so inlining could explain it",
    };
    enum profile_unit unit = profile_type_info(profile_get_type(profile))->unit;
    const char *per = diff_suffix(profile);
    fprintf(out, "%-10s %s, from %s%s to %s%s",
            row->verdict == GROWTH_REGRESSION ? "Regressed:" : "Unproven:", brief_name(row->name).text,
            amount_text(row->before, unit).text, row->before > 0 ? per : "", amount_text(row->after, unit).text, per);
    if (base_total > 0)
        fprintf(out, " (+%.1f%% of the total)", 100 * (row->after - row->before) / base_total);
    fprintf(out, "%s\n", REASONS[row->verdict]);
}

void verdict_write(FILE *out, const struct profile *profile, double share, const struct growths *growths) {
    const char *type = profile_type_info(profile_get_type(profile))->name;
    if (growths->regressions > 0)
        fprintf(out, "== %s: FAILED. %zu method%s grew", type, growths->regressions,
                growths->regressions > 1 ? "s" : "");
    else
        fprintf(out, "== %s: passed. No method %s", type, growths->count > 0 ? "is proven to have grown" : "grew");
    fprintf(out, " by more than %g%% of the base's total\n", 100 * share);
    for (size_t i = 0; i < MIN(growths->count, MOST_ROWS); i++)
        put_growth(out, profile, &growths->rows[i], growths->base_total);
    if (growths->count > MOST_ROWS)
        fprintf(out, "%10s and %zu more\n", "", growths->count - MOST_ROWS);
}
