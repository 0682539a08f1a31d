/* The tables of one profile: the types allocated or thrown, the methods, and the application's own share of them. */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "daemon/format/table_parts.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/lines.h"
#include "daemon/profile/methods.h"

enum { ACTIVITY_ROWS = 20, TYPE_ROWS = 10, METHOD_ROWS = 20, OWN_ROWS = 10, NAME_COLUMN = 40, SOURCE_BYTES = 100 };

struct layout {
    FILE *out;
    const struct profile *profile; /* flat */
    bool by_count;
    bool by_line;
    const struct profile *original;
    struct line_table lines; /* of the original */
};

static void put_amount(const struct layout *layout, int64_t amount, int64_t whole) {
    fprintf(layout->out, "%11s %6.1f%%",
            amount_text((double)amount, table_unit(layout->profile, layout->by_count)).text,
            100 * (double)amount / (double)whole);
}

static void put_rest(const struct layout *layout, const struct method_table *table, size_t shown, const char *noun) {
    int64_t self = 0;
    size_t count = 0;
    for (size_t i = shown; i < table->count && table->rows[i].self > 0; i++, count++)
        self += table->rows[i].self;
    if (count == 0)
        return;
    put_amount(layout, self, table->total);
    fprintf(layout->out, "  in %zu more %s%s\n", count, noun, count > 1 ? "s" : "");
}

static int put_type(const struct layout *layout, const struct method_row *type, int64_t whole, struct error *err) {
    struct method_table sites;
    int rc = method_table_of_leaf_sites(layout->profile, type->frame, layout->by_count, &sites, err);
    if (rc < 0)
        return rc;
    put_amount(layout, type->self, whole);
    fprintf(layout->out, "  %s", brief_name(type->name).text);
    if (sites.count > 0)
        fprintf(layout->out, "  <- %s (%.0f%%)", brief_name(sites.rows[0].name).text,
                100 * (double)sites.rows[0].self / (double)type->self);
    fputc('\n', layout->out);
    method_table_free(&sites);
    return 0;
}

static int put_types(const struct layout *layout, struct error *err) {
    struct method_table types;
    int rc = method_table_of_types(layout->profile, layout->by_count, &types, err);
    if (rc == 0 && types.count > 0)
        fprintf(layout->out, "\n%11s %7s  TYPE  <- THE METHOD THAT CAUSES MOST OF IT\n", "TOTAL", "TOTAL%");
    for (size_t i = 0; rc == 0 && i < MIN(types.count, TYPE_ROWS); i++)
        rc = put_type(layout, &types.rows[i], types.total, err);
    if (rc == 0)
        put_rest(layout, &types, TYPE_ROWS, "type");
    method_table_free(&types);
    return rc;
}

static void put_header(const struct layout *layout, const char *first, const char *first_percent, const char *names) {
    fprintf(layout->out, "\n%11s %7s%11s %7s  %s\n", first, first_percent, "TOTAL", "TOTAL%", names);
}

static int64_t amount_in(const struct layout *layout, struct line_sums sums) {
    return layout->by_count ? sums.count : sums.value;
}

static bool is_line_of(const struct layout *layout, const struct line_row *line, const struct method_row *row) {
    const char *name = profile_frame_name(layout->original, line->frame);
    if (!text_starts_with(row->name, name) ||
        strcmp(row->module, profile_frame_module(layout->original, line->frame)) != 0)
        return false;
    return strcmp(row->name, layout->by_line ? flat_location_name(layout->original, line->frame).text : name) == 0;
}

/* NULL if no line answers for any of the row's amount. */
static const struct line_row *hottest_line(const struct layout *layout, const struct method_row *row) {
    const struct line_row *hottest = NULL;
    for (const struct line_row *line = layout->lines.rows; line < layout->lines.rows + layout->lines.count; line++)
        if (amount_in(layout, line->own) > (hottest != NULL ? amount_in(layout, hottest->own) : 0) &&
            is_line_of(layout, line, row))
            hottest = line;
    return hottest;
}

static void put_source_text(const struct layout *layout, const char *text) {
    char shown[SOURCE_BYTES];
    text += strspn(text, " ");
    text_copy(shown, sizeof shown, text);
    fprintf(layout->out, "%*s  | %s%s\n", NAME_COLUMN, "", shown, strlen(text) >= sizeof shown ? " ..." : "");
}

/* Lines go by what a method answers for, so `with_line` is for a table whose rows do too. */
static void put_method(const struct layout *layout, const struct method_row *row, int64_t whole, bool with_line) {
    put_amount(layout, row->self, whole);
    put_amount(layout, row->total, whole);
    fprintf(layout->out, "  %s", brief_name(row->name).text);
    const struct line_row *line =
        with_line && profile_frame_is_own(layout->profile, row->frame) ? hottest_line(layout, row) : NULL;
    if (line != NULL && !layout->by_line)
        fprintf(layout->out, "  <- %s (%.0f%%)", flat_lines_name(line->lines).text,
                100 * (double)amount_in(layout, line->own) / (double)amount_in(layout, line->function_own));
    if (with_line && profile_frame_is_generated(layout->profile, row->frame))
        fputs("  (generated code, into which a handler of yours may be inlined)", layout->out);
    fputc('\n', layout->out);
    if (line != NULL && line->lines.text != NULL)
        put_source_text(layout, line->lines.text);
}

static void explain_no_own_code(const struct layout *layout) {
    bool has_microsoft = false;
    for (uint32_t frame = 0; frame < profile_frame_count(layout->profile); frame++)
        has_microsoft |= text_starts_with(profile_frame_name(layout->profile, frame), "Microsoft.");
    if (profile_own_code(layout->profile)->count > 0)
        fputs("\nNo method's name or assembly here matches --own-code.\n", layout->out);
    else if (has_microsoft)
        fputs("\nNo method here counts as yours. Name your namespaces or assemblies with --own-code.\n", layout->out);
}

/* Self time mostly lies in the framework, which says little about what to change. This bills it to the application's
 * innermost method instead. */
static int put_own_code(const struct layout *layout, struct error *err) {
    struct method_table sites;
    int rc = method_table_of_sites(layout->profile, layout->by_count, &sites, err);
    size_t shown = 0;
    for (size_t i = 0; i < sites.count && shown < OWN_ROWS; i++) {
        bool is_handler = sites.rows[i].self > 0 && profile_frame_is_generated(layout->profile, sites.rows[i].frame);
        if (!is_handler && !profile_frame_is_own(layout->profile, sites.rows[i].frame))
            continue;
        if (shown++ == 0)
            put_header(layout, "OWN", "OWN%", "YOUR METHOD (OWN includes the framework and native code that it calls)");
        put_method(layout, &sites.rows[i], sites.total, true);
    }
    if (rc == 0 && shown == 0)
        explain_no_own_code(layout);
    method_table_free(&sites);
    return rc;
}

/* Whether the table of self amounts tells the story: all but a twentieth of self is in the application's methods. */
static bool is_mostly_own(const struct layout *layout, const struct method_table *methods) {
    int64_t foreign = 0;
    for (size_t i = 0; i < methods->count; i++)
        foreign += profile_frame_is_own(layout->profile, methods->rows[i].frame) ? 0 : methods->rows[i].self;
    return foreign <= methods->total / 20;
}

/* With `callers`, the application's methods that have no self fill the spare rows. */
static void put_methods(const struct layout *layout, const struct method_table *methods, bool callers) {
    put_header(layout, "SELF", "SELF%", "METHOD");
    size_t shown = 0;
    for (size_t i = 0; i < methods->count && shown < METHOD_ROWS; i++) {
        if (methods->rows[i].self > 0 || (callers && profile_frame_is_own(layout->profile, methods->rows[i].frame))) {
            put_method(layout, &methods->rows[i], methods->total, callers);
            shown++;
        }
    }
    put_rest(layout, methods, METHOD_ROWS, "method");
}

static void put_activities(const struct layout *layout, struct method_table *methods) {
    method_table_sort(methods, METHODS_BY_TOTAL);
    size_t shown = 0;
    for (const struct method_row *row = methods->rows; row < methods->rows + methods->count; row++) {
        if (strcmp(row->module, PROFILE_MODULE_ACTIVITY) != 0 || shown++ >= ACTIVITY_ROWS)
            continue;
        if (shown == 1)
            fprintf(layout->out, "\n%11s %7s  ACTIVITY\n", "TOTAL", "TOTAL%");
        put_amount(layout, row->total, methods->total);
        fprintf(layout->out, "  %s\n", row->name);
    }
    if (shown > ACTIVITY_ROWS)
        fprintf(layout->out, "%19s  and %zu more\n", "", shown - ACTIVITY_ROWS);
    method_table_sort(methods, METHODS_BY_SELF);
}

int table_write_methods(FILE *out, const struct profile_set *set, const struct profile *original,
                        const struct profile *flat, struct error *err) {
    struct layout layout = {out, flat, set->by_count, set->by_line, .original = original};
    struct method_table methods = {0};
    int rc = line_table_of(original, &layout.lines, err);
    if (rc == 0)
        rc = method_table_of_methods(flat, set->by_count, &methods, err);
    if (rc == 0 && methods.count > 0) {
        if (set->groups == NULL) /* their frames look the same, and have a table of their own */
            put_activities(&layout, &methods);
        rc = put_types(&layout, err);
        bool mostly_own = is_mostly_own(&layout, &methods);
        put_methods(&layout, &methods, mostly_own);
        if (rc == 0 && !mostly_own)
            rc = put_own_code(&layout, err);
    }
    method_table_free(&methods);
    free(layout.lines.rows);
    return rc;
}
