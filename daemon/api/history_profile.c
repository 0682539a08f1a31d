/* The merged profile of a range, for the viewer or as a file. */
#include "base/clock.h"
#include "daemon/api/history_query.h"
#include "daemon/format/viewer_data.h"
#include "daemon/profile/heap_growth.h"

#include <stdlib.h>

/* What one answer shows. */
struct content {
    struct store_answer read;
    struct gc_summary collections; /* these two are for the text alone */
    struct time_covered collections_time;
    struct heap_growth *growth;
};

/* The viewer shows a range with no window as an empty profile; as a file it is an error. */
static int stand_in(const struct history_query *query, struct profile **profile, const char *range, struct error *err) {
    if (query->format != NULL)
        return error_set(err, -ENOENT, "history holds no such profile for that service and %s", range);
    *profile = profile_new(query->type, query->merge_limit_bytes);
    return *profile == NULL ? error_out_of_memory(err) : 0;
}

static int read_profiles(struct store *store, const struct history_query *query, struct store_answer *read,
                         struct error *err) {
    struct store_question question = query->question; /* its ranges still point into the query */
    question.has_base &= query->format == NULL || query->format->compares;
    int result = store_answer_read(store, &question, query->type, query->merge_limit_bytes, read, err);
    if (result == -ENOENT && (result = stand_in(query, &read->profile, "time", err)) == 0 && question.has_base)
        result = store_read_profile(store, &question.base, query->type, query->merge_limit_bytes, &read->base, err);
    if ((result == 0 || result == -ENOENT) && read->profile != NULL && question.has_base && read->base == NULL)
        result = stand_in(query, &read->base, "base", err);
    return result;
}

/* The sections that `report` has besides the profile. */
static int read_sections(struct store *store, const struct history_query *query, struct content *content,
                         struct error *err) {
    const struct store_range *range = &query->question.range;
    bool is_text = query->format == profile_format_named("text");
    bool is_viewer = query->format == NULL || query->format == profile_format_named("html");
    int result = 0;
    if (is_text)
        result = store_read_collections(store, range, &content->collections, &content->collections_time, err);
    if ((result == 0 || result == -ENOENT) && (is_text || is_viewer) && profile_type_info(query->type)->is_level)
        result = store_read_heap_growth(store, range, query->type, query->merge_limit_bytes, &content->growth, err);
    return result == -ENOENT ? 0 : result;
}

static int apply_user_code(const struct history_query *query, const struct content *content, struct error *err) {
    const struct store_answer *read = &content->read;
    if (!query->shares_source) { /* it may have been stored while it was allowed */
        profile_drop_source_text(read->profile);
        if (read->base != NULL)
            profile_drop_source_text(read->base);
        if (content->growth != NULL)
            heap_growth_drop_source_text(content->growth);
    }
    if (read->base != NULL)
        profile_set_own_code(read->base, &query->user_code.prefixes);
    if (content->growth != NULL)
        heap_growth_set_own_code(content->growth, &query->user_code.prefixes);
    return user_code_apply(&query->user_code, read->profile, err);
}

static int write_content(FILE *out, const struct history_query *query, const struct content *content,
                         struct error *err) {
    const struct profile *profile = content->read.profile, *base = content->read.base;
    const struct heap_growth *growth = content->growth;
    if (query->format == NULL)
        return viewer_data_write(out, &(struct viewer_subject){.profile = profile, .base = base, .growth = growth},
                                 err);
    const struct profile_groups *groups[PROFILE_TYPE_COUNT] = {0};
    groups[query->type] = content->read.groups;
    struct profile_set set = {.title = query->service,
                              .profiles = &profile,
                              .profile_count = 1,
                              .bases = base == NULL ? NULL : &base,
                              .collections = &content->collections,
                              .collections_time = content->collections_time,
                              .growths = &growth,
                              .groups = content->read.groups == NULL ? NULL : groups,
                              .by_count = query->by_count,
                              .by_line = query->by_line};
    return query->format->write(out, &set, err);
}

static void name_download(struct http_reply *reply, const struct history_query *query) {
    time_t seconds = query->question.range.since_ns / NS_PER_SECOND;
    struct tm utc;
    char stamp[24] = "";
    if (gmtime_r(&seconds, &utc) != NULL)
        strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", &utc);
    snprintf(reply->download_name, sizeof reply->download_name, "%.64s-%s-%s%s", query->service,
             profile_type_info(query->type)->name, stamp, query->format->endings[0]);
}

static int fill_reply(struct http_reply *reply, const struct history_query *query, const struct content *content,
                      struct error *err) {
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    if (out == NULL)
        return error_out_of_memory(err);
    int result = write_content(out, query, content, err);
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
    struct content content = {0};
    int result = read_profiles(store, query, &content.read, err);
    if (result == 0 && !query->question.has_base)
        result = read_sections(store, query, &content, err);
    if (result == 0)
        result = apply_user_code(query, &content, err);
    if (result == 0)
        result = fill_reply(reply, query, &content, err);
    store_answer_free(&content.read);
    heap_growth_free(content.growth);
    return result;
}
