#include "daemon/format/format.h"

#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "base/text.h"

const char *profile_set_title(const struct profile_set *set, char title[PROFILE_TITLE_SIZE]) {
    const char *service = set->profile_count > 0 ? profile_get_label(set->profiles[0], "service") : NULL;
    text_copy(title, PROFILE_TITLE_SIZE, set->title != NULL ? set->title : service);
    return title;
}

static const struct profile_format FORMATS[] = {
    {"html", {".html", ".htm"}, "text/html; charset=utf-8", true, true, html_write},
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
