#include "daemon/profile/thread_dump.h"

#include "base/buffer.h"
#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

#define NAMES_LIMIT_BYTES (16 * MIB)
#define VISITED_BIT UINT32_C(0x80000000) /* in `deadlock`, during the search: the rest says on which walk */
#define IN_CYCLE UINT32_MAX              /* likewise, until the cycle has a number */

struct thread_dump *thread_dump_new(void) {
    struct thread_dump *dump = calloc(1, sizeof *dump);
    if (dump != NULL && (dump->names = profile_new(PROFILE_WALL, NAMES_LIMIT_BYTES)) != NULL)
        return dump;
    free(dump);
    return NULL;
}

void thread_dump_free(struct thread_dump *dump) {
    if (dump == NULL)
        return;
    for (size_t i = 0; i < dump->count; i++)
        free(dump->threads[i].frames);
    free(dump->threads);
    profile_free(dump->names);
    free(dump);
}

size_t thread_dump_bytes(const struct thread_dump *dump) {
    size_t bytes = profile_memory_bytes(dump->names) + dump->capacity * sizeof *dump->threads;
    for (size_t i = 0; i < dump->count; i++)
        bytes += dump->threads[i].depth * sizeof *dump->threads[i].frames;
    return bytes;
}

bool thread_dump_add(struct thread_dump *dump, const struct dumped_thread *thread) {
    if (dump->count == THREAD_DUMP_MAX_THREADS || !ARRAY_RESERVE(dump->threads, dump->capacity, dump->count + 1))
        return false;
    uint32_t *frames = calloc(thread->depth + 1, sizeof *frames);
    if (frames == NULL)
        return false;
    if (thread->depth > 0)
        memcpy(frames, thread->frames, thread->depth * sizeof *frames);
    dump->threads[dump->count] = *thread;
    dump->threads[dump->count].deadlock = 0;
    dump->threads[dump->count++].frames = frames;
    return true;
}

bool thread_dump_describe(struct thread_dump *dump, const struct profile *profile) {
    struct error err;
    int code = 0;
    profile_edit_info(dump->names)->start_ns = profile_get_info(profile)->start_ns;
    for (size_t i = 0; i < profile_label_count(profile) && code == 0; i++)
        code =
            profile_set_label(dump->names, profile_label_at(profile, i).key, profile_label_at(profile, i).value, &err);
    for (size_t i = 0; i < profile_note_count(profile) && code == 0; i++)
        code = profile_add_note(dump->names, profile_note_at(profile, i), &err);
    return code == 0;
}

int thread_dump_check(const struct thread_dump *dump, struct error *err) {
    if (dump == NULL)
        return error_out_of_memory(err);
    if (dump->count > 0)
        return 0;
    return error_set(err, -ENODATA, "the process sent no stacks. %s",
                     profile_note_count(dump->names) > 0
                         ? profile_note_at(dump->names, 0)
                         : "It may have ended or been stopped, or no thread of it is in managed code.");
}

static int compare_ids(const void *left, const void *right) {
    const struct dumped_thread *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

struct dumped_thread *thread_dump_find(const struct thread_dump *dump, uint32_t id) {
    const struct dumped_thread key = {.id = id};
    return dump->count > 0 ? bsearch(&key, dump->threads, dump->count, sizeof key, compare_ids) : NULL;
}

static struct dumped_thread *blocker_of(const struct thread_dump *dump, const struct dumped_thread *thread) {
    bool has_blocker = thread->stays_blocked && thread->waits_for != 0 && thread->waits_for != thread->id;
    return has_blocker ? thread_dump_find(dump, thread->waits_for) : NULL;
}

/* A thread waits for one other at most, so a walk that meets its own track has found a cycle. */
static void walk_from(struct thread_dump *dump, size_t index) {
    uint32_t track = VISITED_BIT | (uint32_t)index;
    struct dumped_thread *thread = &dump->threads[index];
    for (; thread != NULL && thread->deadlock == 0; thread = blocker_of(dump, thread))
        thread->deadlock = track;
    for (; thread != NULL && thread->deadlock == track; thread = blocker_of(dump, thread))
        thread->deadlock = IN_CYCLE;
}

static void number_cycle(struct thread_dump *dump, struct dumped_thread *thread) {
    dump->deadlock_count++;
    for (; thread != NULL && thread->deadlock == IN_CYCLE; thread = blocker_of(dump, thread))
        thread->deadlock = dump->deadlock_count;
}

void thread_dump_finish(struct thread_dump *dump) {
    if (dump->count > 0)
        qsort(dump->threads, dump->count, sizeof *dump->threads, compare_ids);
    for (size_t i = 0; i < dump->count; i++)
        walk_from(dump, i);
    for (size_t i = 0; i < dump->count; i++) {
        if (dump->threads[i].deadlock == IN_CYCLE)
            number_cycle(dump, &dump->threads[i]);
        else if ((dump->threads[i].deadlock & VISITED_BIT) != 0)
            dump->threads[i].deadlock = 0;
    }
}

const struct dumped_thread *thread_dump_deadlock(const struct thread_dump *dump, uint32_t number) {
    for (size_t i = 0; i < dump->count; i++)
        if (dump->threads[i].deadlock == number)
            return &dump->threads[i];
    return NULL;
}
