/* Counts events by provider and id. */
#ifndef DOTPROF_EVENTS_SUMMARY_H
#define DOTPROF_EVENTS_SUMMARY_H

#include "nettrace/metadata.h"

#include <stdbool.h>
#include <stdio.h>

struct summary_row {
    char *provider; /* NULL until it has an event */
    uint32_t id;
    uint64_t count;
};

/* All zeros is an empty summary. It has a row for each description, so the parser's limit bounds it. */
struct events_summary {
    struct summary_row *rows;
    size_t count;
    size_t capacity;
    size_t stream_start; /* the row of the current stream's first description */
};

bool events_summary_add_row(struct events_summary *summary, const struct nettrace_metadata *metadata);

/* False if out of memory. */
static inline bool events_summary_count(struct events_summary *summary, const struct nettrace_metadata *metadata) {
    size_t row = summary->stream_start + metadata->index;
    if ((row >= summary->count || summary->rows[row].provider == NULL) && !events_summary_add_row(summary, metadata))
        return false;
    summary->rows[row].count++;
    return true;
}

/* Later events come from another stream. */
void events_summary_next_stream(struct events_summary *summary);

/* Sorted by provider, then id. Nothing may be counted afterwards. */
void events_summary_print(struct events_summary *summary, FILE *out);

void events_summary_free(struct events_summary *summary);

#endif
