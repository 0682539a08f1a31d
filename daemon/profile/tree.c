#include "daemon/profile/tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/map.h"

/* 0 if out of memory. */
static uint32_t child_of(struct profile_tree *tree, struct map *children, uint32_t parent, uint32_t frame) {
    uint64_t *known = map_insert(children, (uint64_t)parent << 32 | frame);
    if (known == NULL || !ARRAY_RESERVE(tree->nodes, tree->capacity, tree->count + 1))
        return 0;
    if (*known == 0) {
        uint32_t child = (uint32_t)(*known = tree->count++);
        tree->nodes[child] = (struct tree_node){frame, parent == 0 ? child : tree->nodes[parent].root, parent,
                                                .next_sibling = tree->nodes[parent].first_child};
        tree->nodes[parent].first_child = child;
    }
    return (uint32_t)*known;
}

static void add_sums(struct tree_sums *sums, const struct profile_stack *stack) {
    sums->count += stack->count;
    sums->value += stack->value;
}

static bool add_stack(struct profile_tree *tree, struct map *children, const struct profile_stack *stack,
                      const uint32_t *frames, enum tree_side side) {
    uint32_t node = 0;
    add_sums(&tree->nodes[node].total[side], stack);
    for (size_t level = stack->depth; level-- > 0;) {
        node = child_of(tree, children, node, frames[stack->frames[level]]);
        if (node == 0)
            return false;
        add_sums(&tree->nodes[node].total[side], stack);
    }
    add_sums(&tree->nodes[node].self[side], stack);
    return true;
}

static bool add_side(struct profile_tree *tree, struct map *children, const struct profile *profile,
                     enum tree_side side) {
    uint32_t *frames = calloc(profile_frame_count(profile), sizeof *frames);
    bool has_memory = frames != NULL;
    for (uint32_t frame = 1; has_memory && frame < profile_frame_count(profile); frame++) {
        frames[frame] = profile_copy_frame(tree->names, profile, frame);
        has_memory = frames[frame] != 0;
    }
    for (size_t i = 0; has_memory && i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        has_memory = add_stack(tree, children, &stack, frames, side);
    }
    free(frames);
    return has_memory;
}

int profile_tree_open(struct profile_tree *tree, const struct profile *base, const struct profile *profile,
                      struct error *err) {
    *tree = (struct profile_tree){profile_new(profile_get_type(profile), PROFILE_NO_LIMIT),
                                  calloc(1, sizeof *tree->nodes), .count = 1, .capacity = 1};
    if (tree->names == NULL || tree->nodes == NULL)
        return error_out_of_memory(err);
    profile_set_own_code(tree->names, profile_own_code(profile));
    struct map children = {0};
    bool has_memory =
        add_side(tree, &children, profile, TREE_NOW) && (base == NULL || add_side(tree, &children, base, TREE_BASE));
    map_free(&children);
    return has_memory ? 0 : error_out_of_memory(err);
}

void profile_tree_close(struct profile_tree *tree) {
    profile_free(tree->names);
    free(tree->nodes);
    *tree = (struct profile_tree){0};
}

void tree_ranking_offer(struct tree_ranking *ranking, const struct profile_tree *tree, uint32_t node, int64_t amount) {
    if (amount <= 0)
        return;
    ranking->offered++;
    ranking->offered_amount += amount;
    size_t place = ranking->count;
    for (; place > 0 && ranking->amounts[place - 1] <= amount; place--) {
        if (ranking->amounts[place - 1] == amount &&
            strcmp(profile_tree_name(tree, ranking->nodes[place - 1]), profile_tree_name(tree, node)) <= 0)
            break;
        ranking->nodes[place] = ranking->nodes[place - 1];
        ranking->amounts[place] = ranking->amounts[place - 1];
    }
    ranking->nodes[place] = node;
    ranking->amounts[place] = amount;
    ranking->count = MIN(ranking->count + 1, ranking->limit);
}
