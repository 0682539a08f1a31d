/* What a parser reports of a stream in format 6, whose events can be from many processes. */
#ifndef DOTPROF_NETTRACE_V6_SINK_H
#define DOTPROF_NETTRACE_V6_SINK_H

#include "base/cursor.h"
#include "nettrace/sink.h"

/* What an event has beyond those of the older formats. Borrowed like it. */
struct nettrace_origin {
    uint32_t pid;            /* the header's, if its thread has none */
    const char *thread_name; /* clean text; may be empty */
    struct cursor labels;    /* for label_next */
};

/* As struct nettrace_sink. Where labels give an event another version, level, opcode or keywords, its metadata has
 * those. The writer of an event whose own is not known is the event's thread. */
struct nettrace_sink_6 {
    int (*on_header)(void *context, const struct nettrace_header *header, struct error *err);
    int (*on_event)(void *context, const struct nettrace_event *event, const struct nettrace_origin *origin,
                    struct error *err);
    int (*on_sequence_point)(void *context, int64_t time_ns, struct error *err);
    int (*on_lost)(void *context, uint64_t count, struct error *err);
    void *context;
    bool ignores_stacks;
};

#endif
