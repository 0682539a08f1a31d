#include "daemon/format/thread_dump_text.h"

#include "base/error.h"
#include "base/macros.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/flat.h"
#include "daemon/profile/sites.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS_LISTED = 5 }; /* of a group */

enum interest { INTEREST_NONE, INTEREST_OWN_CODE, INTEREST_BLOCKED, INTEREST_HOLDS_LOCK, INTEREST_DEADLOCK };

struct member {
    const struct dumped_thread *thread;
    size_t waiters; /* for locks that it holds */
};

struct group {
    const struct member *members; /* with equal stacks */
    size_t count;
    enum interest interest;
};

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_stacks(const struct dumped_thread *a, const struct dumped_thread *b) {
    return a->depth != b->depth ? ORDER(a->depth, b->depth)
                                : memcmp(a->frames, b->frames, a->depth * sizeof *a->frames);
}

static int compare_members(const void *left, const void *right) {
    const struct member *a = left, *b = right;
    int order = compare_stacks(a->thread, b->thread);
    order = order != 0 ? order : ORDER(b->waiters, a->waiters);
    order = order != 0 ? order : ORDER(b->thread->blocked_ns, a->thread->blocked_ns);
    return order != 0 ? order : ORDER(a->thread->id, b->thread->id);
}

static int compare_groups(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    int order = a->interest != b->interest ? ORDER(b->interest, a->interest) : ORDER(b->count, a->count);
    return order != 0 ? order : ORDER(a->members->thread->id, b->members->thread->id);
}

/* The level of the innermost frame of the user's; the depth if there is none. */
static size_t own_level(const struct thread_dump *dump, const struct dumped_thread *thread) {
    size_t level = 0;
    while (level < thread->depth && !profile_frame_is_own(dump->names, thread->frames[level]))
        level++;
    return level;
}

static enum interest interest_of(const struct thread_dump *dump, const struct member *member) {
    if (member->thread->deadlock != 0)
        return INTEREST_DEADLOCK;
    if (member->waiters > 0)
        return INTEREST_HOLDS_LOCK;
    if (member->thread->waits_for != 0)
        return INTEREST_BLOCKED;
    return own_level(dump, member->thread) < member->thread->depth ? INTEREST_OWN_CODE : INTEREST_NONE;
}

/* Both arrays have room for every thread, and are zeroed. Returns the number of groups. */
static size_t make_groups(const struct thread_dump *dump, struct member *members, struct group *groups) {
    for (size_t i = 0; i < dump->count; i++) {
        members[i].thread = &dump->threads[i];
        const struct dumped_thread *owner = thread_dump_find(dump, dump->threads[i].waits_for);
        if (owner != NULL)
            members[owner - dump->threads].waiters++;
    }
    qsort(members, dump->count, sizeof *members, compare_members);
    size_t count = 0;
    for (size_t i = 0; i < dump->count; i++) {
        if (i == 0 || compare_stacks(members[i - 1].thread, members[i].thread) != 0)
            groups[count++].members = &members[i];
        struct group *group = &groups[count - 1];
        group->count++;
        group->interest = MAX(group->interest, interest_of(dump, &members[i]));
    }
    qsort(groups, count, sizeof *groups, compare_groups);
    return count;
}

static void put_thread(FILE *out, uint32_t id, const struct thread_dump *dump) {
    const struct dumped_thread *thread = thread_dump_find(dump, id);
    fprintf(out, "thread %" PRIu32, id);
    if (thread != NULL && thread->name[0] != '\0')
        fprintf(out, " \"%s\"", thread->name);
}

static void put_wait(FILE *out, const struct thread_dump *dump, const struct dumped_thread *thread) {
    if (thread->blocked_ns > 0)
        fprintf(out, ", blocked for %s", units_duration(thread->blocked_ns).text);
    if (thread->waits_for == 0)
        return;
    fputs(" on a lock held by ", out);
    put_thread(out, thread->waits_for, dump);
}

static void put_deadlock(FILE *out, const struct thread_dump *dump, uint32_t number) {
    const struct dumped_thread *first = thread_dump_deadlock(dump, number);
    const struct dumped_thread *thread = first;
    fputs("\nDeadlock:\n", out);
    do {
        fputs("  ", out);
        put_thread(out, thread->id, dump);
        put_wait(out, dump, thread);
        size_t level = own_level(dump, thread);
        if (thread->depth > 0)
            fprintf(out, "\n      at %s",
                    brief_name(flat_frame_name(dump->names, thread->frames[level % thread->depth]).text).text);
        fputc('\n', out);
        thread = thread_dump_find(dump, thread->waits_for);
    } while (thread != first);
}

static void put_group(FILE *out, const struct thread_dump *dump, const struct group *group) {
    fprintf(out, "\n%zu thread%s:\n", group->count, amount_plural(group->count, "s"));
    size_t listed = 0;
    for (; listed < group->count && (listed < THREADS_LISTED || group->members[listed].waiters > 0); listed++) {
        const struct member *member = &group->members[listed];
        fputs("  ", out);
        put_thread(out, member->thread->id, dump);
        put_wait(out, dump, member->thread);
        if (member->waiters > 0)
            fprintf(out, ", keeps %zu thread%s waiting", member->waiters, amount_plural(member->waiters, "s"));
        fputc('\n', out);
    }
    if (listed < group->count)
        fprintf(out, "  and %zu more\n", group->count - listed);
    const struct dumped_thread *thread = group->members->thread;
    for (size_t i = 0; i < thread->depth; i++)
        fprintf(out, "      at %s\n", brief_name(flat_frame_name(dump->names, thread->frames[i]).text).text);
}

static void put_label(FILE *out, const char *lead, const struct thread_dump *dump, const char *key) {
    const char *value = profile_get_label(dump->names, key);
    if (value != NULL)
        fprintf(out, "%s%s", lead, value);
}

static void put_heading(FILE *out, const struct thread_dump *dump, size_t group_count) {
    fputs("== stacks: Managed threads", out);
    put_label(out, " in ", dump, "service");
    put_label(out, ", pid ", dump, "pid");
    put_label(out, ", .NET ", dump, "runtime");
    fprintf(out, "\nTime:    %s\nTotal:   %zu thread%s with %zu different stack%s\n",
            amount_time_text(profile_get_info(dump->names)->start_ns).text, dump->count,
            amount_plural(dump->count, "s"), group_count, amount_plural(group_count, "s"));
    for (size_t i = 0; i < profile_note_count(dump->names); i++)
        fprintf(out, "Note:    %s\n", profile_note_at(dump->names, i));
}

int thread_dump_write_text(FILE *out, const struct thread_dump *dump, struct error *err) {
    struct member *members = calloc(dump->count + 1, sizeof *members);
    struct group *groups = calloc(dump->count + 1, sizeof *groups);
    bool has_room = members != NULL && groups != NULL;
    if (has_room) {
        size_t group_count = make_groups(dump, members, groups);
        put_heading(out, dump, group_count);
        for (uint32_t number = 1; number <= dump->deadlock_count; number++)
            put_deadlock(out, dump, number);
        for (size_t i = 0; i < group_count; i++)
            put_group(out, dump, &groups[i]);
    }
    free(members);
    free(groups);
    return has_room ? 0 : error_out_of_memory(err);
}
