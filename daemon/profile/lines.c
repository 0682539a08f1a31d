#include "daemon/profile/lines.h"

#include "base/error.h"
#include "daemon/profile/sites.h"

#include <stdlib.h>
#include <string.h>

static void add(struct line_sums *sums, const struct profile_stack *stack) {
    sums->count += stack->count;
    sums->value += stack->value;
}

struct frame_tally {
    size_t last_stack;    /* the number, from 1, of the last stack added to its total */
    struct line_sums own; /* of a function: that of all its frames */
};

static void tally(const struct sites *sites, struct line_row *rows, struct frame_tally *frames) {
    for (size_t i = 0; i < profile_stack_count(sites->profile); i++) {
        struct profile_stack stack = profile_stack_at(sites->profile, i);
        if (stack.depth == 0)
            continue;
        uint32_t site = stack.frames[sites_find(sites, &stack)];
        add(&rows[site].own, &stack);
        add(&frames[profile_frame_function(sites->profile, site)].own, &stack);
        for (size_t level = 0; level < stack.depth; level++) {
            uint32_t frame = stack.frames[level];
            if (frames[frame].last_stack != i + 1)
                add(&rows[frame].total, &stack);
            frames[frame].last_stack = i + 1;
        }
    }
}

static int compare_rows(const void *left, const void *right) {
    const struct line_row *a = left;
    const struct line_row *b = right;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    int order = strcmp(a->lines.file->path, b->lines.file->path);
    if (order == 0)
        order = strcmp(a->lines.file->checksum, b->lines.file->checksum);
    if (order != 0)
        return order;
    return a->lines.first != b->lines.first ? (a->lines.first < b->lines.first ? -1 : 1)
                                            : (a->lines.last > b->lines.last) - (a->lines.last < b->lines.last);
}

int line_table_of(const struct profile *profile, struct line_table *table, struct error *err) {
    size_t frame_count = profile_frame_count(profile);
    struct sites sites;
    struct frame_tally *frames = sites_open(&sites, profile) ? calloc(frame_count, sizeof *frames) : NULL;
    *table = (struct line_table){frames != NULL ? calloc(frame_count, sizeof *table->rows) : NULL, 0};
    if (frames != NULL && table->rows != NULL)
        tally(&sites, table->rows, frames);
    sites_close(&sites);
    if (frames == NULL || table->rows == NULL) {
        free(frames);
        return error_out_of_memory(err);
    }
    for (uint32_t frame = 0; frame < frame_count; frame++) {
        uint32_t function = profile_frame_function(profile, frame);
        struct line_row row = {frame,
                               function,
                               profile_frame_lines(profile, frame),
                               table->rows[frame].own,
                               table->rows[frame].total,
                               frames[function].own};
        if (row.lines.file != NULL && frames[frame].last_stack != 0)
            table->rows[table->count++] = row;
    }
    free(frames);
    qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
    return 0;
}
