#include "daemon/events/summary.h"

#include "base/buffer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool events_summary_add_row(struct events_summary *summary, const struct nettrace_metadata *metadata) {
    size_t row = summary->stream_start + metadata->index;
    if (!ARRAY_RESERVE(summary->rows, summary->capacity, row + 1))
        return false;
    while (summary->count <= row)
        summary->rows[summary->count++] = (struct summary_row){0};
    summary->rows[row] = (struct summary_row){.provider = strdup(metadata->provider_name), .id = metadata->id};
    return summary->rows[row].provider != NULL;
}

void events_summary_next_stream(struct events_summary *summary) {
    summary->stream_start = summary->count;
}

/* Unused rows go last. */
static int compare_rows(const void *left, const void *right) {
    const struct summary_row *a = left, *b = right;
    if (a->provider == NULL || b->provider == NULL)
        return (a->provider == NULL) - (b->provider == NULL);
    int order = strcmp(a->provider, b->provider);
    return order != 0 ? order : (a->id > b->id) - (a->id < b->id);
}

void events_summary_print(struct events_summary *summary, FILE *out) {
    struct summary_row *rows = summary->rows;
    if (summary->count > 0)
        qsort(rows, summary->count, sizeof *rows, compare_rows);
    uint64_t count = 0;
    for (size_t i = 0; i < summary->count && rows[i].provider != NULL; i++) {
        count += rows[i].count;
        if (i + 1 < summary->count && compare_rows(&rows[i], &rows[i + 1]) == 0)
            continue;
        fprintf(out, "%s\t%" PRIu32 "\t%" PRIu64 "\n", rows[i].provider, rows[i].id, count);
        count = 0;
    }
}

void events_summary_free(struct events_summary *summary) {
    for (size_t i = 0; i < summary->count; i++)
        free(summary->rows[i].provider);
    free(summary->rows);
    *summary = (struct events_summary){0};
}
