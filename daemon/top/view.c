#include "daemon/top/view.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/flat.h"
#include "daemon/profile/merge.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MERGE_LIMIT (64 * MIB)
enum { PRINTED_ROWS = 20 };

void top_windows_add(struct top_windows *windows, struct window_result *window) {
    if (windows->count == TOP_MAX_WINDOWS) {
        window_result_free(windows->items[0]);
        windows->count--;
        for (size_t i = 0; i < windows->count; i++)
            windows->items[i] = windows->items[i + 1];
    }
    windows->items[windows->count++] = window;
}

void top_windows_clear(struct top_windows *windows) {
    while (windows->count > 0)
        window_result_free(windows->items[--windows->count]);
}

void top_frame_set(struct top_frame *frame, const struct method_row *row) {
    text_copy(frame->name, sizeof frame->name, row->name);
    text_copy(frame->module, sizeof frame->module, row->module);
}

bool top_frame_is(const struct top_frame *frame, const char *name, const char *module) {
    return strcmp(frame->name, name) == 0 && strcmp(frame->module, module) == 0;
}

static void drop_table(struct top_view *view) {
    method_table_free(&view->table);
    view->table = (struct method_table){0};
    profile_free(view->merged);
    view->merged = NULL;
    view->covered_ns = 0;
}

void top_view_free(struct top_view *view) {
    drop_table(view);
    top_windows_clear(&view->windows);
}

/* Newest first, so that a level can stop at one window. */
static int merge_windows(struct top_view *view, struct error *err) {
    for (size_t i = view->windows.count; i-- > 0;) {
        const struct window_result *window = view->windows.items[i];
        const struct profile *profile = window->profiles[view->type];
        if (profile == NULL)
            continue;
        if (view->merged == NULL && (view->merged = profile_new(view->type, MERGE_LIMIT)) == NULL)
            return error_out_of_memory(err);
        struct flat_profile flat;
        int code = flat_profile_open(&flat, profile, view->by_line ? FLAT_LINE_NAMES : FLAT_FUNCTIONS, err);
        if (code == 0)
            code = profile_merge(view->merged, flat.profile, err);
        flat_profile_close(&flat);
        if (code < 0)
            return code;
        if (!profile_is_unheard(profile))
            view->covered_ns += window->duration_ns;
        if (profile_type_info(view->type)->is_level)
            break;
    }
    return 0;
}

static int apply_filter(struct top_view *view, struct error *err) {
    struct profile *kept = NULL;
    if (view->filter == NULL)
        return 0;
    if (profile_filter_apply(view->filter, view->merged, &kept, err) < 0)
        return err->code;
    profile_free(view->merged);
    view->merged = kept;
    return 0;
}

static int fill_table(struct top_view *view, struct error *err) {
    const struct profile *merged = view->merged;
    if (view->callee.name[0] == '\0') {
        method_table_builder *build = view->own_code ? method_table_of_sites : method_table_of_methods;
        return build(merged, view->by_count, &view->table, err);
    }
    for (uint32_t frame = 0; frame < profile_frame_count(merged); frame++)
        if (top_frame_is(&view->callee, profile_frame_name(merged, frame), profile_frame_module(merged, frame)))
            return method_table_of_callers(merged, frame, view->by_count, &view->table, err);
    return 0;
}

static void drop_framework_rows(struct top_view *view) {
    size_t kept = 0;
    for (size_t i = 0; i < view->table.count; i++) {
        struct method_row row = view->table.rows[i];
        if (row.self > 0 || profile_frame_is_own(view->merged, row.frame))
            view->table.rows[kept++] = row;
    }
    view->table.count = kept;
}

int top_view_rebuild(struct top_view *view, struct error *err) {
    drop_table(view);
    if (merge_windows(view, err) < 0)
        return err->code;
    if (view->merged == NULL)
        return 0;
    profile_set_own_code(view->merged, &view->own_prefixes);
    if (apply_filter(view, err) < 0 || fill_table(view, err) < 0)
        return err->code;
    if (view->own_code && view->callee.name[0] == '\0')
        drop_framework_rows(view);
    if (view->table.count > 0)
        method_table_sort(&view->table, view->order);
    return 0;
}

/* Per second, unless the type is a level. */
static struct units_text amount_of(const struct top_view *view, int64_t amount) {
    const struct profile_type_info *type = profile_type_info(view->type);
    enum profile_unit unit = view->by_count ? UNIT_COUNT : type->unit;
    if (type->is_level)
        return amount_text((double)amount, unit);
    double per_second = view->covered_ns > 0 ? (double)amount / clock_seconds(view->covered_ns) : 0;
    return amount_with_suffix(amount_text(per_second, unit), "/s");
}

PRINTF_LIKE(2, 3) static void line_append(struct top_line *line, const char *format, ...) {
    size_t used = strlen(line->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + used, sizeof line->text - used, format, arguments);
    va_end(arguments);
}

struct top_line top_view_title(const struct top_view *view) {
    struct top_line line = {""};
    const struct profile_type_info *type = profile_type_info(view->type);
    if (view->merged == NULL) {
        line_append(&line, "%s: listening...", type->name);
        return line;
    }
    const struct process_identity *process = &view->windows.items[view->windows.count - 1]->process;
    const char *source = profile_get_info(view->merged)->source;
    int64_t total = view->by_count ? profile_total_count(view->merged) : profile_total_value(view->merged);
    line_append(&line, "%s (pid %d)  %s", process->service, process->pid, type->name);
    if (view->by_count)
        line_append(&line, " %s", type->counted);
    line_append(&line, ": %s", amount_of(view, total).text);
    if (!type->is_level)
        line_append(&line, " over %s", units_duration(view->covered_ns).text);
    if (view->type == PROFILE_HEAP && total == 0)
        line_append(&line, " (an object counts once it has survived a collection)");
    if (view->type == PROFILE_NATIVE)
        line_append(&line, " (gained since profiling began)");
    if (source[0] != '\0')
        line_append(&line, "  source: %s", source);
    if (view->through_daemon)
        line_append(&line, "  (daemon)");
    return line;
}

static void line_append_name(struct top_line *line, const char *name, size_t width) {
    line_append(line, "%s", brief_name_within(name, width - MIN(width, strlen(line->text))).text);
    text_clean(line->text); /* a long name may have been cut inside a character */
}

struct top_line top_view_columns(const struct top_view *view, size_t width) {
    struct top_line line = {""};
    const char *listed = view->own_code ? "METHOD (my code only)" : "METHOD";
    line_append(&line, "%6s %11s  %6s %11s  %s", "SELF%", "SELF", "TOTAL%", "TOTAL",
                view->callee.name[0] == '\0' ? listed : "CALLERS OF ");
    line_append_name(&line, view->callee.name, width);
    return line;
}

struct top_line top_view_row(const struct top_view *view, size_t index, size_t width) {
    struct top_line line = {""};
    const struct method_row *row = &view->table.rows[index];
    double percent = view->table.total > 0 ? 100 / (double)view->table.total : 0;
    line_append(&line, "%5.1f%% %11s  %5.1f%% %11s  ", (double)row->self * percent,
                row->self > 0 ? amount_of(view, row->self).text : "-", (double)row->total * percent,
                amount_of(view, row->total).text);
    line_append_name(&line, row->name, width);
    return line;
}

void top_view_print(const struct top_view *view, struct buffer *out) {
    if (view->merged == NULL)
        return;
    const struct window_result *last = view->windows.items[view->windows.count - 1];
    buffer_printf(out, "%s  %s\n", amount_time_text(last->start_unix_ns + last->duration_ns).text,
                  top_view_title(view).text);
    struct profile_warnings warnings;
    profile_get_warnings(view->merged, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        buffer_printf(out, "Warning: %s\n", warnings.text[i]);
    buffer_printf(out, "%s\n", top_view_columns(view, TOP_LINE_SIZE - 1).text);
    for (size_t i = 0; i < MIN(view->table.count, PRINTED_ROWS); i++)
        buffer_printf(out, "%s\n", top_view_row(view, i, TOP_LINE_SIZE - 1).text);
    buffer_append_text(out, "\n");
}
