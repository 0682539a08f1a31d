#include "daemon/format/output.h"

#include <limits.h>
#include <string.h>

#include "base/log.h"
#include "daemon/format/output_file.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/heap_growth.h"

static bool is_standard_output(const char *path) {
    return strcmp(path, "-") == 0;
}

static int refuse_ending(const char *path, struct error *err) {
    char endings[128] = "";
    size_t length = 0;
    const struct profile_format *format = NULL;
    for (size_t i = 0; (format = profile_format_at(i)) != NULL; i++)
        length += (size_t)snprintf(endings + length, sizeof endings - length, "%s%s",
                                   i == 0                             ? ""
                                   : profile_format_at(i + 1) != NULL ? ", "
                                                                      : " or ",
                                   format->endings[0]);
    return error_set(err, -EINVAL, "-o %.200s: the name's ending picks the format, and must be %s", path, endings);
}

static int check_path(const char *path, struct error *err) {
    if (is_standard_output(path))
        return 0;
    if (profile_format_of_path(path, NULL) == NULL)
        return refuse_ending(path, err);
    return output_file_check(path, err);
}

int output_check(const struct output_request *request, struct error *err) {
    struct profile_filter *filter = NULL;
    int rc = profile_filter_new(request->focus, request->ignore, &filter, err);
    profile_filter_free(filter);
    for (size_t i = 0; rc == 0 && i < request->path_count; i++)
        rc = check_path(request->paths[i], err);
    return rc;
}

struct formatted_set {
    const struct profile_format *format;
    const struct profile_set *set;
};

static int write_formatted(FILE *out, const void *content, struct error *err) {
    const struct formatted_set *formatted = content;
    return formatted->format->write(out, formatted->set, err);
}

static int write_file(const char *path, const struct profile_format *format, const struct profile_set *set,
                      struct error *err) {
    return output_file_write(path, write_formatted, &(struct formatted_set){format, set}, err);
}

/* Keeps the first failure for the caller, and logs the others. */
static int note_result(int first, int rc, const struct error *problem, struct error *err) {
    if (rc < 0 && first == 0)
        *err = *problem;
    else if (rc < 0)
        log_error("%s", problem->text);
    return first < 0 ? first : rc;
}

static int write_path(const char *path, const struct profile_set *set, struct error *err) {
    const char *ending = NULL;
    const struct profile_format *format = profile_format_of_path(path, &ending);
    if (format == NULL)
        return refuse_ending(path, err);
    if (set->bases != NULL && !format->compares)
        log_warn("%s cannot show a comparison, so it holds only the later range; use .html or .txt", path);
    if (format->holds_several || set->profile_count == 1)
        return write_file(path, format, set, err);
    int rc = 0;
    for (size_t i = 0; i < set->profile_count; i++) {
        struct profile_set one = {set->title, &set->profiles[i], 1, .by_count = set->by_count, .by_line = set->by_line};
        char typed[PATH_MAX + 32];
        snprintf(typed, sizeof typed, "%.*s.%s%s", (int)(ending - path), path,
                 profile_type_info(profile_get_type(set->profiles[i]))->name, ending);
        struct error problem;
        rc = note_result(rc, write_file(typed, format, &one, &problem), &problem, err);
    }
    return rc;
}

static void log_warnings(const struct profile_set *set) {
    for (size_t i = 0; i < set->profile_count; i++) {
        struct profile_warnings warnings;
        profile_get_warnings(set->profiles[i], &warnings);
        for (size_t w = 0; w < warnings.count; w++)
            log_warn("%s: %s", profile_type_info(profile_get_type(set->profiles[i]))->name, warnings.text[w]);
    }
}

static int write_everywhere(const struct output_request *request, const struct profile_set *set, struct error *err) {
    bool prints_table = request->path_count == 0;
    for (size_t i = 0; i < request->path_count; i++)
        prints_table |= is_standard_output(request->paths[i]);
    if (!prints_table)
        log_warnings(set);
    int rc = 0;
    struct error problem;
    for (size_t i = 0; i < request->path_count; i++)
        if (!is_standard_output(request->paths[i]))
            rc = note_result(rc, write_path(request->paths[i], set, &problem), &problem, err);
    /* Last, so that a reader who quits early costs no file. */
    if (prints_table)
        rc = note_result(rc, table_write(stdout, set, &problem), &problem, err);
    return rc;
}

struct filtered_set {
    struct profile *profiles[PROFILE_TYPE_COUNT];
    struct profile *bases[PROFILE_TYPE_COUNT];
    struct heap_growth *growths[PROFILE_TYPE_COUNT];
};

/* Percentages are of what is left, so the reader must know that something was taken out. */
static int filter_profile(const struct profile_filter *filter, const struct profile *whole, struct profile **kept,
                          struct error *err) {
    int rc = profile_filter_apply(filter, whole, kept, err);
    if (rc < 0 || profile_total_value(whole) == 0)
        return rc;
    profile_edit_info(*kept)->unattributed_bytes = 0;
    char note[PROFILE_WARNING_SIZE] = "No stack passes --focus and --ignore.";
    if (profile_stack_count(*kept) > 0)
        snprintf(note, sizeof note, "Only the stacks that pass --focus and --ignore are shown: %.1f%% of the whole.",
                 100 * (double)profile_total_value(*kept) / (double)profile_total_value(whole));
    return profile_add_note(*kept, note, err);
}

static int filter_set(const struct output_request *request, const struct profile_set *set, struct filtered_set *kept,
                      struct error *err) {
    struct profile_filter *filter = NULL;
    int rc = profile_filter_new(request->focus, request->ignore, &filter, err);
    for (size_t i = 0; rc == 0 && i < set->profile_count; i++) {
        rc = filter_profile(filter, set->profiles[i], &kept->profiles[i], err);
        if (rc == 0 && set->bases != NULL && set->bases[i] != NULL)
            rc = filter_profile(filter, set->bases[i], &kept->bases[i], err);
        if (rc == 0 && set->growths != NULL && set->growths[i] != NULL)
            rc = heap_growth_filter(set->growths[i], filter, &kept->growths[i], err);
    }
    profile_filter_free(filter);
    return rc;
}

int output_write(const struct output_request *request, const struct profile_set *set, struct error *err) {
    struct profile_set shown = *set;
    shown.by_count = request->by_count;
    shown.by_line = request->by_line;
    if (request->focus == NULL && request->ignore == NULL)
        return write_everywhere(request, &shown, err);
    struct filtered_set kept = {0};
    int rc = filter_set(request, set, &kept, err);
    shown.profiles = (const struct profile *const *)kept.profiles;
    shown.bases = set->bases != NULL ? (const struct profile *const *)kept.bases : NULL;
    shown.growths = (const struct heap_growth *const *)kept.growths;
    if (rc == 0)
        rc = write_everywhere(request, &shown, err);
    for (size_t i = 0; i < PROFILE_TYPE_COUNT; i++) {
        profile_free(kept.profiles[i]);
        profile_free(kept.bases[i]);
        heap_growth_free(kept.growths[i]);
    }
    return rc;
}
