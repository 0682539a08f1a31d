#include "daemon/format/thread_dump_json.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"
#include "daemon/format/json_get.h"
#include "daemon/format/json_put.h"
#include "daemon/profile/flat.h"

#include <stdio.h>
#include <stdlib.h>

static json_t *frame_to_json(const struct profile *names, uint32_t frame) {
    struct frame_name name = flat_frame_name(names, frame);
    text_clean(name.text); /* it may have been cut inside a character */
    return json_string(name.text);
}

static json_t *thread_to_json(const struct thread_dump *dump, const struct dumped_thread *thread) {
    json_t *frames = json_array();
    for (size_t i = 0; i < thread->depth; i++)
        put_last(&frames, frame_to_json(dump->names, thread->frames[i]));
    return json_pack("{s:I, s:s?, s:o, s:o, s:o}", "id", (json_int_t)thread->id, "name",
                     thread->name[0] != '\0' ? thread->name : NULL, "frames", frames, "blocked_ms",
                     thread->blocked_ns > 0 ? json_integer(howmany(thread->blocked_ns, NS_PER_MS)) : json_null(),
                     "waits_for_thread", thread->waits_for != 0 ? json_integer(thread->waits_for) : json_null());
}

static json_t *deadlock_to_json(const struct thread_dump *dump, uint32_t number) {
    json_t *ids = json_array();
    const struct dumped_thread *first = thread_dump_deadlock(dump, number);
    const struct dumped_thread *thread = first;
    do {
        put_last(&ids, json_integer(thread->id));
        thread = thread_dump_find(dump, thread->waits_for);
    } while (thread != first);
    return ids;
}

json_t *thread_dump_to_json(const struct thread_dump *dump) {
    const struct profile *names = dump->names;
    json_t *threads = json_array(), *deadlocks = json_array(), *notes = json_array();
    for (size_t i = 0; i < dump->count; i++)
        put_last(&threads, thread_to_json(dump, &dump->threads[i]));
    for (uint32_t number = 1; number <= dump->deadlock_count; number++)
        put_last(&deadlocks, deadlock_to_json(dump, number));
    for (size_t i = 0; i < profile_note_count(names); i++)
        put_last(&notes, json_string(profile_note_at(names, i)));
    const char *pid = profile_get_label(names, "pid");
    return json_pack("{s:s?, s:I, s:s?, s:I, s:o, s:o, s:o}", "service", profile_get_label(names, "service"), "pid",
                     (json_int_t)(pid != NULL ? strtoll(pid, NULL, 10) : 0), "runtime",
                     profile_get_label(names, "runtime"), "at_ms",
                     (json_int_t)(profile_get_info(names)->start_ns / NS_PER_MS), "threads", threads, "deadlocks",
                     deadlocks, "notes", notes);
}

static int64_t number_in(const json_t *object, const char *key, int64_t most) {
    return CLAMP(get_count(object, key), 0, most);
}

static const char *text_of(const json_t *value) {
    return json_is_string(value) ? json_string_value(value) : "";
}

static bool read_thread(struct thread_dump *dump, const json_t *object, const struct map *deadlocked) {
    const json_t *frames = json_object_get(object, "frames");
    uint32_t ids[PROFILE_MAX_DEPTH];
    struct dumped_thread thread = {
        .id = (uint32_t)number_in(object, "id", UINT32_MAX),
        .frames = ids,
        .depth = MIN(json_array_size(frames), ARRAY_LENGTH(ids)),
        .blocked_ns = number_in(object, "blocked_ms", INT64_MAX / NS_PER_MS) * NS_PER_MS,
        .waits_for = (uint32_t)number_in(object, "waits_for_thread", UINT32_MAX),
    };
    thread.stays_blocked = map_find(deadlocked, thread.id) != NULL;
    text_copy(thread.name, sizeof thread.name, get_text(object, "name"));
    for (size_t i = 0; i < thread.depth; i++)
        ids[i] = profile_frame(dump->names, text_of(json_array_get(frames, i)), NULL);
    return thread_dump_add(dump, &thread);
}

static bool read_threads(struct thread_dump *dump, const json_t *document) {
    const json_t *threads = json_object_get(document, "threads"), *deadlocks = json_object_get(document, "deadlocks");
    struct map deadlocked = {0};
    bool is_whole = json_is_array(threads);
    for (size_t i = 0; i < json_array_size(deadlocks); i++) {
        const json_t *ids = json_array_get(deadlocks, i);
        for (size_t k = 0; k < json_array_size(ids) && is_whole; k++)
            is_whole = map_put(&deadlocked, (uint32_t)json_integer_value(json_array_get(ids, k)), 1);
    }
    for (size_t i = 0; i < json_array_size(threads) && is_whole; i++)
        is_whole = read_thread(dump, json_array_get(threads, i), &deadlocked);
    map_free(&deadlocked);
    return is_whole;
}

static bool read_facts(struct profile *names, const json_t *document) {
    struct error err;
    char pid[24];
    snprintf(pid, sizeof pid, "%d", (int)number_in(document, "pid", INT32_MAX));
    profile_edit_info(names)->start_ns = number_in(document, "at_ms", INT64_MAX / NS_PER_MS) * NS_PER_MS;
    bool is_whole = profile_set_label(names, "pid", pid, &err) == 0 &&
                    profile_set_label(names, "service", get_text(document, "service"), &err) == 0 &&
                    profile_set_label(names, "runtime", get_text(document, "runtime"), &err) == 0;
    const json_t *notes = json_object_get(document, "notes");
    for (size_t i = 0; i < json_array_size(notes) && is_whole; i++)
        is_whole = profile_add_note(names, text_of(json_array_get(notes, i)), &err) == 0;
    return is_whole;
}

struct thread_dump *thread_dump_from_json(const json_t *document) {
    struct thread_dump *dump = thread_dump_new();
    if (dump == NULL || !read_facts(dump->names, document) || !read_threads(dump, document)) {
        thread_dump_free(dump);
        return NULL;
    }
    thread_dump_finish(dump);
    return dump;
}
