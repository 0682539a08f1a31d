/* The text output: for each profile a heading that says what it covers and what to beware of, then its tables. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/format/table_parts.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/idle.h"
#include "daemon/profile/inlining.h"
#include "daemon/profile/process.h"

/* Bytes are known only from one collection to the next, so the time before the first and after the last is missing. */
enum { LEAST_COLLECTIONS_FOR_RATE = 20 };

static void put_range(FILE *out, const struct profile *profile) {
    const struct profile_info *info = profile_get_info(profile);
    if (info->start_ns > 0 && profile_type_info(profile_get_type(profile))->is_level) {
        fprintf(out, "as of %s\n", amount_time_text(info->start_ns + info->duration_ns).text);
        return;
    }
    if (info->start_ns > 0) {
        struct units_text start = amount_time_text(info->start_ns);
        struct units_text end = amount_time_text(info->start_ns + info->duration_ns);
        size_t date_length = strlen("2025-03-14 ");
        bool same_day = strncmp(start.text, end.text, date_length) == 0;
        fprintf(out, "%s to %s, ", start.text, end.text + (same_day ? date_length : 0));
    }
    fputs(units_duration(info->duration_ns - info->gap_ns).text, out);
    if (info->gap_ns > info->duration_ns / 100)
        fprintf(out, " with data and %s without", units_duration(info->gap_ns).text);
    fputc('\n', out);
}

static void put_total(FILE *out, const struct profile *profile) {
    const struct profile_type_info *type = profile_type_info(profile_get_type(profile));
    double value = (double)profile_total_value(profile);
    if (profile_is_unheard(profile)) {
        fputs("unknown\n", out);
        return;
    }
    fputs(amount_text(value, type->unit).text, out);
    if (type->unit == UNIT_COUNT)
        fprintf(out, " %s", type->counted);
    if (!type->is_level && profile_covered_ns(profile) > 0 && value > 0)
        fprintf(out, " (%s)",
                amount_rate_text(value / clock_seconds(profile_covered_ns(profile)), profile_get_type(profile)).text);
    if (type->unit != UNIT_COUNT)
        fprintf(out, " in %s %s", units_count(profile_total_count(profile)).text, type->counted);
    if (profile_get_info(profile)->unattributed_bytes > 0)
        fprintf(out, "; %s more was allocated before profiling began",
                units_bytes(profile_get_info(profile)->unattributed_bytes).text);
    fputc('\n', out);
}

/* What makes a comparison of unlike numbers of processes fair. */
static void put_basis(FILE *out, const struct profile *profile) {
    struct profile_basis basis = profile_get_info(profile)->basis;
    if (basis.processes == 0)
        return;
    fprintf(out, "         %s per process (%s process%s)", table_per_process(profile, false).text,
            units_count(basis.processes).text, amount_plural(basis.processes, "es"));
    if (basis.requests > 0)
        fprintf(out, ", %s per request (%s served)",
                amount_text((double)profile_total_value(profile) / basis.requests, table_unit(profile, false)).text,
                units_count(llround(basis.requests)).text);
    fputc('\n', out);
}

static void put_where(FILE *out, const char *lead, const struct profile *profile) {
    const char *where = profile_get_label(profile, PROFILE_LABEL_WHERE);
    if (where != NULL)
        fprintf(out, "%s%s\n", lead, where);
}

static void put_sentences(FILE *out, const char *lead, const struct profile *profile,
                          void (*get)(const struct profile *, struct profile_warnings *)) {
    struct profile_warnings sentences;
    get(profile, &sentences);
    for (size_t i = 0; i < sentences.count; i++)
        fprintf(out, "%s%s\n", lead, sentences.text[i]);
}

static void put_title(FILE *out, const char *title, const struct profile *profile) {
    const struct profile_type_info *type = profile_type_info(profile_get_type(profile));
    fprintf(out, "== %s: %s%s%s", type->name, type->title, title[0] != '\0' ? " in " : "", title);
    const char *pid = profile_get_label(profile, "pid");
    const char *runtime = profile_get_label(profile, "runtime");
    if (pid != NULL)
        fprintf(out, ", pid %s", pid);
    if (runtime != NULL)
        fprintf(out, ", .NET %s", runtime);
    fputc('\n', out);
}

static void put_heading(FILE *out, const struct profile *profile, const struct profile *base, int64_t idle_ns) {
    put_where(out, "Where:   ", profile);
    fputs("Time:    ", out);
    put_range(out, profile);
    fputs("Total:   ", out);
    put_total(out, profile);
    put_basis(out, profile);
    if (idle_ns > 0)
        fprintf(out, "Idle:    %s more in %s\n", amount_text((double)idle_ns, UNIT_NANOSECONDS).text,
                profile_idle_text(profile));
    if (base != NULL) {
        fputs("Base:    ", out);
        put_range(out, base);
        put_where(out, "         where ", base);
        fputs("         ", out);
        put_total(out, base);
        put_basis(out, base);
    }
    if (profile_get_info(profile)->source[0] != '\0')
        fprintf(out, "Source:  %s\n", profile_get_info(profile)->source);
    put_sentences(out, "Note:    ", profile, profile_get_remarks);
    if (base != NULL)
        put_sentences(out, "Note:    in the base: ", base, profile_get_remarks);
    put_sentences(out, "Warning: ", profile, profile_get_warnings);
    if (base != NULL)
        put_sentences(out, "Warning: in the base: ", base, profile_get_warnings);
}

static const struct heap_growth *growth_of(const struct profile_set *set, const struct profile *profile) {
    for (size_t i = 0; set->growths != NULL && i < set->profile_count; i++)
        if (profile_get_type(set->profiles[i]) == profile_get_type(profile))
            return set->growths[i];
    return NULL;
}

static int put_profile(FILE *out, const struct profile_set *set, const struct profile *profile,
                       const struct profile *base, int64_t idle_ns, struct error *err) {
    char title[PROFILE_TITLE_SIZE];
    put_title(out, profile_set_title(set, title), profile);
    put_heading(out, profile, base, idle_ns);
    if (profile_get_type(profile) == PROFILE_HOLDERS)
        return table_write_holders(out, set, base, profile, err);
    if (profile_get_type(profile) == PROFILE_PENDING)
        return table_write_pending(out, base, profile, err);
    struct flat_profile flat, flat_base = {0};
    int rc = flat_profile_open(&flat, profile, profile_set_detail(set), err);
    if (rc == 0)
        rc = flat_profile_open(&flat_base, base, profile_set_detail(set), err);
    if (rc == 0 && base == NULL && growth_of(set, profile) != NULL)
        rc = table_write_growth(out, growth_of(set, profile), profile_set_detail(set), err);
    if (rc == 0 && set->groups != NULL)
        rc = table_write_groups(out, set, profile, err);
    if (rc == 0 && base == NULL)
        rc = table_write_processes(out, set, profile, err);
    if (rc == 0)
        rc = base != NULL ? table_write_changes(out, flat_base.profile, flat.profile, set->by_count, err)
                          : table_write_methods(out, set, profile, flat.profile, err);
    flat_profile_close(&flat);
    flat_profile_close(&flat_base);
    return rc;
}

/* Idle waits can outweigh all others, and say nothing. */
static int put_without_idle(FILE *out, const struct profile_set *set, const struct profile *profile,
                            const struct profile *base, struct error *err) {
    struct profile *rest = NULL, *rest_of_base = NULL;
    int rc = profile_without_idle(profile, &rest, err);
    if (rc == 0)
        rc = profile_without_idle(base, &rest_of_base, err);
    if (rc == 0)
        rc = put_profile(out, set, rest != NULL ? rest : profile, rest_of_base != NULL ? rest_of_base : base,
                         rest != NULL ? profile_idle_value(profile) : 0, err);
    profile_free(rest);
    profile_free(rest_of_base);
    return rc;
}

static void put_heap_sizes(FILE *out, const struct gc_summary *gc) {
    static const char *const NAMES[GC_GENERATION_COUNT] = {"gen 0", "gen 1", "gen 2", "large", "pinned"};
    fprintf(out, "Heap:    %s after the last collection (", units_bytes(gc_summary_heap_bytes(gc)).text);
    for (size_t i = 0; i < GC_GENERATION_COUNT; i++)
        fprintf(out, "%s%s: %s", i > 0 ? ", " : "", NAMES[i], units_bytes(gc->heap_bytes[i]).text);
    fputs(")\n", out);
}

static void put_collections(FILE *out, const struct gc_summary *gc, struct time_covered time) {
    double count =
        (double)gc->collections[GC_GEN0] + (double)gc->collections[GC_GEN1] + (double)gc->collections[GC_GEN2];
    if (count == 0)
        return;
    fprintf(out, "\n== Garbage collections\nCount:   %s (gen 0: %s, gen 1: %s, gen 2: %s)\n",
            amount_text(count, UNIT_COUNT).text, units_count(gc->collections[GC_GEN0]).text,
            units_count(gc->collections[GC_GEN1]).text, units_count(gc->collections[GC_GEN2]).text);
    fprintf(out, "Pauses:  %s in all", units_duration(gc->pause_ns).text);
    if (time.followed_ns > 0)
        fprintf(out, " (%.2f%% of the time)", 100 * (double)gc->pause_ns / (double)time.followed_ns);
    fprintf(out, "; the longest %s\n", units_duration(gc->longest_pause_ns).text);
    if (count >= LEAST_COLLECTIONS_FOR_RATE && gc->allocated_bytes > 0 && time.covered_ns > 0)
        fprintf(out, "Rate:    %s/s allocated\n",
                amount_text((double)gc->allocated_bytes / clock_seconds(time.covered_ns), UNIT_BYTES).text);
    if (gc_summary_heap_bytes(gc) > 0)
        put_heap_sizes(out, gc);
}

static struct time_covered collections_time(const struct profile_set *set) {
    if (set->collections_time.covered_ns > 0)
        return set->collections_time;
    struct time_covered longest = {0};
    for (size_t i = 0; i < set->profile_count; i++) {
        longest.covered_ns = MAX(longest.covered_ns, profile_covered_ns(set->profiles[i]));
        longest.followed_ns = MAX(longest.followed_ns, profile_followed_ns(set->profiles[i]));
    }
    return longest;
}

int table_write(FILE *out, const struct profile_set *set, struct error *err) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < set->profile_count; i++) {
        fputs(i > 0 ? "\n" : "", out);
        struct comparison shown;
        rc = comparison_open(&shown, set->bases != NULL ? set->bases[i] : NULL, set->profiles[i], err);
        if (rc == 0)
            rc = put_without_idle(out, set, shown.profile, shown.base, err);
        comparison_close(&shown);
    }
    if (rc == 0 && set->collections != NULL)
        put_collections(out, set->collections, collections_time(set));
    return rc;
}
