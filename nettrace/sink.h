/* What a parser reports, and to whom. */
#ifndef DOTPROF_NETTRACE_SINK_H
#define DOTPROF_NETTRACE_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "nettrace/metadata.h"

struct error;

/* Every time that the parser gives is in 0..NETTRACE_TIME_MAX, so the sum or difference of two cannot overflow. */
#define NETTRACE_TIME_MAX (INT64_MAX / 4)
/* A deeper stack keeps this many of its innermost frames. The runtime itself stops at 100. */
#define NETTRACE_STACK_DEPTH_MAX 1024
#define NETTRACE_ACTIVITY_ID_SIZE 16

struct nettrace_header {
    uint32_t pid;          /* in the target's own namespace; in format 6 it may be 0 */
    uint32_t pointer_size; /* 4 or 8 */
    uint32_t cpu_count;
    int64_t start_ns;          /* on the stream's clock, which on Linux is CLOCK_MONOTONIC */
    int64_t start_unix_ns;     /* the same moment, to the millisecond */
    int64_t sampler_period_ns; /* as the stream states it; may be 0 */
    uint64_t ticks_per_second;
};

/* Borrowed until on_event returns; but the stack lasts until the next on_sequence_point has returned. */
struct nettrace_event {
    const struct nettrace_metadata *metadata; /* valid until the parser is freed */
    int64_t time_ns;                          /* on the stream's clock */
    uint64_t thread_id;                       /* the thread that the event is about */
    uint64_t capture_thread_id;               /* the thread that wrote it; its events are in time order */
    const uint8_t *payload;                   /* not aligned */
    uint32_t payload_size;
    uint32_t stack_depth;
    const uint64_t *stack;      /* leaf first; aligned, and widened where pointers have 4 bytes */
    uint64_t stack_key;         /* rises from 1 and never stands for another stack in this stream; 0 if depth is 0 */
    const uint8_t *activity_id; /* NETTRACE_ACTIVITY_ID_SIZE bytes; never NULL, all zero for none */
    const uint8_t *related_activity_id; /* likewise */
    bool sorted;                        /* no later event of the stream is older than this one */
};

/* Any callback may be NULL. One that returns a negative errno, with err set, fails the parser with that error. */
struct nettrace_sink {
    int (*on_header)(void *context, const struct nettrace_header *header, struct error *err);
    int (*on_event)(void *context, const struct nettrace_event *event, struct error *err);
    /* Earlier events are no newer than time_ns and later ones no older. Earlier stack keys will not come again. */
    int (*on_sequence_point)(void *context, int64_t time_ns, struct error *err);
    /* The runtime dropped events. Called before the event or sequence point that reveals it. */
    int (*on_lost)(void *context, uint64_t count, struct error *err);
    void *context;
    bool ignores_stacks; /* events then have none, which saves keeping them */
};

#endif
