#include "daemon/heap/root_names.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/profile/heap_roots.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 1200 };

static const struct {
    const char *before_field; /* NULL where a root has no field */
    const char *nameless;
} WORDS[HEAP_ROOT_KIND_COUNT] = {
    [HEAP_ROOT_STATIC] = {HEAP_STATIC, "[a static field]"},
    [HEAP_ROOT_THREAD_STATIC] = {HEAP_THREAD_STATIC, "[a thread static]"},
    [HEAP_ROOT_STACK] = {NULL, "[a thread's stack]"},
    [HEAP_ROOT_HANDLE] = {NULL, "[a GC handle]"},
    [HEAP_ROOT_PINNED_HANDLE] = {NULL, "[a pinned GC handle]"},
    [HEAP_ROOT_FINALIZER_QUEUE] = {NULL, "[the finaliser queue]"},
    [HEAP_ROOT_RUNTIME] = {NULL, "[the runtime]"},
};

struct named_root {
    uint64_t key;
    enum heap_root_rank rank;
    const char *name;
};

static uint64_t key_of(const struct heap_root *root) {
    return (uint64_t)root->kind << 32 | (WORDS[root->kind].before_field != NULL ? root->name : 0);
}

/* "Shop.Cart.<Current>k__BackingField" is the property Shop.Cart.Current. */
static void write_field(char name[NAME_SIZE], const char *before, const char *field) {
    static const char ENDING[] = ">k__BackingField";
    const char *open = text_ends_with(field, ENDING) ? strrchr(field, '<') : NULL;
    if (open == NULL)
        snprintf(name, NAME_SIZE, "%s%s", before, field);
    else
        snprintf(name, NAME_SIZE, "%s%.*s%.*s", before, (int)(open - field), field,
                 (int)(strlen(open + 1) - strlen(ENDING)), open + 1);
}

static bool name_root(struct heap_holders *holders, const struct heap_graph *graph, struct named_root *root) {
    uint32_t kind = (uint32_t)(root->key >> 32), field = (uint32_t)root->key;
    root->rank = HEAP_RANK_OTHER;
    root->name = WORDS[kind].nameless;
    if (field == 0)
        return true;
    char name[NAME_SIZE];
    write_field(name, WORDS[kind].before_field, heap_graph_name(graph, field));
    uint32_t id = frame_table_intern(&holders->text, name, NULL);
    root->rank = heap_root_rank(name);
    root->name = frame_table_get(&holders->text, id).name;
    return id != FRAME_OVERFLOW;
}

static int compare_roots(const void *left, const void *right) {
    const struct named_root *a = left, *b = right;
    return a->rank != b->rank ? (int)a->rank - (int)b->rank : strcmp(a->name, b->name);
}

static bool number_holders(struct heap_holders *holders, const struct heap_graph *graph, struct named_root *roots) {
    size_t count = 0;
    for (struct map_entry *entry = NULL; (entry = map_next(&holders->by_root, entry)) != NULL; count++) {
        roots[count].key = entry->key;
        if (!name_root(holders, graph, &roots[count]))
            return false;
    }
    qsort(roots, count, sizeof *roots, compare_roots);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_roots(&roots[i - 1], &roots[i]) != 0)
            holders->names[holders->count++] = roots[i].name;
        map_put(&holders->by_root, roots[i].key, holders->count - 1);
    }
    holders->names[holders->count++] = HEAP_NO_ROOT_NAME;
    return true;
}

bool heap_holders_open(struct heap_holders *holders, const struct heap_graph *graph) {
    *holders = (struct heap_holders){0};
    frame_table_init(&holders->text, GIB);
    for (size_t i = 0; i < graph->root_count; i++)
        if (map_insert(&holders->by_root, key_of(&graph->roots[i])) == NULL)
            return false;
    holders->names = calloc(holders->by_root.count + 1, sizeof *holders->names);
    struct named_root *roots = calloc(holders->by_root.count + 1, sizeof *roots);
    bool is_open = holders->names != NULL && roots != NULL && number_holders(holders, graph, roots);
    free(roots);
    return is_open;
}

void heap_holders_close(struct heap_holders *holders) {
    free(holders->names);
    frame_table_reset(&holders->text);
    map_free(&holders->by_root);
    *holders = (struct heap_holders){0};
}

uint32_t heap_holder_of(const struct heap_holders *holders, const struct heap_root *root) {
    const uint64_t *holder = map_find(&holders->by_root, key_of(root));
    return holder != NULL ? (uint32_t)*holder : holders->count - 1;
}
