#include "daemon/format/format.h"

#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "base/text.h"
#include "daemon/format/html.h"

const char *profile_set_title(const struct profile_set *set, char title[PROFILE_TITLE_SIZE]) {
    const char *service = set->profile_count > 0 ? profile_get_label(set->profiles[0], "service") : NULL;
    text_copy(title, PROFILE_TITLE_SIZE, set->title != NULL ? set->title : service);
    return title;
}

static int page_write(FILE *out, const struct profile_set *set, struct error *err) {
    char title[PROFILE_TITLE_SIZE];
    struct html_page page = {.title = profile_set_title(set, title),
                             .profiles = set->profiles,
                             .bases = set->bases,
                             .growths = set->growths,
                             .profile_count = set->profile_count,
                             .by_count = set->by_count};
    return html_write(out, &page, err);
}

static const struct profile_format FORMATS[] = {
    {"html", {".html", ".htm"}, "text/html; charset=utf-8", true, true, page_write},
    {"pprof", {".pb.gz", ".pprof"}, "application/octet-stream", false, false, pprof_write},
    {"folded", {".folded", ".collapsed"}, "text/plain; charset=utf-8", false, false, folded_write},
    {"speedscope", {".speedscope.json"}, "application/json", true, false, speedscope_write},
    {"text", {".txt"}, "text/plain; charset=utf-8", true, true, table_write},
};

const struct profile_format *profile_format_at(size_t index) {
    return index < ARRAY_LENGTH(FORMATS) ? &FORMATS[index] : NULL;
}

const struct profile_format *profile_format_named(const char *name) {
    const struct profile_format *format = NULL;
    for (size_t i = 0; (format = profile_format_at(i)) != NULL; i++)
        if (strcmp(format->name, name) == 0)
            break;
    return format;
}

const struct profile_format *profile_format_of_path(const char *path, const char **ending) {
    size_t length = strlen(path);
    const struct profile_format *format = NULL;
    for (size_t i = 0; (format = profile_format_at(i)) != NULL; i++) {
        for (const char *const *known = format->endings; *known != NULL; known++) {
            if (length < strlen(*known) || strcasecmp(path + length - strlen(*known), *known) != 0)
                continue;
            if (ending != NULL)
                *ending = path + length - strlen(*known);
            return format;
        }
    }
    return NULL;
}
