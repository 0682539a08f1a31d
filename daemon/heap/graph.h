/* A heap at one moment: its objects' types and sizes, what refers to what, and the roots. It has no object's contents,
 * and no address. */
#ifndef DOTPROF_HEAP_GRAPH_H
#define DOTPROF_HEAP_GRAPH_H

#include "base/error.h"
#include "intern/frame_table.h"

#include <stdint.h>

#define HEAP_MAX_OBJECTS UINT32_C(1000000000)
#define HEAP_MAX_REFERENCES UINT32_C(4000000000)
#define HEAP_MAX_OBJECT_BYTES (UINT64_C(1) << 40)
#define HEAP_MAX_BYTES (UINT64_C(1) << 56)
#define HEAP_NAME_SIZE 4096 /* with the NUL */
#define HEAP_NO_OBJECT UINT32_MAX

/* The name of a type that the runtime has not named. While any session listens to its Type keyword, it names each only
 * once, so a dump can lack those that went to that session or to an earlier dump. */
#define HEAP_UNKNOWN_TYPE "[unknown type]"

/* Where a snapshot comes from. The text is clean, and zero or "" means unknown. */
struct heap_origin {
    char service[128];
    char runtime[48];
    int pid;
    int64_t taken_ns; /* Unix time */
    int64_t pause_ns;
};

/* Files hold these numbers. */
enum heap_root_kind {
    HEAP_ROOT_STATIC,        /* has the field's name, unless its class is generic: the runtime lists none of those */
    HEAP_ROOT_THREAD_STATIC, /* has none today. Before .NET 9 these look like handles to an Object[]. */
    HEAP_ROOT_STACK,
    HEAP_ROOT_HANDLE,
    HEAP_ROOT_PINNED_HANDLE,
    HEAP_ROOT_FINALIZER_QUEUE,
    HEAP_ROOT_RUNTIME,
    HEAP_ROOT_KIND_COUNT,
};

struct heap_root {
    uint32_t object;
    uint32_t kind;
    uint32_t name; /* 0 for none */
};

/* An entry of a conditional weak table, or another dependent handle: the value lives as long as the key. */
struct heap_dependency {
    uint32_t key;
    uint32_t value;
};

/* Sizes are kept in 32 bits, since there is one for each object. The few that do not fit are listed apart. */
#define HEAP_SIZE_IS_HUGE UINT32_MAX
struct heap_huge_object {
    uint64_t object;
    uint64_t bytes;
};

/* Objects are numbered from 0. Weak references hold nothing, and are left out. No root leads to the objects that
 * never die, such as string literals, unless something refers to them. */
struct heap_graph {
    struct heap_origin origin;
    struct frame_table names; /* of fields, and of types as the runtime spells them; a nested one may be bare */
    uint32_t object_count;
    uint32_t *types; /* by object: a name */
    uint32_t *sizes; /* by object; read it with heap_graph_size */
    size_t huge_count;
    struct heap_huge_object *huge; /* in the order of their numbers */
    uint32_t *first_reference;     /* by object, and one more: where its part of `references` begins */
    uint32_t *references;
    size_t root_count;
    struct heap_root *roots;
    size_t dependency_count;
    struct heap_dependency *dependencies;
    uint8_t *attachment; /* from malloc, or NULL: any bytes that are to be saved with the graph, and freed with it */
    size_t attachment_size;
};

/* One with no object. NULL if out of memory. */
struct heap_graph *heap_graph_new(void);
void heap_graph_free(struct heap_graph *graph);

/* The id of a name, which is copied. 0 if the table of names, or memory, is full. */
uint32_t heap_graph_add_name(struct heap_graph *graph, const char *name);

/* How many objects are of HEAP_UNKNOWN_TYPE. */
uint32_t heap_graph_count_unnamed(const struct heap_graph *graph);

uint64_t heap_graph_huge_size(const struct heap_graph *graph, uint32_t object);

static inline uint64_t heap_graph_size(const struct heap_graph *graph, uint32_t object) {
    return graph->sizes[object] == HEAP_SIZE_IS_HUGE ? heap_graph_huge_size(graph, object) : graph->sizes[object];
}

static inline const char *heap_graph_name(const struct heap_graph *graph, uint32_t name) {
    return frame_table_get(&graph->names, name).name;
}

#endif
