/* What the whole blocks of a stream in format 6 mean. parser.c finds where each begins and ends. */
#ifndef DOTPROF_NETTRACE_V6_BLOCKS_H
#define DOTPROF_NETTRACE_V6_BLOCKS_H

#include "nettrace/blocks.h"
#include "nettrace/v6_kinds.h"
#include "nettrace/v6_labels.h"
#include "nettrace/v6_sink.h"
#include "nettrace/v6_threads.h"

enum block_6_kind {
    BLOCK_6_END,
    BLOCK_6_TRACE,
    BLOCK_6_EVENTS,
    BLOCK_6_METADATA,
    BLOCK_6_SEQUENCE_POINT,
    BLOCK_6_STACKS,
    BLOCK_6_THREADS,
    BLOCK_6_REMOVED_THREADS,
    BLOCK_6_LABELS,
};

/* Starts as zeros with a sink. */
struct blocks_6 {
    struct nettrace_sink_6 sink;
    struct block_reader *shared; /* the clock, stacks, losses and totals */
    uint32_t pid;                /* the header's */
    struct kind_table kinds;
    struct thread_table threads;
    struct label_table labels;
};

/* Takes over a reader that has read nothing, with its limits. */
void blocks_6_start(struct blocks_6 *blocks, struct block_reader *shared);

/* Skips a kind that it does not know. */
int blocks_6_read(struct blocks_6 *blocks, uint32_t kind, struct cursor body, struct error *err);

size_t blocks_6_bytes(const struct blocks_6 *blocks);
void blocks_6_free(struct blocks_6 *blocks);

#endif
