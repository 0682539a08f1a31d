#include "daemon/push/message.h"

#include "base/macros.h"
#include "daemon/push/push.pb.h"

#include <pb_encode.h>
#include <stdlib.h>
#include <string.h>

/* Pyroscope's default; a series with more is refused. */
enum { MAX_LABELS = 30 };

struct series {
    struct profile_label labels[MAX_LABELS];
    size_t label_count;
    struct pprof_bytes pprof;
};

static void add_label(struct series *series, const char *key, const char *value) {
    for (size_t i = 0; i < series->label_count; i++)
        if (strcmp(series->labels[i].key, key) == 0)
            return;
    if (series->label_count < MAX_LABELS && value != NULL)
        series->labels[series->label_count++] = (struct profile_label){key, value};
}

static void choose_labels(const struct profile *profile, const struct profile_type_alias *alias,
                          struct series *series) {
    enum profile_type type = profile_get_type(profile);
    add_label(series, "__name__", alias != NULL ? alias->pyroscope_name : profile_type_info(type)->pyroscope_name);
    add_label(series, "__delta__", "false"); /* "do not subtract": the values cover one window */
    add_label(series, "service_name", profile_get_label(profile, "service"));
    for (size_t i = 0; i < profile_label_count(profile); i++) {
        struct profile_label label = profile_label_at(profile, i);
        if (strcmp(label.key, "service") != 0)
            add_label(series, label.key, label.value);
    }
}

static bool write_text(pb_ostream_t *stream, const pb_field_t *field, void *const *text) {
    return pb_encode_tag_for_field(stream, field) && pb_encode_string(stream, *text, strlen(*text));
}

static bool write_pprof(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct series *series = *argument;
    return pb_encode_tag_for_field(stream, field) && pb_encode_string(stream, series->pprof.data, series->pprof.size);
}

static bool write_labels(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct series *series = *argument;
    for (size_t i = 0; i < series->label_count; i++) {
        const push_Label label = {.name = {.funcs.encode = write_text, .arg = (void *)series->labels[i].key},
                                  .value = {.funcs.encode = write_text, .arg = (void *)series->labels[i].value}};
        if (!pb_encode_tag_for_field(stream, field) || !pb_encode_submessage(stream, push_Label_fields, &label))
            return false;
    }
    return true;
}

static bool write_samples(pb_ostream_t *stream, const pb_field_t *field, void *const *series) {
    const push_Sample sample = {.pprof = {.funcs.encode = write_pprof, .arg = *series}};
    return pb_encode_tag_for_field(stream, field) && pb_encode_submessage(stream, push_Sample_fields, &sample);
}

static bool write_series(pb_ostream_t *stream, const pb_field_t *field, void *const *series) {
    const push_Series message = {.labels = {.funcs.encode = write_labels, .arg = *series},
                                 .samples = {.funcs.encode = write_samples, .arg = *series}};
    return pb_encode_tag_for_field(stream, field) && pb_encode_submessage(stream, push_Series_fields, &message);
}

static bool append_to_body(pb_ostream_t *stream, const pb_byte_t *bytes, size_t size) {
    struct buffer *body = stream->state;
    buffer_append(body, bytes, size);
    return !body->failed;
}

static int encode_fitting_part(const struct profile *profile, struct pprof_options options,
                               const struct push_limits *limits, struct pprof_bytes *pprof, size_t *stack_count,
                               struct error *err) {
    options.stack_count = MIN(profile_stack_count(profile) - options.first_stack, limits->max_stacks);
    for (;;) {
        if (pprof_encode(profile, &options, pprof, err) < 0)
            return err->code;
        *stack_count = options.stack_count;
        if (pprof->uncompressed_size <= limits->max_bytes || options.stack_count <= 1)
            return 0;
        free(pprof->data);
        /* Aims below the limit, since the names that stacks share do not shrink with their number. */
        double share = 0.85 * (double)limits->max_bytes / (double)pprof->uncompressed_size;
        options.stack_count = MAX((size_t)(share * (double)options.stack_count), 1);
    }
}

size_t push_message_stack_count(const struct profile *profile, bool with_grafana_ids) {
    bool goes_twice = with_grafana_ids && profile_type_grafana_alias(profile_get_type(profile)) != NULL;
    return profile_stack_count(profile) * (goes_twice ? 2 : 1);
}

int push_message_encode(const struct profile *profile, size_t first_stack, const struct push_limits *limits,
                        struct buffer *body, size_t *stack_count, struct error *err) {
    struct series series = {0};
    struct pprof_options options = {.first_stack = first_stack};
    if (first_stack >= profile_stack_count(profile)) {
        options.first_stack -= profile_stack_count(profile);
        options.alias = profile_type_grafana_alias(profile_get_type(profile));
    }
    choose_labels(profile, options.alias, &series);
    if (encode_fitting_part(profile, options, limits, &series.pprof, stack_count, err) < 0)
        return err->code;
    /* One profile to a request: the series of a request fail separately, so resending several could double some. */
    const push_Request request = {.series = {.funcs.encode = write_series, .arg = &series}};
    pb_ostream_t stream = {.callback = append_to_body, .state = body, .max_size = SIZE_MAX};
    bool encoded = pb_encode(&stream, push_Request_fields, &request);
    free(series.pprof.data);
    return encoded ? 0 : error_out_of_memory(err);
}
