/* The events in which a trace of format 6 tells of processes, their code and the kernel's samples. They are known by
 * name, and read by the stream's own description, since writers differ in which fields they have. */
#ifndef DOTPROF_NETTRACE_UNIVERSAL_EVENTS_H
#define DOTPROF_NETTRACE_UNIVERSAL_EVENTS_H

#include "base/cursor.h"
#include "nettrace/sink.h"

enum universal_kind {
    UNIVERSAL_OTHER,
    UNIVERSAL_CPU,        /* a sample, whose value is a number of periods */
    UNIVERSAL_SWITCH,     /* a thread was off its CPU, for a value in ticks */
    UNIVERSAL_PROCESS,    /* one that was there before, or a new one */
    UNIVERSAL_MAPPING,    /* of a file, or of none */
    UNIVERSAL_FILE_FACTS, /* which mappings refer to */
    UNIVERSAL_SYMBOL,     /* in a mapping */
};

/* A field that the event lacks is 0 or empty. */
struct universal_event {
    uint64_t value;
    uint64_t id;
    uint64_t pid;       /* of a mapping's process, if that is not the event's */
    uint64_t inner_pid; /* in its own namespace */
    uint64_t mapping_id;
    uint64_t facts_id;
    uint64_t start;
    uint64_t end; /* the last byte or the one after it: writers give both */
    uint64_t file_offset;
    struct cursor text; /* borrowed: a name, a path, or a file's facts in JSON */
};

enum universal_kind universal_kind_of(const struct nettrace_metadata *metadata);

/* False if the payload is cut short. */
bool universal_event_decode(const struct nettrace_event *event, struct universal_event *decoded);

#endif
