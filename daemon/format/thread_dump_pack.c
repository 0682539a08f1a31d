#include "daemon/format/thread_dump_pack.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/format/gzip.h"
#include "daemon/format/json_put.h"

#include <stdlib.h>
#include <string.h>

#define MAX_UNPACKED_BYTES (16 * MIB)

static json_t *pack_frame(const struct profile *names, uint32_t frame) {
    struct source_lines lines = profile_frame_lines(names, frame);
    return json_pack("[s, s, s, I, I]", profile_frame_name(names, frame), profile_frame_module(names, frame),
                     lines.file != NULL ? lines.file->path : "", (json_int_t)lines.first, (json_int_t)lines.last);
}

static json_t *pack_thread(const struct dumped_thread *thread) {
    json_t *frames = json_array();
    for (size_t i = 0; i < thread->depth; i++)
        put_last(&frames, json_integer(thread->frames[i]));
    return json_pack("[I, s, I, I, b, o]", (json_int_t)thread->id, thread->name, (json_int_t)thread->blocked_ns,
                     (json_int_t)thread->waits_for, thread->stays_blocked, frames);
}

int thread_dump_pack(const struct thread_dump *dump, struct buffer *out, struct error *err) {
    json_t *frames = json_array(), *threads = json_array();
    for (uint32_t frame = 0; frame < profile_frame_count(dump->names); frame++)
        put_last(&frames, pack_frame(dump->names, frame));
    for (size_t i = 0; i < dump->count; i++)
        put_last(&threads, pack_thread(&dump->threads[i]));
    json_t *document = json_pack("{s:o, s:o}", "frames", frames, "threads", threads);
    char *text = json_dumps(document, JSON_COMPACT);
    json_decref(document);
    int code = text != NULL ? gzip_pack(text, strlen(text), out, err) : error_out_of_memory(err);
    free(text);
    return code;
}

static bool unpack_frame(struct profile *names, json_t *row, uint32_t *id) {
    const char *name, *module;
    struct source_file file = {"", "", ""};
    json_int_t first, last;
    if (json_unpack(row, "[s, s, s, I, I]", &name, &module, &file.path, &first, &last) < 0)
        return false;
    struct source_lines lines = {file.path[0] != '\0' ? &file : NULL, (uint32_t)first, .last = (uint32_t)last};
    *id = profile_locate(names, profile_frame(names, name, module), lines);
    return true;
}

static bool unpack_thread(struct thread_dump *dump, json_t *row, const uint32_t *ids, size_t id_count) {
    json_int_t id, blocked_ns, waits_for;
    const char *name;
    int stays_blocked;
    json_t *list;
    if (json_unpack(row, "[I, s, I, I, b, o]", &id, &name, &blocked_ns, &waits_for, &stays_blocked, &list) < 0)
        return false;
    uint32_t frames[PROFILE_MAX_DEPTH];
    struct dumped_thread thread = {(uint32_t)id,
                                   .frames = frames,
                                   .depth = MIN(json_array_size(list), ARRAY_LENGTH(frames)),
                                   .blocked_ns = CLAMP(blocked_ns, 0, INT64_MAX / 4),
                                   .waits_for = (uint32_t)waits_for,
                                   .stays_blocked = stays_blocked != 0};
    text_copy(thread.name, sizeof thread.name, name);
    for (size_t i = 0; i < thread.depth; i++) {
        uint64_t index = (uint64_t)json_integer_value(json_array_get(list, i));
        if (index >= id_count)
            return false;
        frames[i] = ids[index];
    }
    return thread_dump_add(dump, &thread);
}

static bool unpack_document(struct thread_dump *dump, const json_t *document) {
    const json_t *frames = json_object_get(document, "frames"), *threads = json_object_get(document, "threads");
    uint32_t *ids = calloc(json_array_size(frames) + 1, sizeof *ids);
    bool is_whole = ids != NULL && json_is_array(threads);
    for (size_t i = 0; is_whole && i < json_array_size(frames); i++)
        is_whole = unpack_frame(dump->names, json_array_get(frames, i), &ids[i]);
    for (size_t i = 0; is_whole && i < json_array_size(threads); i++)
        is_whole = unpack_thread(dump, json_array_get(threads, i), ids, json_array_size(frames));
    free(ids);
    return is_whole;
}

struct thread_dump *thread_dump_unpack(const void *bytes, size_t size) {
    struct buffer text = {0};
    json_t *document = gzip_unpack(bytes, size, MAX_UNPACKED_BYTES, &text, &(struct error){0}) == 0
                           ? json_loadb((const char *)text.bytes, text.size, 0, NULL)
                           : NULL;
    buffer_free(&text);
    struct thread_dump *dump = thread_dump_new();
    if (dump != NULL && unpack_document(dump, document)) {
        thread_dump_finish(dump);
    } else {
        thread_dump_free(dump);
        dump = NULL;
    }
    json_decref(document);
    return dump;
}
