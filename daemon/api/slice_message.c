#include "daemon/api/slice_message.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/format/json_get.h"
#include "daemon/format/json_put.h"
#include "daemon/format/pprof.h"

#include <jansson.h>
#include <stdlib.h>

#define HEAD_FORMAT "{s:i, s:s, s:s, s:I, s:I, s:b, s:b, s:o}"
#define DECODE_LIMIT_BYTES (256 * MIB)

static json_t *numbers_json(const int64_t *numbers, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        put_last(&list, json_integer(numbers[i]));
    return list;
}

static json_t *gc_json(const struct gc_summary *gc) {
    json_t *object = json_object();
    put(&object, "collections", numbers_json(gc->collections, ARRAY_LENGTH(gc->collections)));
    put(&object, "pauses", json_integer(gc->pauses));
    put(&object, "pause_ns", json_integer(gc->pause_ns));
    put(&object, "longest_pause_ns", json_integer(gc->longest_pause_ns));
    put(&object, "allocated_bytes", json_integer(gc->allocated_bytes));
    put(&object, "heap_bytes", numbers_json(gc->heap_bytes, ARRAY_LENGTH(gc->heap_bytes)));
    return object;
}

static void read_numbers(const json_t *list, int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        numbers[i] = json_integer_value(json_array_get(list, i));
}

/* An older daemon sends none, which reads as all zeros. */
static void read_gc(const json_t *object, struct gc_summary *gc) {
    read_numbers(json_object_get(object, "collections"), gc->collections, ARRAY_LENGTH(gc->collections));
    gc->pauses = get_count(object, "pauses");
    gc->pause_ns = get_count(object, "pause_ns");
    gc->longest_pause_ns = get_count(object, "longest_pause_ns");
    gc->allocated_bytes = get_count(object, "allocated_bytes");
    read_numbers(json_object_get(object, "heap_bytes"), gc->heap_bytes, ARRAY_LENGTH(gc->heap_bytes));
}

static int encode_profiles(const struct window_result *result, json_t *sizes, struct buffer *profiles,
                           struct error *err) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        struct pprof_bytes bytes;
        if (result->profiles[type] == NULL)
            continue;
        if (pprof_encode(result->profiles[type], &(struct pprof_options){.with_source_text = true}, &bytes, err) < 0)
            return err->code;
        buffer_append(profiles, bytes.data, bytes.size);
        free(bytes.data);
        if (json_array_append_new(sizes, json_integer((json_int_t)bytes.size)) < 0 || profiles->failed)
            return error_out_of_memory(err);
    }
    return 0;
}

int slice_message_encode(const struct window_result *result, struct buffer *message, struct error *err) {
    json_t *sizes = json_array();
    json_t *head = json_pack(HEAD_FORMAT, "pid", result->process.pid, "service", result->process.service, "runtime",
                             result->process.runtime, "start_unix_ns", (json_int_t)result->start_unix_ns, "duration_ns",
                             (json_int_t)result->duration_ns, "is_last", (int)result->is_last, "process_exited",
                             (int)result->process_exited, "sizes", sizes);
    put(&head, "gc", gc_json(&result->gc));
    struct buffer profiles = {0};
    int code = head != NULL ? encode_profiles(result, sizes, &profiles, err) : error_out_of_memory(err);
    if (code == 0) {
        char *line = json_dumps(head, JSON_COMPACT);
        if (line != NULL)
            buffer_printf(message, "%s\n", line);
        buffer_append(message, profiles.bytes, profiles.size);
        code = line == NULL || message->failed ? error_out_of_memory(err) : 0;
        free(line);
    }
    json_decref(head);
    buffer_free(&profiles);
    return code;
}

static int fail_as_malformed(struct error *err) {
    return error_set(err, -EPROTO, "the daemon's slice cannot be read; restart the daemon if dotprof was upgraded");
}

static int decode_profiles(const json_t *sizes, struct cursor *cursor, struct window_result *result,
                           struct error *err) {
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        size_t size = (size_t)json_integer_value(json_array_get(sizes, i));
        const uint8_t *bytes = cursor_take(cursor, size);
        struct profile *profile;
        if (bytes == NULL)
            return fail_as_malformed(err);
        if (pprof_decode(bytes, size, DECODE_LIMIT_BYTES, &profile, err) < 0)
            return err->code;
        profile_free(result->profiles[profile_get_type(profile)]);
        result->profiles[profile_get_type(profile)] = profile;
    }
    return 0;
}

static int decode_result(const struct buffer *message, struct window_result *result, struct error *err) {
    struct cursor cursor = cursor_over(message->bytes, message->size);
    const uint8_t *line_end = memchr(cursor.at, '\n', cursor_left(&cursor));
    if (line_end == NULL)
        return fail_as_malformed(err);
    size_t length = (size_t)(line_end - cursor.at) + 1;
    json_t *head = json_loadb((const char *)cursor_take(&cursor, length), length, 0, NULL);
    const char *service, *runtime;
    json_int_t start, duration;
    int is_last, exited;
    json_t *sizes;
    int code;
    if (json_unpack(head, HEAD_FORMAT, "pid", &result->process.pid, "service", &service, "runtime", &runtime,
                    "start_unix_ns", &start, "duration_ns", &duration, "is_last", &is_last, "process_exited", &exited,
                    "sizes", &sizes) < 0) {
        code = fail_as_malformed(err);
    } else {
        text_copy(result->process.service, sizeof result->process.service, service);
        text_copy(result->process.runtime, sizeof result->process.runtime, runtime);
        result->start_unix_ns = start;
        result->duration_ns = duration;
        result->is_last = is_last;
        result->process_exited = exited;
        read_gc(json_object_get(head, "gc"), &result->gc);
        code = decode_profiles(sizes, &cursor, result, err);
    }
    json_decref(head);
    return code;
}

int slice_message_decode(const struct buffer *message, struct window_result **result, struct error *err) {
    *result = calloc(1, sizeof **result);
    int code = *result != NULL ? decode_result(message, *result, err) : error_out_of_memory(err);
    if (code < 0) {
        window_result_free(*result);
        *result = NULL;
    }
    return code;
}
