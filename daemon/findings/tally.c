#include "daemon/findings/tally.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/profile/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MAX_ROWS = 8192 };

/* A method, or a line in one. */
struct tallied {
    struct site site;
    uint64_t method;
    bool is_line;
    double amount;
    double base;
    double leaf_amount;
    char leaf[sizeof((struct culprit *)NULL)->leaf];
};

static struct placed_stack stack_place(const struct sites *sites, struct profile_stack stack) {
    size_t level = sites_find(sites, &stack);
    return (struct placed_stack){sites->profile, stack, level, sites_is_own(sites, stack.frames[level])};
}

struct placed_stack thread_place(const struct sites *sites, const struct dumped_thread *thread) {
    return stack_place(sites, (struct profile_stack){thread->frames, .depth = thread->depth});
}

struct site stack_site(const struct placed_stack *placed) {
    uint32_t frame = placed->stack.frames[placed->level];
    struct source_lines lines = profile_frame_lines(placed->profile, frame);
    struct site site = {.is_own = placed->is_own};
    text_copy(site.method, sizeof site.method, profile_frame_name(placed->profile, frame));
    if (lines.file != NULL) {
        text_copy(site.file, sizeof site.file, lines.file->path);
        site.line = lines.first;
        site.last_line = lines.last;
    }
    return site;
}

bool stack_has_frame(const struct placed_stack *placed, size_t depth, const char *beginning) {
    for (size_t level = 0; level < MIN(depth, placed->stack.depth); level++)
        if (text_starts_with(profile_frame_name(placed->profile, placed->stack.frames[level]), beginning))
            return true;
    return false;
}

static struct tallied *row_for(struct tally *tally, uint64_t key, const struct placed_stack *placed) {
    uint64_t *place = map_insert_within(&tally->places, key, MAX_ROWS);
    if (place == NULL || (*place == 0 && !ARRAY_RESERVE(tally->rows, tally->capacity, tally->count + 1)))
        return NULL;
    if (*place == 0) {
        tally->rows[tally->count] = (struct tallied){.site = stack_site(placed)};
        *place = ++tally->count;
    }
    return &tally->rows[*place - 1];
}

void tally_add(struct tally *tally, const struct placed_stack *placed, double amount) {
    uint32_t frame = placed->stack.frames[placed->level];
    const char *name = profile_frame_name(placed->profile, frame);
    struct source_lines lines = profile_frame_lines(placed->profile, frame);
    uint64_t method = XXH3_64bits(name, strlen(name));
    uint64_t keys[] = {method,
                       XXH3_64bits_withSeed((uint32_t[]){lines.first, lines.last}, 2 * sizeof(uint32_t), method)};
    *(amount < 0 ? &tally->base_total : &tally->total) += fabs(amount);
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        struct tallied *row = row_for(tally, keys[i], placed);
        if (row == NULL)
            return;
        row->method = method;
        row->is_line = i > 0;
        *(amount < 0 ? &row->base : &row->amount) += fabs(amount);
        if (amount > row->leaf_amount)
            text_copy(row->leaf, sizeof row->leaf, profile_frame_name(placed->profile, placed->stack.frames[0]));
        row->leaf_amount = fmax(row->leaf_amount, amount);
    }
}

void tally_add_profile(struct tally *tally, const struct profile *profile, bool is_base, stack_test *wanted,
                       const void *context) {
    struct sites sites = {0};
    bool is_open = profile != NULL && sites_open(&sites, profile);
    for (size_t i = 0; is_open && i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        if (stack.depth == 0)
            continue;
        struct placed_stack placed = stack_place(&sites, stack);
        if (wanted == NULL || wanted(&placed, context))
            tally_add(tally, &placed, (is_base ? -1 : 1) * diff_scale(profile) * (double)stack.value);
    }
    sites_close(&sites);
}

static double gain_of(const struct tallied *row) {
    return row != NULL ? row->amount - row->base : 0;
}

/* Samples without a line must not hide the line that the others have. */
static const struct tallied *best_line(const struct tally *tally, const struct tallied *method) {
    const struct tallied *best = NULL;
    for (const struct tallied *row = tally->rows; row < tally->rows + tally->count; row++)
        if (row->is_line && row->method == method->method && row->site.line != 0 && gain_of(row) > gain_of(best))
            best = row;
    return gain_of(best) >= gain_of(method) / 10 ? best : NULL;
}

struct culprit tally_culprit(const struct tally *tally) {
    const struct tallied *method = NULL;
    double gained = 0;
    for (size_t i = 0; i < tally->count; i++) {
        const struct tallied *row = &tally->rows[i];
        gained += row->is_line ? 0 : fmax(gain_of(row), 0);
        if (!row->is_line && gain_of(row) > gain_of(method))
            method = row;
    }
    if (method == NULL)
        return (struct culprit){0};
    const struct tallied *line = best_line(tally, method);
    const struct tallied *shown = line != NULL ? line : method;
    struct culprit culprit = {shown->site, method->amount, method->base, .share = gain_of(method) / gained};
    memcpy(culprit.leaf, shown->leaf, sizeof culprit.leaf);
    if (line == NULL) {
        culprit.site.line = culprit.site.last_line = 0;
        culprit.site.file[0] = '\0';
    }
    return culprit;
}

struct culprit tally_newcomer(const struct tally *tally) {
    struct culprit culprit = {0};
    for (size_t i = 0; i < tally->count; i++) {
        const struct tallied *row = &tally->rows[i];
        if (!row->is_line || row->base > 0)
            continue;
        if (culprit.share > 0)
            return (struct culprit){0};
        culprit = (struct culprit){row->site, row->amount, .share = 1};
        memcpy(culprit.leaf, row->leaf, sizeof culprit.leaf);
    }
    return culprit;
}

void tally_free(struct tally *tally) {
    map_free(&tally->places);
    free(tally->rows);
    *tally = (struct tally){0};
}
