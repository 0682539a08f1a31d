#include "daemon/api/history_query.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "config/values.h"

#include <stdio.h>
#include <string.h>

enum { DEFAULT_POINTS = 300, MAX_POINTS = 10000 };
#define DEFAULT_SPAN NS_PER_HOUR

/* An absent parameter leaves `time` as it is. */
static int parse_time(const struct http_request *request, const char *name, int64_t now, int64_t *time,
                      struct error *err) {
    const char *text = http_query(request, name);
    if (text != NULL && value_parse_when(text, now, time, err) < 0)
        return error_prefix(err, "%s", name);
    if (*time < 0)
        return error_set(err, -EINVAL, "%s lies before 1970", name);
    return 0;
}

/* `range->until_ns` comes in as the default. */
static int parse_range(const struct http_request *request, const char *since_name, const char *until_name, int64_t now,
                       struct store_range *range, struct error *err) {
    if (parse_time(request, until_name, now, &range->until_ns, err) < 0)
        return err->code;
    range->since_ns = range->until_ns > DEFAULT_SPAN ? range->until_ns - DEFAULT_SPAN : 0;
    if (parse_time(request, since_name, now, &range->since_ns, err) < 0)
        return err->code;
    value_fit_until(http_query(request, until_name), now, range->since_ns, &range->until_ns);
    if (range->since_ns >= range->until_ns)
        return error_set(err, -EINVAL, "%s must be earlier than %s", since_name, until_name);
    return 0;
}

static int parse_service(struct history_query *query, const struct http_request *request, enum history_subject subject,
                         struct error *err) {
    const char *service = http_query(request, "service");
    if (service == NULL && subject == HISTORY_ANY_SERVICE)
        return 0;
    if (service == NULL || *service == '\0' || strlen(service) >= sizeof query->service)
        return error_set(err, -EINVAL, "service must be one of the names that /api/history/services lists");
    memcpy(query->service, service, strlen(service) + 1);
    return 0;
}

static int parse_ranges(struct history_query *query, const struct http_request *request, struct error *err) {
    const char *service = query->service[0] != '\0' ? query->service : NULL;
    struct store_question *question = &query->question;
    int64_t now = clock_unix();
    question->range = (struct store_range){.service = service, .until_ns = now};
    if (parse_range(request, "since", "until", now, &question->range, err) < 0)
        return err->code;
    question->has_base = http_query(request, "base_since") != NULL;
    if (!question->has_base && http_query(request, "base_until") != NULL)
        return error_set(err, -EINVAL, "base_until needs base_since");
    question->base = (struct store_range){.service = service, .until_ns = question->range.since_ns};
    return question->has_base ? parse_range(request, "base_since", "base_until", now, &question->base, err) : 0;
}

typedef int where_adder(struct where *where, const char *text, struct error *err);

/* With `is_key`, the parameter's name is the key, and its values follow that. */
static int parse_conditions(const struct http_request *request, const char *name, bool is_key, where_adder *add,
                            struct where *where, struct error *err) {
    const char *values[WHERE_MAX_CONDITIONS + 1]; /* one too many is refused */
    size_t count = http_query_all(request, name, values, ARRAY_LENGTH(values));
    int result = 0;
    for (size_t i = 0; result == 0 && i < MIN(count, ARRAY_LENGTH(values)); i++) {
        struct buffer text = {0};
        buffer_printf(&text, "%s%s%s", is_key ? name : "", is_key ? "=" : "", values[i]);
        result = text.failed ? error_out_of_memory(err) : add(where, buffer_text(&text), err);
        buffer_free(&text);
    }
    return result < 0 ? error_prefix(err, "%s", name) : 0;
}

static int parse_choices(struct history_query *query, const struct http_request *request, struct error *err) {
    static const char *const KEYS[] = {"pid", "instance", "version", "runtime", "host", "unit", "container", "pod"};
    struct where where = {0}, base_where = {0};
    if (http_query(request, "target") != NULL)
        return error_set(err, -EINVAL, "target is for running processes; history is chosen by service and pid");
    for (size_t i = 0; i < ARRAY_LENGTH(KEYS); i++)
        if (parse_conditions(request, KEYS[i], true, where_add, &where, err) < 0)
            return err->code;
    if (parse_conditions(request, "where", false, where_add, &where, err) < 0 ||
        parse_conditions(request, "base_where", false, where_add_to_base, &base_where, err) < 0)
        return err->code;
    struct store_choices choices = {&where, &base_where, http_query(request, "by"), http_query(request, "per")};
    query->compares_processes = choices.by != NULL || !where_is_empty(&base_where);
    return store_question_choose(&query->question, &choices, err);
}

static int parse_output(struct history_query *query, const struct http_request *request, struct error *err) {
    const char *type = http_query(request, "type");
    if (type != NULL && !profile_type_find(type, &query->type))
        return error_set(err, -EINVAL, "type: '%s' is none of %s", type, profile_type_list(PROFILE_ALL_TYPES).text);
    const char *count = http_query(request, "count");
    if (count != NULL && value_parse_bool(count, &query->by_count, err) < 0)
        return error_prefix(err, "count");
    const char *lines = http_query(request, "lines");
    if (lines != NULL && value_parse_bool(lines, &query->by_line, err) < 0)
        return error_prefix(err, "lines");
    const char *format = http_query(request, "format");
    query->format = profile_format_named(format == NULL ? "pprof" : format);
    if (format != NULL && query->format == NULL && strcmp(format, "viewer") != 0)
        return error_set(err, -EINVAL, "format: '%s' is none of pprof, html, speedscope, folded and text", format);
    return 0;
}

static int parse_points(struct history_query *query, const struct http_request *request, struct error *err) {
    const char *text = http_query(request, "points");
    uint64_t points = DEFAULT_POINTS;
    if (text != NULL && value_parse_count(text, &points, err) < 0)
        return error_prefix(err, "points");
    if (points < 1 || points > MAX_POINTS)
        return error_set(err, -EINVAL, "points must be from 1 to %d", MAX_POINTS);
    query->points = points;
    return 0;
}

static int parse_vitals(struct history_query *query, const struct http_request *request, struct error *err) {
    const char *list = http_query(request, "vitals");
    for (const char *at = list; at != NULL && *(at += strspn(at, ", ")) != '\0'; at += strcspn(at, ", ")) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)MIN(strcspn(at, ", "), sizeof name - 1), at);
        enum vital vital = vital_named(name);
        if (vital == VITAL_COUNT && strcasecmp(name, "all") != 0)
            return error_set(err, -EINVAL, "vitals: '%s' is no vital; 'all' gives every one, with its name", name);
        query->vitals |= vital == VITAL_COUNT ? UINT64_MAX : UINT64_C(1) << vital;
    }
    return 0;
}

int history_query_parse(struct history_query *query, const struct http_request *request, enum history_subject subject,
                        struct error *err) {
    *query = (struct history_query){.type = PROFILE_CPU};
    if (parse_service(query, request, subject, err) < 0 || parse_ranges(query, request, err) < 0 ||
        parse_choices(query, request, err) < 0 || parse_output(query, request, err) < 0 ||
        parse_vitals(query, request, err) < 0)
        return err->code;
    return parse_points(query, request, err);
}
