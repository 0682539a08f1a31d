/* What the whole objects of a stream mean. parser.c finds where each begins and ends. */
#ifndef DOTPROF_NETTRACE_BLOCKS_H
#define DOTPROF_NETTRACE_BLOCKS_H

#include "nettrace/loss_counter.h"
#include "nettrace/metadata_table.h"
#include "nettrace/sink.h"
#include "nettrace/stack_list.h"

struct block_reader {
    struct nettrace_sink sink;
    uint32_t pointer_size;
    uint64_t ticks_per_second;
    struct metadata_table metadata;
    struct stack_list stacks;
    struct loss_counter losses;
    uint64_t events;
    uint64_t events_lost;
    bool sink_failed; /* the error is the sink's, not the stream's */
};

int block_read_trace(struct block_reader *reader, struct cursor body, struct error *err);
int block_read_metadata(struct block_reader *reader, struct cursor body, struct error *err);
int block_read_stacks(struct block_reader *reader, struct cursor body, struct error *err);
int block_read_events(struct block_reader *reader, struct cursor body, struct error *err);
int block_read_sequence_point(struct block_reader *reader, struct cursor body, struct error *err);

/* The steps that format 6 shares. */
int block_read_clock(struct block_reader *reader, struct cursor *body, struct nettrace_header *header,
                     struct error *err);
int block_report_header(struct block_reader *reader, const struct nettrace_header *header, struct error *err);
int block_report_loss(struct block_reader *reader, uint64_t count, struct error *err);
int block_end_stretch(struct block_reader *reader, uint64_t ticks, uint64_t lost, struct error *err);

size_t block_reader_bytes(const struct block_reader *reader);
void block_reader_free(struct block_reader *reader);

#endif
