#include "daemon/profile/methods.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

struct frame_tally {
    int64_t self;
    int64_t total;
    size_t last_stack; /* the number, from 1, of the last stack added to total: recursion must count once */
};

struct tally {
    const struct profile *profile;
    struct sites sites;
    struct frame_tally *frames;
    uint32_t subject; /* the callee or leaf asked about */
    size_t stack_number;
    int64_t amount; /* of the current stack */
};

/* Adds one stack to the frames that it concerns, and says whether it counts towards the table's total. */
typedef bool tally_rule(struct tally *tally, const struct profile_stack *stack);

static void add_total(struct tally *tally, uint32_t frame) {
    struct frame_tally *entry = &tally->frames[frame];
    if (entry->last_stack != tally->stack_number)
        entry->total += tally->amount;
    entry->last_stack = tally->stack_number;
}

static void add_self(struct tally *tally, uint32_t frame) {
    tally->frames[frame].self += tally->amount;
    add_total(tally, frame);
}

static bool tally_from(struct tally *tally, const struct profile_stack *stack, size_t self_level) {
    add_self(tally, stack->frames[self_level]);
    for (size_t level = self_level + 1; level < stack->depth; level++)
        add_total(tally, stack->frames[level]);
    return true;
}

static bool tally_methods(struct tally *tally, const struct profile_stack *stack) {
    return tally_from(tally, stack, sites_innermost_method(&tally->sites, stack));
}

static bool tally_sites(struct tally *tally, const struct profile_stack *stack) {
    return tally_from(tally, stack, sites_find(&tally->sites, stack));
}

static bool tally_types(struct tally *tally, const struct profile_stack *stack) {
    if (profile_frame_is_type(tally->profile, stack->frames[0]))
        add_self(tally, stack->frames[0]);
    return true;
}

static bool tally_leaf_sites(struct tally *tally, const struct profile_stack *stack) {
    if (stack->frames[0] != tally->subject)
        return false;
    if (stack->depth > 1)
        add_self(tally, stack->frames[sites_find(&tally->sites, stack)]);
    return true;
}

static bool tally_callers(struct tally *tally, const struct profile_stack *stack) {
    size_t self_level = sites_innermost_method(&tally->sites, stack);
    bool found = false;
    for (size_t level = 0; level < stack->depth; level++) {
        if (stack->frames[level] != tally->subject)
            continue;
        found = true;
        if (level + 1 < stack->depth)
            (level <= self_level ? add_self : add_total)(tally, stack->frames[level + 1]);
    }
    return found;
}

static void collect_rows(const struct tally *tally, struct method_table *table) {
    for (uint32_t frame = 0; frame < profile_frame_count(tally->profile); frame++) {
        const struct frame_tally *entry = &tally->frames[frame];
        if (entry->total > 0)
            table->rows[table->count++] =
                (struct method_row){frame, profile_frame_name(tally->profile, frame),
                                    profile_frame_module(tally->profile, frame), entry->self, entry->total};
    }
    method_table_sort(table, METHODS_BY_SELF);
}

static int build_table(const struct profile *profile, tally_rule *rule, uint32_t subject, bool by_count,
                       struct method_table *table, struct error *err) {
    size_t frame_count = profile_frame_count(profile);
    struct tally tally = {.profile = profile, .subject = subject, .frames = calloc(frame_count, sizeof *tally.frames)};
    *table = (struct method_table){.rows = calloc(frame_count, sizeof *table->rows)};
    if (tally.frames == NULL || table->rows == NULL || !sites_open(&tally.sites, profile)) {
        free(tally.frames);
        method_table_free(table);
        return error_out_of_memory(err);
    }
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        tally.stack_number = i + 1;
        tally.amount = by_count ? stack.count : stack.value;
        if (rule(&tally, &stack))
            table->total += tally.amount;
    }
    collect_rows(&tally, table);
    sites_close(&tally.sites);
    free(tally.frames);
    return 0;
}

int method_table_of_methods(const struct profile *profile, bool by_count, struct method_table *table,
                            struct error *err) {
    return build_table(profile, tally_methods, 0, by_count, table, err);
}

int method_table_of_types(const struct profile *profile, bool by_count, struct method_table *table, struct error *err) {
    return build_table(profile, tally_types, 0, by_count, table, err);
}

int method_table_of_sites(const struct profile *profile, bool by_count, struct method_table *table, struct error *err) {
    return build_table(profile, tally_sites, 0, by_count, table, err);
}

int method_table_of_leaf_sites(const struct profile *profile, uint32_t leaf, bool by_count, struct method_table *table,
                               struct error *err) {
    return build_table(profile, tally_leaf_sites, leaf, by_count, table, err);
}

int method_table_of_callers(const struct profile *profile, uint32_t callee, bool by_count, struct method_table *table,
                            struct error *err) {
    return build_table(profile, tally_callers, callee, by_count, table, err);
}

static int descending(int64_t a, int64_t b) {
    return (a < b) - (a > b);
}

int method_row_compare_names(const struct method_row *a, const struct method_row *b) {
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : strcmp(a->module, b->module);
}

static int compare_rows(const void *left, const void *right, void *context) {
    const struct method_row *a = left;
    const struct method_row *b = right;
    enum method_order order = *(const enum method_order *)context;
    int by_self = descending(a->self, b->self);
    int by_total = descending(a->total, b->total);
    if (order == METHODS_BY_NAME || (by_self == 0 && by_total == 0))
        return method_row_compare_names(a, b);
    if (order == METHODS_BY_SELF)
        return by_self != 0 ? by_self : by_total;
    return by_total != 0 ? by_total : by_self;
}

void method_table_sort(struct method_table *table, enum method_order order) {
    if (table->count > 1)
        qsort_r(table->rows, table->count, sizeof *table->rows, compare_rows, &order);
}

void method_table_free(struct method_table *table) {
    free(table->rows);
    *table = (struct method_table){0};
}
