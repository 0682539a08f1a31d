/* Writes pprof. History is made of these, so the layout is chosen to compress well: frames are sorted by name and
 * stacks by their frames, which puts what is alike side by side. */
#include <pb_encode.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/map.h"
#include "daemon/format/format.h"
#include "daemon/format/gzip.h"
#include "daemon/format/pprof.h"
#include "daemon/format/pprof_facts.h"
#include "daemon/format/profile.pb.h"

enum { VARINT_MAX_BYTES = 10 };

/* A thread is none of them: receivers would make a series of each. */
enum { SAMPLE_LABELS = 2 };
static const char *const SAMPLE_LABEL_KEYS[SAMPLE_LABELS] = {STACK_LABEL_ACTIVITY, STACK_LABEL_PROCESS};

struct used_frame {
    uint32_t frame;
    uint32_t function_id; /* shared by the locations of one function in one file */
    uint32_t mapping_id;
    int64_t name_string;
    int64_t module_string;
    int64_t file_string;
    int64_t label_strings[SAMPLE_LABELS]; /* 0 unless the frame shows that label */
};

struct writer {
    const struct profile *profile; /* flat */
    const struct pprof_type_names *names;
    struct profile_stack *stacks;
    size_t stack_count;
    struct used_frame *used; /* by location id - 1 */
    uint32_t used_count;
    uint32_t *ids;         /* of locations, by frame; 0 if unused */
    struct buffer strings; /* each with its NUL */
    int64_t string_count;
    struct map file_strings; /* by the address of the file */
    int64_t label_keys[SAMPLE_LABELS];
    int64_t service_string;
    int64_t first_comment;
    pprof_ValueType sample_types[2];
    size_t sample_type_count;
};

static int64_t add_text(struct writer *writer, const char *text, size_t length) {
    buffer_append(&writer->strings, text, length);
    buffer_append(&writer->strings, "", 1);
    return writer->string_count++;
}

static int64_t add_string(struct writer *writer, const char *text) {
    return add_text(writer, text, strlen(text));
}

static int compare_frames(const void *left, const void *right, void *profile) {
    uint32_t a = ((const struct used_frame *)left)->frame;
    uint32_t b = ((const struct used_frame *)right)->frame;
    int order = strcmp(profile_frame_module(profile, a), profile_frame_module(profile, b));
    if (order == 0)
        order = strcmp(profile_frame_name(profile, a), profile_frame_name(profile, b));
    struct source_lines first = profile_frame_lines(profile, a);
    struct source_lines second = profile_frame_lines(profile, b);
    if (order != 0 || first.file == NULL || second.file == NULL)
        return order != 0 ? order : (first.file != NULL) - (second.file != NULL);
    if (first.file != second.file)
        return (order = strcmp(first.file->path, second.file->path)) != 0
                   ? order
                   : strcmp(first.file->checksum, second.file->checksum);
    return (first.first > second.first) - (first.first < second.first);
}

static int compare_stacks(const void *left, const void *right) {
    const struct profile_stack *a = left;
    const struct profile_stack *b = right;
    for (size_t up = 1; up <= MIN(a->depth, b->depth); up++)
        if (a->frames[a->depth - up] != b->frames[b->depth - up])
            return a->frames[a->depth - up] < b->frames[b->depth - up] ? -1 : 1;
    return (a->depth > b->depth) - (a->depth < b->depth);
}

static void choose_stacks_and_frames(struct writer *writer, size_t first_stack) {
    for (size_t i = 0; i < writer->stack_count; i++) {
        struct profile_stack stack = writer->stacks[i] = profile_stack_at(writer->profile, first_stack + i);
        for (size_t level = 0; level < stack.depth; level++)
            writer->ids[stack.frames[level]] = 1;
    }
    qsort(writer->stacks, writer->stack_count, sizeof *writer->stacks, compare_stacks);
    for (uint32_t frame = 0; frame < profile_frame_count(writer->profile); frame++)
        if (writer->ids[frame] != 0)
            writer->used[writer->used_count++].frame = frame;
    qsort_r(writer->used, writer->used_count, sizeof *writer->used, compare_frames, (void *)writer->profile);
}

static void add_label(struct writer *writer, struct used_frame *used, const char *module) {
    struct frame_name value;
    const char *key = flat_read_label(profile_frame_name(writer->profile, used->frame), module, &value);
    for (size_t i = 0; key != NULL && i < SAMPLE_LABELS; i++) {
        if (strcmp(key, SAMPLE_LABEL_KEYS[i]) != 0)
            continue;
        if (writer->label_keys[i] == 0)
            writer->label_keys[i] = add_string(writer, key);
        used->label_strings[i] = add_string(writer, value.text);
    }
}

static int64_t add_file(struct writer *writer, const struct source_file *file) {
    uint64_t *string = map_insert(&writer->file_strings, (uintptr_t)file);
    if (string != NULL && *string == 0)
        *string = (uint64_t)add_string(writer, file->path);
    writer->strings.failed |= string == NULL;
    return string != NULL ? (int64_t)*string : 0;
}

/* Each is numbered after the one before it, with which it shares what it can. */
static void number_frame(struct writer *writer, struct used_frame *used, struct used_frame before) {
    const struct profile *profile = writer->profile;
    const char *module = profile_frame_module(profile, used->frame);
    const struct source_file *file = profile_frame_lines(profile, used->frame).file;
    bool is_new_module = strcmp(module, profile_frame_module(profile, before.frame)) != 0;
    bool is_new_function = before.function_id == 0 || profile_frame_function(profile, used->frame) !=
                                                          profile_frame_function(profile, before.frame);
    used->mapping_id = before.mapping_id + is_new_module;
    used->module_string = is_new_module ? add_string(writer, module) : before.module_string;
    used->name_string =
        is_new_function ? add_string(writer, profile_frame_name(profile, used->frame)) : before.name_string;
    used->file_string = file != NULL ? add_file(writer, file) : used->module_string;
    used->function_id = before.function_id + (is_new_function || used->file_string != before.file_string);
    add_label(writer, used, module);
}

static void add_frame_strings(struct writer *writer) {
    add_string(writer, "");
    for (uint32_t i = 0; i < writer->used_count; i++) {
        writer->ids[writer->used[i].frame] = i + 1;
        number_frame(writer, &writer->used[i], i > 0 ? writer->used[i - 1] : (struct used_frame){.mapping_id = 1});
    }
}

static void add_source_text(struct writer *writer) {
    for (uint32_t i = 0; i < writer->used_count; i++) {
        const char *text = profile_frame_lines(writer->profile, writer->used[i].frame).text;
        if (text != NULL) {
            pprof_facts_write_text(text, i + 1, &writer->strings);
            writer->string_count++;
        }
    }
}

static pprof_ValueType add_value_type(struct writer *writer, const char *type, const char *unit) {
    int64_t type_string = add_string(writer, type);
    return (pprof_ValueType){type_string, add_string(writer, unit)};
}

/* They are the last strings. */
static void add_comments(struct writer *writer) {
    size_t start = writer->strings.size;
    writer->first_comment = writer->string_count;
    pprof_facts_write(writer->profile, &writer->strings);
    for (const struct used_frame *used = writer->used; used < writer->used + writer->used_count; used++) {
        const struct source_file *file = profile_frame_lines(writer->profile, used->frame).file;
        if (file != NULL && map_find(&writer->file_strings, (uintptr_t)file) != NULL)
            pprof_facts_write_file(file, used->file_string, &writer->strings);
        map_remove(&writer->file_strings, (uintptr_t)file);
    }
    for (size_t i = start; i < writer->strings.size; i++)
        writer->string_count += writer->strings.bytes[i] == '\0';
}

/* A packed list, encoded beforehand: nanopb runs a submessage's callbacks twice, once to learn its size. */
struct packed {
    uint8_t *bytes;
    size_t size;
};

static void pack(struct packed *list, uint64_t number) {
    size_t size = list->size;
    for (; number >= 0x80; number >>= 7)
        list->bytes[size++] = (uint8_t)(number | 0x80);
    list->bytes[size] = (uint8_t)number;
    list->size = size + 1;
}

static bool put_packed(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct packed *list = *argument;
    return pb_encode_tag(stream, PB_WT_STRING, field->tag) && pb_encode_string(stream, list->bytes, list->size);
}

static bool put_message(pb_ostream_t *stream, const pb_field_t *field, const void *message) {
    return pb_encode_tag_for_field(stream, field) && pb_encode_submessage(stream, field->submsg_desc, message);
}

static bool put_one(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    return put_message(stream, field, *argument);
}

static bool put_sample_types(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct writer *writer = *argument;
    bool ok = true;
    for (size_t i = 0; ok && i < writer->sample_type_count; i++)
        ok = put_message(stream, field, &writer->sample_types[i]);
    return ok;
}

/* `argument` is an array of SAMPLE_LABELS. */
static bool put_labels(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const pprof_Label *labels = *argument;
    bool ok = true;
    for (size_t i = 0; ok && i < SAMPLE_LABELS; i++)
        ok = labels[i].str == 0 || put_message(stream, field, &labels[i]);
    return ok;
}

static pprof_Label label_of(const struct writer *writer, const struct profile_stack *stack, size_t kind) {
    pprof_Label label = {.key = writer->label_keys[kind]};
    for (size_t level = stack->depth; label.key != 0 && label.str == 0 && level-- > 0;)
        label.str = writer->used[writer->ids[stack->frames[level]] - 1].label_strings[kind];
    return label;
}

static bool put_sample(pb_ostream_t *stream, const pb_field_t *field, const struct writer *writer,
                       const struct profile_stack *stack) {
    uint8_t location_bytes[PROFILE_MAX_DEPTH * VARINT_MAX_BYTES / 2];
    uint8_t value_bytes[2 * VARINT_MAX_BYTES];
    struct packed locations = {location_bytes, 0};
    struct packed values = {value_bytes, 0};
    for (size_t level = 0; level < stack->depth; level++)
        pack(&locations, writer->ids[stack->frames[level]]);
    if (writer->names->count != NULL)
        pack(&values, (uint64_t)stack->count);
    pack(&values, (uint64_t)stack->value);
    pprof_Label labels[SAMPLE_LABELS];
    for (size_t i = 0; i < SAMPLE_LABELS; i++)
        labels[i] = label_of(writer, stack, i);
    pprof_Sample sample = {.location_id = {.funcs.encode = put_packed, .arg = &locations},
                           .value = {.funcs.encode = put_packed, .arg = &values},
                           .label = {.funcs.encode = put_labels, .arg = labels}};
    return put_message(stream, field, &sample);
}

static bool put_samples(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct writer *writer = *argument;
    bool ok = true;
    for (size_t i = 0; ok && i < writer->stack_count; i++)
        ok = put_sample(stream, field, writer, &writer->stacks[i]);
    return ok;
}

static bool put_mappings(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct writer *writer = *argument;
    pprof_Mapping mapping = {1, writer->service_string, true, true, true};
    bool ok = put_message(stream, field, &mapping);
    for (const struct used_frame *used = writer->used; ok && used < writer->used + writer->used_count; used++) {
        if (used->mapping_id == mapping.id)
            continue;
        mapping.id = used->mapping_id;
        mapping.filename = used->module_string;
        ok = put_message(stream, field, &mapping);
    }
    return ok;
}

static bool put_locations(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct writer *writer = *argument;
    bool ok = true;
    for (uint64_t id = 1; ok && id <= writer->used_count; id++) {
        const struct used_frame *used = &writer->used[id - 1];
        struct source_lines lines = profile_frame_lines(writer->profile, used->frame);
        pprof_Line line = {used->function_id, lines.first};
        pprof_Location location = {
            id, used->mapping_id, lines.last > lines.first ? lines.last : 0, {.funcs.encode = put_one, .arg = &line}};
        ok = put_message(stream, field, &location);
    }
    return ok;
}

static bool put_functions(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct writer *writer = *argument;
    bool ok = true;
    for (const struct used_frame *used = writer->used; ok && used < writer->used + writer->used_count; used++)
        if (used == writer->used || used->function_id != used[-1].function_id)
            ok = put_message(stream, field, &(pprof_Function){used->function_id, used->name_string, used->file_string});
    return ok;
}

static bool put_strings(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct buffer *strings = &((const struct writer *)*argument)->strings;
    bool ok = true;
    for (size_t at = 0; ok && at < strings->size;) {
        size_t length = strlen((const char *)strings->bytes + at);
        ok = pb_encode_tag_for_field(stream, field) && pb_encode_string(stream, strings->bytes + at, length);
        at += length + 1;
    }
    return ok;
}

static bool put_comments(pb_ostream_t *stream, const pb_field_t *field, void *const *argument) {
    const struct writer *writer = *argument;
    bool ok = true;
    for (int64_t string = writer->first_comment; ok && string < writer->string_count; string++)
        ok = pb_encode_tag_for_field(stream, field) && pb_encode_varint(stream, (uint64_t)string);
    return ok;
}

static pprof_Profile describe(struct writer *writer, const struct pprof_options *options) {
    const struct profile_info *info = profile_get_info(writer->profile);
    const struct pprof_type_names *names = writer->names;
    add_frame_strings(writer);
    if (names->count != NULL)
        writer->sample_types[writer->sample_type_count++] = add_value_type(writer, names->count, "count");
    writer->sample_types[writer->sample_type_count++] = add_value_type(writer, names->value, names->value_unit);
    pprof_ValueType period_type = add_value_type(writer, names->period, names->period_unit);
    const char *service = profile_get_label(writer->profile, "service");
    writer->service_string = add_string(writer, service != NULL ? service : "dotnet");
    add_comments(writer);
    if (options->with_source_text)
        add_source_text(writer);
    return (pprof_Profile){
        .sample_type = {.funcs.encode = put_sample_types, .arg = writer},
        .sample = {.funcs.encode = put_samples, .arg = writer},
        .mapping = {.funcs.encode = put_mappings, .arg = writer},
        .location = {.funcs.encode = put_locations, .arg = writer},
        .function = {.funcs.encode = put_functions, .arg = writer},
        .string_table = {.funcs.encode = put_strings, .arg = writer},
        .time_nanos = info->start_ns,
        .duration_nanos = options->without_duration ? 0 : info->duration_ns,
        .has_period_type = true,
        .period_type = period_type,
        .period = info->period,
        .comment = {.funcs.encode = put_comments, .arg = writer},
        .default_sample_type = writer->sample_types[options->by_count ? 0 : writer->sample_type_count - 1].type,
    };
}

static bool append_to_buffer(pb_ostream_t *stream, const pb_byte_t *bytes, size_t size) {
    struct buffer *buffer = stream->state;
    buffer_append(buffer, bytes, size);
    return !buffer->failed;
}

static bool encode(const struct profile *profile, const struct pprof_options *options, struct buffer *out) {
    size_t first = options->stack_count > 0 ? MIN(options->first_stack, profile_stack_count(profile)) : 0;
    size_t left = profile_stack_count(profile) - first;
    struct writer writer = {.profile = profile,
                            .names = options->alias != NULL ? &options->alias->pprof
                                                            : &profile_type_info(profile_get_type(profile))->pprof,
                            .stack_count = options->stack_count > 0 ? MIN(options->stack_count, left) : left};
    writer.stacks = calloc(writer.stack_count + 1, sizeof *writer.stacks);
    writer.used = calloc(profile_frame_count(profile), sizeof *writer.used);
    writer.ids = calloc(profile_frame_count(profile), sizeof *writer.ids);
    bool ok = writer.stacks != NULL && writer.used != NULL && writer.ids != NULL;
    if (ok) {
        choose_stacks_and_frames(&writer, first);
        pprof_Profile message = describe(&writer, options);
        pb_ostream_t stream = {.callback = append_to_buffer, .state = out, .max_size = SIZE_MAX};
        ok = !writer.strings.failed && pb_encode(&stream, pprof_Profile_fields, &message);
    }
    free(writer.stacks);
    free(writer.used);
    free(writer.ids);
    buffer_free(&writer.strings);
    map_free(&writer.file_strings);
    return ok;
}

int pprof_encode(const struct profile *profile, const struct pprof_options *options, struct pprof_bytes *bytes,
                 struct error *err) {
    const struct pprof_options defaults = {0};
    if (options == NULL)
        options = &defaults;
    struct buffer plain = {0};
    struct buffer packed = {0};
    struct flat_profile flat;
    int rc = flat_profile_open(&flat, profile, FLAT_LOCATIONS, err);
    if (rc == 0 && !encode(flat.profile, options, &plain))
        rc = error_out_of_memory(err);
    flat_profile_close(&flat);
    if (rc == 0 && !options->uncompressed)
        rc = gzip_pack(plain.bytes, plain.size, &packed, err);
    if (rc == 0) {
        struct buffer *result = options->uncompressed ? &plain : &packed;
        *bytes = (struct pprof_bytes){result->bytes, result->size, plain.size};
        *result = (struct buffer){0};
    }
    buffer_free(&plain);
    buffer_free(&packed);
    return rc;
}

int pprof_write(FILE *out, const struct profile_set *set, struct error *err) {
    struct pprof_bytes bytes = {0};
    int rc = pprof_encode(set->profiles[0], &(struct pprof_options){.by_count = set->by_count}, &bytes, err);
    if (rc == 0)
        fwrite(bytes.data, 1, bytes.size, out);
    free(bytes.data);
    return rc;
}
