/* The merged profile of a range, for the viewer or as a file. */
#include "base/clock.h"
#include "base/macros.h"
#include "daemon/api/history_query.h"
#include "daemon/format/viewer_data.h"

#include <stdlib.h>

/* The viewer shows a range with no window as an empty profile; as a file it is an error. */
static int read_range(struct store *store, const struct history_query *query, const struct store_range *range,
                      struct profile **profile, struct error *err) {
    int result = store_read_profile(store, range, query->type, query->merge_limit_bytes, profile, err);
    if (result == 0 && !query->shares_source)
        profile_drop_source_text(*profile); /* stored while it was allowed */
    if (result != -ENOENT || query->format != NULL)
        return result;
    *profile = profile_new(query->type, query->merge_limit_bytes);
    return *profile == NULL ? error_out_of_memory(err) : 0;
}

static int write_profile(FILE *out, const struct history_query *query, const struct profile *profile,
                         const struct profile *base, struct error *err) {
    if (query->format == NULL)
        return viewer_data_write(out, profile, base, err);
    struct profile_set set = {.title = query->service,
                              .profiles = &profile,
                              .profile_count = 1,
                              .bases = base == NULL ? NULL : &base,
                              .by_count = query->by_count,
                              .by_line = query->by_line};
    return query->format->write(out, &set, err);
}

static void name_download(struct http_reply *reply, const struct history_query *query) {
    time_t seconds = query->range.since_ns / NS_PER_SECOND;
    struct tm utc;
    char stamp[24] = "";
    if (gmtime_r(&seconds, &utc) != NULL)
        strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", &utc);
    snprintf(reply->download_name, sizeof reply->download_name, "%.64s-%s-%s%s", query->service,
             profile_type_info(query->type)->name, stamp, query->format->endings[0]);
}

static int fill_reply(struct http_reply *reply, const struct history_query *query, const struct profile *profile,
                      const struct profile *base, struct error *err) {
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    if (out == NULL)
        return error_out_of_memory(err);
    int result = write_profile(out, query, profile, base, err);
    bool failed = ferror(out) != 0;
    if ((fclose(out) != 0 || failed) && result == 0)
        result = error_out_of_memory(err);
    if (result < 0) {
        free(body);
        return result;
    }
    reply->body = body;
    reply->size = size;
    reply->content_type = query->format == NULL ? "application/json" : query->format->media_type;
    if (query->format != NULL)
        name_download(reply, query);
    return 0;
}

int history_answer_profile(struct store *store, const struct history_query *query, struct http_reply *reply,
                           struct error *err) {
    struct profile *profile = NULL;
    struct profile *base = NULL;
    int result = read_range(store, query, &query->range, &profile, err);
    if (result == 0 && query->has_base && (query->format == NULL || query->format->compares))
        result = read_range(store, query, &query->base, &base, err);
    if (result == 0 && base != NULL)
        profile_set_own_code(base, &query->user_code.prefixes);
    if (result == 0)
        result = user_code_apply(&query->user_code, profile, err);
    if (result == 0)
        result = fill_reply(reply, query, profile, base, err);
    profile_free(profile);
    profile_free(base);
    return result;
}
