#include "daemon/findings/tally.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MAX_ROWS = 8192 };

enum row_kind { ROW_METHOD, ROW_LINE, ROW_CALLER };

/* A method, a line in one, or a line that calls it. */
struct tallied {
    char *name; /* its site's; these two are owned, and far smaller than the room that a site has */
    char *file;
    uint32_t line;
    uint32_t last_line;
    bool is_own;
    uint64_t method;
    enum row_kind kind;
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

static void row_release(struct tallied *row) {
    free(row->name);
    free(row->file);
}

static bool row_init(struct tallied *row, const struct placed_stack *placed) {
    struct site site = stack_site(placed);
    *row = (struct tallied){strdup(site.method), strdup(site.file), site.line, site.last_line, .is_own = site.is_own};
    if (row->name != NULL && row->file != NULL)
        return true;
    row_release(row);
    return false;
}

static struct site site_of(const struct tallied *row) {
    struct site site = {.line = row->line, .last_line = row->last_line, .is_own = row->is_own};
    text_copy(site.method, sizeof site.method, row->name);
    text_copy(site.file, sizeof site.file, row->file);
    return site;
}

static struct tallied *row_for(struct tally *tally, uint64_t key, const struct placed_stack *placed) {
    uint64_t *place = map_insert_within(&tally->places, key, MAX_ROWS);
    if (place == NULL || (*place == 0 && !ARRAY_RESERVE(tally->rows, tally->capacity, tally->count + 1)))
        return NULL;
    if (*place == 0) {
        if (!row_init(&tally->rows[tally->count], placed))
            return NULL;
        *place = ++tally->count;
    }
    return &tally->rows[*place - 1];
}

static uint64_t method_key(const struct placed_stack *placed, uint64_t seed) {
    const char *name = profile_frame_name(placed->profile, placed->stack.frames[placed->level]);
    return XXH3_64bits_withSeed(name, strlen(name), seed);
}

static uint64_t line_key(const struct placed_stack *placed, uint64_t method) {
    struct source_lines lines = profile_frame_lines(placed->profile, placed->stack.frames[placed->level]);
    return XXH3_64bits_withSeed((uint32_t[]){lines.first, lines.last}, 2 * sizeof(uint32_t), method);
}

/* By its name, such as ThrowIfNull, BlockingWait or RunSync. */
static bool is_helper(const struct profile *profile, uint32_t frame) {
    const char *method = strrchr(profile_frame_name(profile, frame), '.');
    return method != NULL &&
           (text_starts_with(method, ".Throw") || text_ends_with(method, "Wait") || text_ends_with(method, "Sync"));
}

/* The user's innermost method outside the helpers, if the site is one of those. */
static bool find_caller(const struct placed_stack *placed, struct placed_stack *caller) {
    *caller = *placed;
    if (!placed->is_own || !is_helper(placed->profile, placed->stack.frames[placed->level]))
        return false;
    while (++caller->level < placed->stack.depth) {
        uint32_t frame = placed->stack.frames[caller->level];
        if (profile_frame_is_own(placed->profile, frame) && !is_helper(placed->profile, frame))
            return true;
    }
    return false;
}

void tally_add(struct tally *tally, const struct placed_stack *placed, double amount) {
    struct placed_stack caller;
    enum row_kind last = find_caller(placed, &caller) ? ROW_CALLER : ROW_LINE;
    uint64_t method = method_key(placed, 0);
    uint64_t keys[] = {method, line_key(placed, method),
                       last == ROW_CALLER ? line_key(&caller, method_key(&caller, method)) : 0};
    *(amount < 0 ? &tally->base_total : &tally->total) += fabs(amount);
    for (enum row_kind kind = ROW_METHOD; kind <= last; kind++) {
        struct tallied *row = row_for(tally, keys[kind], kind == ROW_CALLER ? &caller : placed);
        if (row == NULL)
            return;
        row->method = method;
        row->kind = kind;
        *(amount < 0 ? &row->base : &row->amount) += fabs(amount);
        if (amount > row->leaf_amount)
            text_copy(row->leaf, sizeof row->leaf,
                      brief_name(profile_frame_name(placed->profile, placed->stack.frames[0])).text);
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
        if (row->kind == ROW_LINE && row->method == method->method && row->line != 0 && gain_of(row) > gain_of(best))
            best = row;
    return gain_of(best) >= gain_of(method) / 10 ? best : NULL;
}

static struct site main_caller(const struct tally *tally, const struct tallied *method) {
    for (const struct tallied *row = tally->rows; row < tally->rows + tally->count; row++)
        if (row->kind == ROW_CALLER && row->method == method->method && gain_of(row) > gain_of(method) / 2)
            return site_of(row);
    return (struct site){0};
}

struct culprit tally_culprit(const struct tally *tally) {
    const struct tallied *method = NULL;
    double gained = 0;
    for (size_t i = 0; i < tally->count; i++) {
        const struct tallied *row = &tally->rows[i];
        gained += row->kind == ROW_METHOD ? fmax(gain_of(row), 0) : 0;
        if (row->kind == ROW_METHOD && gain_of(row) > gain_of(method))
            method = row;
    }
    if (method == NULL)
        return (struct culprit){0};
    const struct tallied *line = best_line(tally, method);
    const struct tallied *shown = line != NULL ? line : method;
    struct culprit culprit = {site_of(shown), method->amount, method->base, .share = gain_of(method) / gained};
    memcpy(culprit.leaf, shown->leaf, sizeof culprit.leaf);
    culprit.caller = main_caller(tally, method);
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
        if (row->kind != ROW_LINE || row->base > 0)
            continue;
        if (culprit.share > 0)
            return (struct culprit){0};
        culprit = (struct culprit){site_of(row), row->amount, .share = 1};
        memcpy(culprit.leaf, row->leaf, sizeof culprit.leaf);
    }
    return culprit;
}

void tally_free(struct tally *tally) {
    map_free(&tally->places);
    for (size_t i = 0; i < tally->count; i++)
        row_release(&tally->rows[i]);
    free(tally->rows);
    *tally = (struct tally){0};
}
