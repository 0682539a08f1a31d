#include "daemon/profile/heap_roots.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/framework.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/sites.h"

#define SHARED_BY "[shared by "

enum { MAX_PARTS = HEAP_SHARERS_NAMED + 1, PART_BYTES = PROFILE_MAX_NAME_BYTES / MAX_PARTS, BRIEF_BYTES = 60 };

/* NULL unless it names one. */
static const char *field_of(const char *root) {
    if (text_starts_with(root, HEAP_STATIC))
        return root + strlen(HEAP_STATIC);
    return text_starts_with(root, HEAP_THREAD_STATIC) ? root + strlen(HEAP_THREAD_STATIC) : NULL;
}

enum heap_root_rank heap_root_rank(const char *root) {
    const char *field = field_of(root);
    if (field == NULL)
        return HEAP_RANK_OTHER;
    if (framework_has_name(field) || text_starts_with(field, "Interop."))
        return HEAP_RANK_FRAMEWORK_FIELD;
    return strchr(field, '.') != NULL ? HEAP_RANK_OWN_FIELD : HEAP_RANK_BARE_FIELD;
}

bool heap_root_is_own_field(const char *root, const struct text_list *own_code) {
    const char *field = field_of(root);
    return heap_root_rank(root) == HEAP_RANK_OWN_FIELD || (field != NULL && own_code_lists(own_code, field));
}

static struct frame_name join(const char *const *roots, size_t count, const char *others) {
    struct frame_name name;
    char *at = stpcpy(name.text, SHARED_BY);
    count = MIN(count, MAX_PARTS);
    for (size_t i = 0; i < count; i++) {
        const char *root = i < HEAP_SHARERS_NAMED ? roots[i] : others;
        size_t brackets = root[0] == '[' && text_ends_with(root, "]");
        at = stpcpy(at, i == 0 ? "" : i + 1 < count ? ", " : " and ");
        at = mempcpy(at, root + brackets, MIN(strlen(root) - 2 * brackets, PART_BYTES));
    }
    stpcpy(at, "]");
    return name;
}

struct frame_name heap_shared_root(const char *const *roots, size_t count) {
    return join(roots, count, "others");
}

/* Cuts up `name`, and returns how many parts it has: 0 unless it is a shared root. */
static size_t split(struct frame_name *name, const char *root, char *parts[MAX_PARTS]) {
    if (!text_starts_with(root, SHARED_BY) || !text_ends_with(root, "]"))
        return 0;
    snprintf(name->text, sizeof name->text, "%.*s", (int)(strlen(root) - sizeof SHARED_BY), root + strlen(SHARED_BY));
    size_t count = 0;
    int nesting = 0;
    parts[count++] = name->text;
    for (char *at = name->text; *at != '\0' && count < MAX_PARTS; at++) {
        nesting += (*at == '<') - (*at == '>');
        const char *separator = *at == ',' ? ", " : " and ";
        if (nesting <= 0 && text_starts_with(at, separator)) {
            *at = '\0';
            at += strlen(separator) - 1;
            parts[count++] = at + 1;
        }
    }
    return count;
}

static struct frame_name unchanged(const char *root) {
    struct frame_name name;
    snprintf(name.text, sizeof name.text, "%s", root);
    return name;
}

static void drop_namespace(char *field) {
    const char *last = field, *before_last = field;
    for (const char *at = field; *at != '\0' && *at != '<'; at++) {
        if (*at == '.') {
            before_last = last;
            last = at + 1;
        }
    }
    memmove(field, before_last, strlen(before_last) + 1);
}

struct frame_name heap_root_brief(const char *root) {
    struct frame_name name;
    char *parts[MAX_PARTS];
    size_t count = split(&name, root, parts), length = 0;
    const char *kept[MAX_PARTS];
    for (size_t i = 0; i < count; i++) {
        enum heap_root_rank rank = heap_root_rank(parts[i]);
        if (rank == HEAP_RANK_FRAMEWORK_FIELD)
            drop_namespace(parts[i] + (field_of(parts[i]) - parts[i]));
        length += strlen(parts[i]);
        kept[i] = parts[i];
        if (i > 0 && i < HEAP_SHARERS_NAMED && rank == HEAP_RANK_FRAMEWORK_FIELD && length > BRIEF_BYTES) {
            kept[i] = "others";
            count = i + 1;
        }
    }
    return count > 0 ? join(kept, count, kept[count - 1]) : unchanged(root);
}

struct frame_name heap_root_steady(const char *root) {
    struct frame_name name;
    char *parts[MAX_PARTS];
    size_t count = split(&name, root, parts), own = 0;
    while (own < count && heap_root_rank(parts[own]) == HEAP_RANK_OWN_FIELD)
        own++;
    if (count == 0)
        return unchanged(root);
    if (own < 2)
        return unchanged(own == 1 ? parts[0] : HEAP_SHARED_BY_SEVERAL);
    return join((const char *const *)parts, own + (own == HEAP_SHARERS_NAMED), "maybe others");
}

int heap_roots_make_steady(const struct profile *holders, struct profile **copy, struct error *err) {
    *copy = profile_new(PROFILE_HOLDERS, PROFILE_NO_LIMIT);
    uint32_t *ids = calloc(profile_frame_count(holders), sizeof *ids);
    int rc = *copy != NULL && ids != NULL ? profile_merge_facts(*copy, holders, err) : error_out_of_memory(err);
    for (uint32_t frame = 1; rc == 0 && frame < profile_frame_count(holders); frame++) {
        ids[frame] = profile_frame(*copy, heap_root_steady(profile_frame_name(holders, frame)).text, NULL);
        rc = ids[frame] != 0 ? 0 : error_out_of_memory(err);
    }
    for (size_t i = 0; rc == 0 && i < profile_stack_count(holders); i++) {
        struct profile_stack stack = profile_stack_at(holders, i);
        uint32_t frames[PROFILE_MAX_DEPTH];
        for (size_t level = 0; level < stack.depth; level++)
            frames[level] = ids[stack.frames[level]];
        profile_add(*copy, frames, stack.depth, stack.count, stack.value);
    }
    free(ids);
    return rc;
}
