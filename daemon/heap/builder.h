/* Builds the object graph from the events of a heap dump, as they stream by. It does no I/O. */
#ifndef DOTPROF_HEAP_BUILDER_H
#define DOTPROF_HEAP_BUILDER_H

#include "daemon/heap/graph.h"
#include "nettrace/sink.h"

#include <sys/types.h>

enum heap_dump_state {
    HEAP_DUMP_AWAITED,  /* no part of it has come yet */
    HEAP_DUMP_ARRIVING, /* some have */
    HEAP_DUMP_ENDED,    /* its collection has ended; a loss may still come to light */
    HEAP_DUMP_SPOILED,  /* events are lost or damaged; heap_builder_finish says how */
};

struct heap_progress {
    enum heap_dump_state state;
    uint64_t objects;
    uint64_t events_lost;
};

struct heap_builder;

/* NULL if out of memory. */
struct heap_builder *heap_builder_new(void);
void heap_builder_free(struct heap_builder *builder);

/* For a parser of the session's stream. Its callbacks never fail. Of several dumps in a stream, the first that a full
 * collection made is taken. */
struct nettrace_sink heap_builder_sink(struct heap_builder *builder);

struct heap_progress heap_builder_progress(const struct heap_builder *builder);

/* Optional, after the stream has ended: see nested_names.h. */
int heap_builder_name_nested_types(struct heap_builder *builder, pid_t pid, struct error *err);

/* Call it once, after the whole stream: only its end proves that nothing was lost. The caller frees the graph. Of
 * its origin, the time and the pause are filled in.
 *   -ENODATA  the stream has no dump, or ends within it     -ENOBUFS  events were lost
 *   -EPROTO   they contradict each other                    -E2BIG    past a limit of the graph        -ENOMEM */
int heap_builder_finish(struct heap_builder *builder, struct heap_graph **graph, struct error *err);

#endif
