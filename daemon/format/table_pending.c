/* The table of a snapshot's pending async calls: each chain, the user's own first. Against a base, those that there are
 * more of. */
#include "daemon/format/table_parts.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/runtime_async.h"
#include "daemon/profile/sites.h"
#include "daemon/profile/tree.h"

#include <string.h>

enum { OWN_ROWS = 20, OTHER_ROWS = 5, MAX_CHAIN = 128, KEPT_AT_END = 3 };

struct layout {
    FILE *out;
    struct profile_tree tree;
    bool compares;
    const char *other_names;
};

static bool is_own(const struct layout *layout, uint32_t node) {
    return profile_frame_is_own(layout->tree.names, layout->tree.nodes[node].frame);
}

static bool has_own_call(const struct layout *layout, uint32_t node) {
    while (node != 0 && !is_own(layout, node))
        node = layout->tree.nodes[node].parent;
    return node != 0;
}

static void put_counts(const struct layout *layout, const struct tree_sums sums[TREE_SIDES]) {
    if (layout->compares) {
        table_put_change(layout->out, tree_gain(sums, false), UNIT_COUNT);
        fprintf(layout->out, "%12s", units_count(sums[TREE_BASE].value).text);
    }
    fprintf(layout->out, "%12s  ", units_count(sums[TREE_NOW].value).text);
}

/* The framework's calls are listed only at the ends, and where the user's code has made them. */
static void put_chain(const struct layout *layout, uint32_t innermost) {
    uint32_t chain[MAX_CHAIN + 1] = {0};
    size_t length = 0, skipped = 0;
    for (uint32_t node = innermost; node != 0 && length < MAX_CHAIN; node = layout->tree.nodes[node].parent)
        chain[length++] = node;
    put_counts(layout, layout->tree.nodes[innermost].self);
    fprintf(layout->out, "%s\n", brief_name(profile_tree_name(&layout->tree, chain[length - 1])).text);
    int indent = layout->compares ? 40 : 16;
    for (size_t i = length - 1; i-- > 0;) {
        if (i >= KEPT_AT_END && !is_own(layout, chain[i]) && !is_own(layout, chain[i + 1])) {
            skipped++;
            continue;
        }
        if (skipped > 0)
            fprintf(layout->out, "%*s(through %zu more)\n", indent, "", skipped);
        skipped = 0;
        fprintf(layout->out, "%*sawaits %s\n", indent, "", brief_name(profile_tree_name(&layout->tree, chain[i])).text);
    }
}

/* Returns how many chains it has listed. */
static size_t put_chains(const struct layout *layout, bool own) {
    const struct profile_tree *tree = &layout->tree;
    struct tree_ranking chains = {.limit = own ? OWN_ROWS : OTHER_ROWS};
    for (uint32_t node = 1; node < tree->count; node++)
        if (tree->nodes[node].self[TREE_NOW].value > 0 && has_own_call(layout, node) == own)
            tree_ranking_offer(&chains, tree, node, tree_gain(tree->nodes[node].self, false));
    if (chains.count == 0)
        return 0;
    const char *names = own ? "CHAIN WITH YOUR CODE, OUTERMOST CALL FIRST" : layout->other_names;
    if (layout->compares)
        fprintf(layout->out, "\n%12s%12s%12s  %s\n", "GREW", "BASE", "NOW", names);
    else
        fprintf(layout->out, "\n%12s  %s\n", "PENDING", names);
    int64_t rest = chains.offered_amount;
    for (size_t i = 0; i < chains.count; i++) {
        put_chain(layout, chains.nodes[i]);
        rest -= chains.amounts[i];
    }
    if (rest > 0)
        fprintf(layout->out, "%12s  in %zu more\n", units_count(rest).text, chains.offered - chains.count);
    return chains.count;
}

static bool has_nameless_calls(const struct profile_tree *tree) {
    for (uint32_t node = 1; node < tree->count; node++)
        if (strcmp(profile_tree_name(tree, node), PROFILE_FRAME_RUNTIME_ASYNC) == 0)
            return true;
    return false;
}

int table_write_pending(FILE *out, const struct profile *base, const struct profile *profile, struct error *err) {
    struct layout layout = {.out = out, .compares = base != NULL};
    int rc = profile_tree_open(&layout.tree, base, profile, err);
    layout.other_names =
        rc == 0 && has_nameless_calls(&layout.tree) ? "CHAIN THAT NAMES NONE OF YOUR CODE" : "CHAIN WITHOUT YOUR CODE";
    size_t shown = rc == 0 ? put_chains(&layout, true) : 0;
    if (rc == 0 && put_chains(&layout, false) + shown == 0)
        fputs(layout.compares ? "\nNothing grew.\n" : "\nNo async call is pending.\n", out);
    profile_tree_close(&layout.tree);
    return rc;
}
