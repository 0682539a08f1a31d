/* A flat profile as a tree from its roots, side by side with the profile that it is compared to. */
#ifndef DOTPROF_PROFILE_TREE_H
#define DOTPROF_PROFILE_TREE_H

#include "daemon/profile/profile.h"

struct tree_sums {
    int64_t count;
    int64_t value;
};

enum tree_side { TREE_NOW, TREE_BASE, TREE_SIDES };

/* Node 0 is the top: it has no frame, and its totals are the profiles'. So a link of 0 means none. */
struct tree_node {
    uint32_t frame;
    uint32_t root; /* the node's ancestor just below the top, or itself */
    uint32_t parent;
    uint32_t first_child;
    uint32_t next_sibling;
    struct tree_sums self[TREE_SIDES];
    struct tree_sums total[TREE_SIDES];
};

struct profile_tree {
    struct profile *names; /* has the frames of both sides, the own code, and no stack */
    struct tree_node *nodes;
    size_t count;
    size_t capacity;
};

/* `base` may be NULL. Returns 0 or -ENOMEM; close it in either case. */
int profile_tree_open(struct profile_tree *tree, const struct profile *base, const struct profile *profile,
                      struct error *err);
void profile_tree_close(struct profile_tree *tree);

static inline const char *profile_tree_name(const struct profile_tree *tree, uint32_t node) {
    return profile_frame_name(tree->names, tree->nodes[node].frame);
}

/* Now less the base, of the counts or of the values. */
static inline int64_t tree_gain(const struct tree_sums sums[TREE_SIDES], bool by_count) {
    return by_count ? sums[TREE_NOW].count - sums[TREE_BASE].count : sums[TREE_NOW].value - sums[TREE_BASE].value;
}

/* The few largest of many nodes. Equals go by name. */
enum { TREE_RANKING_MAX = 20 };
struct tree_ranking {
    size_t limit; /* set it, and leave the rest zero */
    size_t count;
    uint32_t nodes[TREE_RANKING_MAX + 1];
    int64_t amounts[TREE_RANKING_MAX + 1];
    size_t offered;
    int64_t offered_amount;
};

/* An amount that is not positive is ignored. */
void tree_ranking_offer(struct tree_ranking *ranking, const struct profile_tree *tree, uint32_t node, int64_t amount);

#endif
