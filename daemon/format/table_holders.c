/* The tables of a heap snapshot: the largest holders with what they hold, and the largest types. Against a base, the
 * same for what grew. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/format/table_parts.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/heap_roots.h"
#include "daemon/profile/methods.h"
#include "daemon/profile/tree.h"

enum {
    HOLDER_ROWS = 10,
    SHRUNK_ROWS = 3,
    BRANCH_ROWS = 4,
    TYPE_ROWS = 10,
    SITE_ROWS = 3,
    TYPES_WITH_SITES = 5,
    LEAST_SITE_SAMPLES = 3, /* fewer say too little about how much a line has allocated */
    /* A branch is listed if it has this part of the whole, and this part of its root. */
    PART_OF_WHOLE = 100,
    PART_OF_ROOT = 20,
    NEGLIGIBLE_PART = 1000,
    KEPT_AT_ENDS = 4, /* of a long chain with no fork; between them only the user's types are listed */
    MAX_CHAIN = 128,
    MAX_LEVEL = 24,
};

struct layout {
    FILE *out;
    struct profile_tree holders;
    struct profile_tree types;
    struct flat_profile allocations;
    struct flat_profile base_allocations;
    int64_t *held_gains; /* by frame of `holders`: how much more its objects hold, on whatever chain */
    bool by_count;
    bool compares;
    int direction; /* -1 while listing what shrank */
    int64_t whole; /* what shares are of */
};

static int64_t amount_of(const struct layout *layout, const struct tree_sums sums[TREE_SIDES]) {
    return layout->direction * tree_gain(sums, layout->by_count);
}

static struct units_text in_unit(const struct layout *layout, int64_t amount) {
    return amount_text((double)amount, layout->by_count ? UNIT_COUNT : UNIT_BYTES);
}

static int columns_width(const struct layout *layout) {
    return layout->compares ? 50 : 34;
}

static void put_header(const struct layout *layout, const char *first, const char *names) {
    if (layout->compares)
        fprintf(layout->out, "\n%12s%12s%12s%12s  %s\n", layout->direction > 0 ? "GREW" : "SHRANK", "BASE", "NOW",
                "OBJECTS", names);
    else
        fprintf(layout->out, "\n%12s%8s%12s  %s\n", first, "SHARE", "OBJECTS", names);
}

/* `sums` gives the amounts, and `objects` the number of objects in the row itself. */
static void put_columns(const struct layout *layout, const struct tree_sums sums[TREE_SIDES],
                        const struct tree_sums objects[TREE_SIDES]) {
    int64_t gain = tree_gain(sums, layout->by_count), count = tree_gain(objects, true);
    if (!layout->compares) {
        fprintf(layout->out, "%12s%7.1f%%%12s  ", in_unit(layout, gain).text,
                100 * (double)gain / (double)layout->whole, count > 0 ? units_count(count).text : "");
        return;
    }
    int64_t now = layout->by_count ? sums[TREE_NOW].count : sums[TREE_NOW].value;
    table_put_change(layout->out, gain, layout->by_count ? UNIT_COUNT : UNIT_BYTES);
    fprintf(layout->out, "%12s%12s", in_unit(layout, now - gain).text, in_unit(layout, now).text);
    table_put_change(layout->out, count, UNIT_COUNT);
    fputs("  ", layout->out);
}

static void put_rest(const struct layout *layout, const struct tree_ranking *ranking, size_t shown, const char *noun) {
    struct tree_sums rest[TREE_SIDES] = {{ranking->offered_amount, ranking->offered_amount}}, none[TREE_SIDES] = {0};
    for (size_t i = 0; i < shown; i++)
        rest[TREE_NOW].count = rest[TREE_NOW].value -= ranking->amounts[i];
    size_t count = ranking->offered - shown;
    if (count == 0 || layout->compares)
        return;
    put_columns(layout, rest, none);
    fprintf(layout->out, "in %s more %s%s\n", units_count((int64_t)count).text, noun, count > 1 ? "s" : "");
}

/* Below a root, a type that holds no more than before has only moved there from another chain, and is left out. */
static struct tree_ranking rank_children(const struct layout *layout, const struct profile_tree *tree, uint32_t parent,
                                         size_t limit, int64_t least) {
    struct tree_ranking ranking = {.limit = limit};
    for (uint32_t node = tree->nodes[parent].first_child; node != 0; node = tree->nodes[node].next_sibling)
        if (amount_of(layout, tree->nodes[node].total) >= least &&
            (parent == 0 || layout->held_gains[tree->nodes[node].frame] >= least))
            tree_ranking_offer(&ranking, tree, node, amount_of(layout, tree->nodes[node].total));
    return ranking;
}

static void put_holder(const struct layout *layout, uint32_t node, int level) {
    put_columns(layout, layout->holders.nodes[node].total, layout->holders.nodes[node].self);
    fprintf(layout->out, "%*s%s\n", 2 * level, "",
            brief_name(heap_root_brief(profile_tree_name(&layout->holders, node)).text).text);
}

/* Returns the level after the chain's last row. */
static int put_chain(const struct layout *layout, const uint32_t *chain, size_t length, int level) {
    size_t skipped = 0;
    for (size_t i = 0; i < length; i++) {
        bool is_inner = length > 2 * KEPT_AT_ENDS + 1 && i >= KEPT_AT_ENDS && i + KEPT_AT_ENDS < length;
        if (is_inner && (level + KEPT_AT_ENDS >= MAX_LEVEL ||
                         !profile_frame_is_own(layout->holders.names, layout->holders.nodes[chain[i]].frame))) {
            skipped++;
            continue;
        }
        if (skipped > 0)
            fprintf(layout->out, "%*s(through %zu more)\n", columns_width(layout) + 2 * level++, "", skipped);
        skipped = 0;
        put_holder(layout, chain[i], level++);
    }
    return level;
}

/* It recurses at forks only, and no deeper than MAX_LEVEL. */
static void put_branch(const struct layout *layout, uint32_t node, int level, int64_t least) {
    uint32_t chain[MAX_CHAIN];
    size_t length = 0;
    struct tree_ranking below = {.count = 1, .nodes = {node}};
    while (below.count == 1 && length < MAX_CHAIN) {
        chain[length++] = below.nodes[0];
        below = rank_children(layout, &layout->holders, below.nodes[0], BRANCH_ROWS, least);
    }
    level = put_chain(layout, chain, length, level);
    for (size_t i = 0; i < below.count && level < MAX_LEVEL; i++)
        put_branch(layout, below.nodes[i], level, least);
}

static int64_t least_shown(const struct layout *layout) {
    return layout->compares ? layout->whole / NEGLIGIBLE_PART : 0;
}

/* Returns how many roots it has listed. */
static size_t put_holders(const struct layout *layout, size_t limit) {
    struct tree_ranking roots = rank_children(layout, &layout->holders, 0, limit, least_shown(layout));
    if (roots.count > 0)
        put_header(layout, "HOLDS",
                   layout->compares ? "HOLDER, AND BELOW IT WHAT IT KEEPS ALIVE"
                                    : "HOLDER, AND BELOW IT WHAT IT ALONE KEEPS ALIVE");
    for (size_t i = 0; i < roots.count; i++) {
        int64_t least = MAX(layout->whole / PART_OF_WHOLE, roots.amounts[i] / PART_OF_ROOT);
        if (layout->direction > 0)
            put_branch(layout, roots.nodes[i], 0, least);
        else
            put_holder(layout, roots.nodes[i], 0);
    }
    put_rest(layout, &roots, roots.count, "holder");
    return roots.count;
}

/* The user's static field if the chain begins with one, else the first of the user's types in it, else its root. A
 * closure says less than any class below it. */
static uint32_t answering_holder(const struct profile_tree *tree, uint32_t node) {
    uint32_t holder = tree->nodes[node].root;
    if (heap_root_is_own_field(profile_tree_name(tree, holder), profile_own_code(tree->names)))
        return holder;
    for (uint32_t above = tree->nodes[node].parent; above != 0 && above != tree->nodes[node].root;
         above = tree->nodes[above].parent)
        if (profile_frame_is_own(tree->names, tree->nodes[above].frame) &&
            (holder == tree->nodes[node].root || !text_ends_with(profile_tree_name(tree, above), "<closure>")))
            holder = above;
    return holder;
}

static int put_main_holder(const struct layout *layout, const char *type, int64_t amount, struct error *err) {
    const struct profile_tree *tree = &layout->holders;
    struct share {
        uint32_t node;
        int64_t amount;
    } *shares = calloc(profile_frame_count(tree->names), sizeof *shares); /* by frame */
    if (shares == NULL)
        return error_out_of_memory(err);
    uint32_t frame = profile_find_frame(tree->names, type, "");
    for (uint32_t node = 1; node < tree->count; node++) {
        if (tree->nodes[node].frame != frame)
            continue;
        uint32_t holder = answering_holder(tree, node);
        shares[tree->nodes[holder].frame].node = holder;
        shares[tree->nodes[holder].frame].amount += amount_of(layout, tree->nodes[node].self);
    }
    struct tree_ranking best = {.limit = 1};
    for (size_t i = 0; i < profile_frame_count(tree->names); i++)
        tree_ranking_offer(&best, tree, shares[i].node, shares[i].amount);
    free(shares);
    if (best.count == 0)
        return 0;
    const char *name = profile_tree_name(tree, best.nodes[0]);
    struct frame_name steady = heap_root_steady(name);
    fprintf(layout->out, "  <- %s (%.0f%%)",
            strcmp(steady.text, HEAP_SHARED_BY_SEVERAL) == 0 ? steady.text
                                                             : brief_name(heap_root_brief(name).text).text,
            100 * (double)best.amounts[0] / (double)MAX(amount, best.offered_amount));
    return 0;
}

/* The frame `new T`; 0 if there is none, or no telling which. A nested type may lack its class. */
static uint32_t find_allocated(const struct layout *layout, const struct profile *allocations, const char *type) {
    uint32_t found = 0;
    size_t nested = 0;
    for (uint32_t frame = 1; frame < profile_frame_count(allocations); frame++) {
        const char *leaf = profile_frame_name(allocations, frame);
        if (!text_starts_with(leaf, "new ") || !text_ends_with(leaf, type))
            continue;
        const char *name = leaf + strlen("new ");
        if (strcmp(name, type) == 0)
            return frame;
        if (strlen(name) > strlen(type) && name[strlen(name) - strlen(type) - 1] == '.' &&
            profile_find_frame(layout->types.names, name, "") == 0 && nested++ == 0)
            found = frame;
    }
    return nested == 1 ? found : 0;
}

/* By bytes. Leaves the table empty if there is no profile, or no such type in it. */
static int find_sites(const struct layout *layout, const struct profile *allocations, const char *type,
                      struct method_table *sites, struct error *err) {
    uint32_t frame = allocations != NULL ? find_allocated(layout, allocations, type) : 0;
    return frame != 0 ? method_table_of_leaf_sites(allocations, frame, false, sites, err) : 0;
}

static void subtract_sites(struct method_table *sites, struct method_table *base) {
    method_table_sort(sites, METHODS_BY_NAME);
    method_table_sort(base, METHODS_BY_NAME);
    for (size_t i = 0, j = 0; i < sites->count && j < base->count;) {
        int order = method_row_compare_names(&sites->rows[i], &base->rows[j]);
        if (order == 0)
            sites->rows[i].self -= base->rows[j].self;
        i += order <= 0;
        j += order >= 0;
    }
    method_table_sort(sites, METHODS_BY_SELF);
}

/* Amounts, not shares: the profile knows nothing of the objects from before it was switched on. */
static int put_sites(const struct layout *layout, const char *type, int64_t type_bytes, struct error *err) {
    struct method_table sites = {0}, base = {0};
    int rc = find_sites(layout, layout->allocations.profile, type, &sites, err);
    if (rc == 0)
        rc = find_sites(layout, layout->base_allocations.profile, type, &base, err);
    if (sites.count > 0 && base.count > 0)
        subtract_sites(&sites, &base);
    int64_t period = profile_get_info(layout->allocations.profile)->period;
    int64_t least = MAX(type_bytes / PART_OF_ROOT, MAX(LEAST_SITE_SAMPLES * MIN(period, INT32_MAX), 1));
    for (size_t i = 0; rc == 0 && i < MIN(sites.count, SITE_ROWS) && MIN(sites.rows[i].self, type_bytes) >= least; i++)
        fprintf(layout->out, "%*s  about %s allocated by %s\n", columns_width(layout), "",
                amount_text((double)MIN(sites.rows[i].self, type_bytes), UNIT_BYTES).text,
                brief_name(sites.rows[i].name).text);
    method_table_free(&sites);
    method_table_free(&base);
    return rc;
}

static int put_types(const struct layout *layout, size_t *shown, struct error *err) {
    const struct profile_tree *tree = &layout->types;
    struct tree_ranking types = rank_children(layout, tree, 0, TYPE_ROWS, least_shown(layout));
    if (types.count > 0)
        put_header(layout, layout->by_count ? "COUNT" : "SIZE",
                   layout->compares ? "TYPE  <- THE HOLDER OF MOST OF THE GROWTH"
                                    : "TYPE  <- THE HOLDER OF MOST OF IT");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < types.count; i++) {
        const char *name = profile_tree_name(tree, types.nodes[i]);
        put_columns(layout, tree->nodes[types.nodes[i]].total, tree->nodes[types.nodes[i]].total);
        fputs(brief_name(name).text, layout->out);
        rc = put_main_holder(layout, name, types.amounts[i], err);
        fputc('\n', layout->out);
        if (rc == 0 && layout->allocations.profile != NULL && (layout->compares || i < TYPES_WITH_SITES))
            rc = put_sites(layout, name, tree_gain(tree->nodes[types.nodes[i]].total, false), err);
    }
    put_rest(layout, &types, types.count, "type");
    *shown += types.count;
    return rc;
}

/* Against a base, what matters is measured by the change, since a leak may be small beside the heap. */
static int64_t whole_of(const struct layout *layout) {
    const struct profile_tree *tree = &layout->holders;
    int64_t gains = 0, losses = 0;
    for (uint32_t root = tree->nodes[0].first_child; root != 0; root = tree->nodes[root].next_sibling) {
        int64_t gain = tree_gain(tree->nodes[root].total, layout->by_count);
        *(gain > 0 ? &gains : &losses) += llabs(gain);
    }
    return MAX(1, MAX(gains, losses));
}

static bool sum_held_gains(struct layout *layout) {
    const struct profile_tree *tree = &layout->holders;
    layout->held_gains = calloc(profile_frame_count(tree->names), sizeof *layout->held_gains);
    for (uint32_t node = 1; layout->held_gains != NULL && node < tree->count; node++) {
        uint32_t above = tree->nodes[node].parent;
        while (above != 0 && tree->nodes[above].frame != tree->nodes[node].frame)
            above = tree->nodes[above].parent;
        if (above == 0)
            layout->held_gains[tree->nodes[node].frame] += tree_gain(tree->nodes[node].total, layout->by_count);
    }
    return layout->held_gains != NULL;
}

static int put_tables(struct layout *layout, struct error *err) {
    if (!sum_held_gains(layout))
        return error_out_of_memory(err);
    layout->whole = whole_of(layout);
    size_t shown = put_holders(layout, HOLDER_ROWS);
    int rc = layout->types.count > 0 ? put_types(layout, &shown, err) : 0;
    if (layout->compares && shown == 0)
        fputs("\nNothing grew.\n", layout->out);
    layout->direction = -1;
    if (rc == 0 && layout->compares)
        put_holders(layout, SHRUNK_ROWS);
    return rc;
}

int table_write_holders(FILE *out, const struct profile_set *set, const struct profile *base,
                        const struct profile *profile, struct error *err) {
    struct layout layout = {.out = out, .by_count = set->by_count, .compares = base != NULL, .direction = 1};
    int rc = profile_tree_open(&layout.holders, base, profile, err);
    if (rc == 0 && set->snapshot.types != NULL)
        rc = profile_tree_open(&layout.types, set->snapshot.base_types, set->snapshot.types, err);
    if (rc == 0)
        rc = flat_profile_open(&layout.allocations, set->snapshot.allocations, FLAT_LINE_NAMES, err);
    if (rc == 0)
        rc = flat_profile_open(&layout.base_allocations, set->snapshot.base_allocations, FLAT_LINE_NAMES, err);
    if (rc == 0)
        rc = put_tables(&layout, err);
    free(layout.held_gains);
    profile_tree_close(&layout.holders);
    profile_tree_close(&layout.types);
    flat_profile_close(&layout.allocations);
    flat_profile_close(&layout.base_allocations);
    return rc;
}
