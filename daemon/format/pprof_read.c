/* Reads the pprof that pprof_write.c makes, in two passes: the tables first, since they follow the samples. */
#include <pb_decode.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/format/gzip.h"
#include "daemon/format/pprof.h"
#include "daemon/format/pprof_facts.h"
#include "daemon/format/profile.pb.h"
#include "daemon/profile/flat.h"
#include "daemon/profile/merge.h"

enum {
    MAX_TABLE_ENTRIES = 1 << 23, /* an entry can take two bytes in the file, and takes eight or more here */
    MAX_PACKED_BYTES = PROFILE_MAX_DEPTH * 5,
};

enum { LOCATION_FUNCTION, LOCATION_MAPPING, LOCATION_LINE, LOCATION_LAST_LINE, LOCATION_FIELDS };

struct numbers {
    uint64_t *items;
    size_t count;
    size_t capacity;
};

struct reader {
    const uint8_t *bytes;
    size_t size;
    struct buffer unpacked;
    bool out_of_memory;

    pprof_Profile message;
    enum profile_type type;
    bool takes_snapshots;
    struct buffer text;          /* the strings, each with a NUL */
    struct numbers strings;      /* their offsets in `text` */
    struct numbers sample_types; /* this and the next three are indexes of strings */
    struct numbers comments;
    struct numbers function_names; /* by function id - 1 */
    struct numbers function_files;
    struct numbers mappings;  /* their names, by id - 1 */
    struct numbers locations; /* LOCATION_FIELDS for each, by id - 1 */

    struct profile *into;
    uint32_t *frames;      /* of `into`, by location id - 1 */
    uint32_t *labels;      /* likewise, for those that show a label; else 0 */
    struct numbers values; /* of the current sample, like the rest */
    uint32_t stack_labels[STACK_MAX_LABELS];
    size_t label_count;
    uint32_t stack[PROFILE_MAX_DEPTH];
    size_t depth;
};

static bool push(struct reader *reader, struct numbers *list, uint64_t number) {
    if (list->count == MAX_TABLE_ENTRIES)
        return false;
    reader->out_of_memory = !ARRAY_RESERVE(list->items, list->capacity, list->count + 1);
    if (!reader->out_of_memory)
        list->items[list->count++] = number;
    return !reader->out_of_memory;
}

static char *string_at(const struct reader *reader, uint64_t index) {
    return index < reader->strings.count ? (char *)reader->text.bytes + reader->strings.items[index] : NULL;
}

static bool take_string(pb_istream_t *stream, const pb_field_t *field, void **argument) {
    (void)field;
    struct reader *reader = *argument;
    size_t length = stream->bytes_left;
    uint8_t *text = buffer_reserve(&reader->text, length + 1);
    reader->out_of_memory = text == NULL;
    if (text == NULL || !push(reader, &reader->strings, reader->text.size) || !pb_read(stream, text, length))
        return false;
    text[length] = '\0';
    reader->text.size += length + 1;
    return true;
}

static bool take_sample_type(pb_istream_t *stream, const pb_field_t *field, void **argument) {
    struct reader *reader = *argument;
    pprof_ValueType type = {0};
    return pb_decode(stream, field->submsg_desc, &type) && push(reader, &reader->sample_types, (uint64_t)type.type);
}

/* A sample's value, or a comment. */
static bool take_number(pb_istream_t *stream, const pb_field_t *field, void **argument) {
    struct reader *reader = *argument;
    uint64_t number = 0;
    return pb_decode_varint(stream, &number) &&
           push(reader, field->descriptor == pprof_Sample_fields ? &reader->values : &reader->comments, number);
}

static bool take_function(pb_istream_t *stream, const pb_field_t *field, void **argument) {
    struct reader *reader = *argument;
    pprof_Function function = {0};
    return pb_decode_ex(stream, field->submsg_desc, &function, PB_DECODE_NOINIT) &&
           function.id == reader->function_names.count + 1 &&
           push(reader, &reader->function_names, (uint64_t)function.name) &&
           push(reader, &reader->function_files, (uint64_t)function.filename);
}

static bool take_mapping(pb_istream_t *stream, const pb_field_t *field, void **argument) {
    struct reader *reader = *argument;
    pprof_Mapping mapping = {0};
    return pb_decode_ex(stream, field->submsg_desc, &mapping, PB_DECODE_NOINIT) &&
           mapping.id == reader->mappings.count + 1 && push(reader, &reader->mappings, (uint64_t)mapping.filename);
}

static size_t location_count(const struct reader *reader) {
    return reader->locations.count / LOCATION_FIELDS;
}

static bool take_line(pb_istream_t *stream, const pb_field_t *field, void **argument) {
    return pb_decode_ex(stream, field->submsg_desc, *argument, PB_DECODE_NOINIT);
}

static bool take_location(pb_istream_t *stream, const pb_field_t *field, void **argument) {
    struct reader *reader = *argument;
    pprof_Line line = {0};
    pprof_Location location = {.line = {.funcs.decode = take_line, .arg = &line}};
    return pb_decode_ex(stream, field->submsg_desc, &location, PB_DECODE_NOINIT) &&
           location.id == location_count(reader) + 1 && push(reader, &reader->locations, line.function_id) &&
           push(reader, &reader->locations, location.mapping_id) &&
           push(reader, &reader->locations, (uint64_t)line.line) && push(reader, &reader->locations, location.address);
}

/* Takes the whole packed list at once: this loop sees every frame of every stack in a report. */
static bool take_stack(pb_istream_t *stream, const pb_field_t *field, void **argument) {
    (void)field;
    struct reader *reader = *argument;
    uint8_t packed[MAX_PACKED_BYTES];
    size_t size = stream->bytes_left;
    if (size > sizeof packed || !pb_read(stream, packed, size))
        return false;
    struct cursor cursor = cursor_over(packed, size);
    size_t depth = reader->depth;
    while (cursor_left(&cursor) > 0) {
        uint64_t index = cursor_varint(&cursor) - 1;
        if (index >= location_count(reader) || depth == PROFILE_MAX_DEPTH)
            return false;
        if (reader->labels[index] == 0)
            reader->stack[depth++] = reader->frames[index];
        else if (reader->label_count < STACK_MAX_LABELS)
            reader->stack_labels[reader->label_count++] = reader->labels[index];
    }
    reader->depth = depth;
    return true;
}

static bool take_sample(pb_istream_t *stream, const pb_field_t *field, void **argument) {
    struct reader *reader = *argument;
    reader->depth = reader->label_count = reader->values.count = 0;
    pprof_Sample sample = {.location_id = {.funcs.decode = take_stack, .arg = reader},
                           .value = {.funcs.decode = take_number, .arg = reader}};
    if (!pb_decode_ex(stream, field->submsg_desc, &sample, PB_DECODE_NOINIT) ||
        reader->values.count != reader->sample_types.count)
        return false;
    profile_add_stack(reader->into,
                      &(struct profile_stack){reader->stack, reader->depth, (int64_t)reader->values.items[0],
                                              (int64_t)reader->values.items[reader->values.count - 1],
                                              reader->stack_labels, reader->label_count});
    return true;
}

static int malformed(const struct reader *reader, struct error *err) {
    if (reader->out_of_memory)
        return error_out_of_memory(err);
    error_set(err, -EPROTO, "the profile is damaged, or is no pprof that dotprof wrote");
    return -EPROTO;
}

static bool decode(const struct reader *reader, pprof_Profile *message) {
    pb_istream_t stream = pb_istream_from_buffer(reader->bytes, reader->size);
    return pb_decode_ex(&stream, pprof_Profile_fields, message, PB_DECODE_NOINIT);
}

static bool find_type(struct reader *reader) {
    size_t count = reader->sample_types.count;
    const char *name = count > 0 ? string_at(reader, reader->sample_types.items[count - 1]) : NULL;
    enum profile_type end = reader->takes_snapshots ? PROFILE_SNAPSHOT_TYPES_END : PROFILE_TYPE_COUNT;
    for (reader->type = 0; name != NULL && reader->type < end; reader->type++)
        if (strcmp(profile_type_info(reader->type)->pprof.value, name) == 0)
            return true;
    return false;
}

static int read_tables(struct reader *reader, const void *data, size_t size, struct error *err) {
    reader->bytes = data;
    reader->size = size;
    if (gzip_is_packed(data, size)) {
        int rc = gzip_unpack(data, size, PPROF_MAX_BYTES, &reader->unpacked, err);
        if (rc < 0)
            return rc;
        reader->bytes = reader->unpacked.bytes;
        reader->size = reader->unpacked.size;
    }
    reader->message = (pprof_Profile){.sample_type = {.funcs.decode = take_sample_type, .arg = reader},
                                      .mapping = {.funcs.decode = take_mapping, .arg = reader},
                                      .location = {.funcs.decode = take_location, .arg = reader},
                                      .function = {.funcs.decode = take_function, .arg = reader},
                                      .string_table = {.funcs.decode = take_string, .arg = reader},
                                      .comment = {.funcs.decode = take_number, .arg = reader}};
    return decode(reader, &reader->message) && find_type(reader) ? 0 : malformed(reader, err);
}

static int read_facts(const struct reader *reader, struct profile *facts, struct error *err) {
    struct profile_info *info = profile_edit_info(facts);
    info->start_ns = CLAMP(reader->message.time_nanos, 0, INT64_MAX / 2);
    info->duration_ns = CLAMP(reader->message.duration_nanos, 0, INT64_MAX / 2);
    info->period = reader->message.period;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < reader->comments.count; i++) {
        char *comment = string_at(reader, reader->comments.items[i]);
        rc = comment != NULL ? pprof_facts_read(facts, comment, err) : -EPROTO;
    }
    info->gap_ns = MIN(info->gap_ns, info->duration_ns);
    info->ragged_ns = MIN(info->ragged_ns, info->duration_ns - info->gap_ns);
    return rc == 0 || rc == -ENOMEM ? rc : malformed(reader, err);
}

/* By the string of their path. The caller frees them. */
static struct source_file *read_files(const struct reader *reader) {
    struct source_file *files = calloc(reader->strings.count + 1, sizeof *files);
    for (size_t i = 0; files != NULL && i < reader->comments.count; i++) {
        struct source_file file;
        uint64_t path = pprof_facts_read_file(string_at(reader, reader->comments.items[i]), &file);
        if (path != 0 && (file.path = string_at(reader, path)) != NULL)
            files[path] = file;
    }
    return files;
}

/* The first format had one mapping, no lines, and each function's module as its file. */
static bool read_location(struct reader *reader, size_t index, const struct source_file *files) {
    const uint64_t *fields = &reader->locations.items[index * LOCATION_FIELDS];
    uint64_t function = fields[LOCATION_FUNCTION] - 1;
    if (function >= reader->function_names.count || fields[LOCATION_MAPPING] > reader->mappings.count)
        return false;
    uint64_t file = reader->function_files.items[function];
    uint64_t lineless_module = fields[LOCATION_LINE] == 0 ? file : 0;
    const char *name = string_at(reader, reader->function_names.items[function]);
    const char *module = string_at(
        reader, fields[LOCATION_MAPPING] > 1 ? reader->mappings.items[fields[LOCATION_MAPPING] - 1] : lineless_module);
    if (name == NULL || module == NULL || file >= reader->strings.count)
        return false;
    reader->labels[index] = flat_frame_label(reader->into, name, module);
    if (reader->labels[index] != 0)
        return true;
    struct source_lines lines = {.file = files[file].path != NULL ? &files[file] : NULL,
                                 .first = (uint32_t)fields[LOCATION_LINE],
                                 .last = (uint32_t)MAX(fields[LOCATION_LINE], fields[LOCATION_LAST_LINE])};
    reader->frames[index] = profile_locate(reader->into, profile_frame(reader->into, name, module), lines);
    return true;
}

static void read_source_text(const struct reader *reader) {
    for (size_t i = 0; i < reader->comments.count; i++) {
        uint64_t id = 0;
        const char *text = pprof_facts_read_text(string_at(reader, reader->comments.items[i]), &id);
        if (text != NULL && id - 1 < location_count(reader) &&
            profile_frame_lines(reader->into, reader->frames[id - 1]).file != NULL)
            profile_set_source_text(reader->into, reader->frames[id - 1], text);
    }
}

static int read_samples(struct reader *reader, struct profile *into, struct error *err) {
    reader->into = into;
    reader->frames = calloc(location_count(reader) + 1, sizeof *reader->frames);
    reader->labels = calloc(location_count(reader) + 1, sizeof *reader->labels);
    struct source_file *files = read_files(reader);
    reader->out_of_memory = reader->frames == NULL || reader->labels == NULL || files == NULL;
    bool is_sound = !reader->out_of_memory;
    for (size_t i = 0; is_sound && i < location_count(reader); i++)
        is_sound = read_location(reader, i, files);
    free(files);
    if (is_sound)
        read_source_text(reader);
    pprof_Profile message = {.sample = {.funcs.decode = take_sample, .arg = reader}};
    return is_sound && decode(reader, &message) ? 0 : malformed(reader, err);
}

static void reader_release(struct reader *reader) {
    buffer_free(&reader->unpacked);
    buffer_free(&reader->text);
    free(reader->strings.items);
    free(reader->sample_types.items);
    free(reader->comments.items);
    free(reader->function_names.items);
    free(reader->function_files.items);
    free(reader->mappings.items);
    free(reader->locations.items);
    free(reader->labels);
    free(reader->values.items);
    free(reader->frames);
}

static int read_new_profile(const struct reader *reader, size_t limit_bytes, struct profile **profile,
                            struct error *err) {
    *profile = profile_new(reader->type, limit_bytes);
    return *profile != NULL ? read_facts(reader, *profile, err) : error_out_of_memory(err);
}

static int read_profile(struct reader *reader, const void *data, size_t size, size_t limit_bytes,
                        struct profile **profile, struct error *err) {
    struct profile *result = NULL;
    int rc = read_tables(reader, data, size, err);
    if (rc == 0)
        rc = read_new_profile(reader, limit_bytes, &result, err);
    if (rc == 0)
        rc = read_samples(reader, result, err);
    reader_release(reader);
    if (rc < 0)
        profile_free(result);
    else
        *profile = result;
    return rc;
}

int pprof_decode(const void *data, size_t size, size_t limit_bytes, struct profile **profile, struct error *err) {
    return read_profile(&(struct reader){0}, data, size, limit_bytes, profile, err);
}

int pprof_decode_any(const void *data, size_t size, size_t limit_bytes, struct profile **profile, struct error *err) {
    return read_profile(&(struct reader){.takes_snapshots = true}, data, size, limit_bytes, profile, err);
}

int pprof_merge(struct profile *into, const void *data, size_t size, struct error *err) {
    struct reader reader = {0};
    struct profile *facts = NULL;
    int rc = read_tables(&reader, data, size, err);
    if (rc == 0 && reader.type != profile_get_type(into))
        rc = error_set(err, -EPROTO, "the profile is of type %s, not %s", profile_type_info(reader.type)->name,
                       profile_type_info(profile_get_type(into))->name);
    if (rc == 0)
        rc = read_new_profile(&reader, 0, &facts, err);
    if (rc == 0)
        rc = profile_merge_facts(into, facts, err);
    if (rc == 0)
        rc = read_samples(&reader, into, err);
    profile_free(facts);
    reader_release(&reader);
    return rc;
}
