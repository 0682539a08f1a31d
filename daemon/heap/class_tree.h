/* Which class derives from which, by name alone, to tell what a field of a type can hold. Names are as a heap dump
 * spells them, so classes may share one. Every doubt is settled in favour of "it can". */
#ifndef DOTPROF_HEAP_CLASS_TREE_H
#define DOTPROF_HEAP_CLASS_TREE_H

#include "base/map.h"

/* All zeros is an empty tree. */
struct class_tree {
    struct map classes; /* the hash of a name, to its place in `nodes` plus 1 */
    struct class_node *nodes;
    size_t capacity;
};

/* `base` is "" for none. False if out of memory. */
bool class_tree_add(struct class_tree *tree, const char *name, const char *base, bool is_interface);

/* `declared` is spelled in full, as in Shop.Cache`1+Entry[System.String][]; or is "" if it is not known. */
bool class_tree_can_hold(const struct class_tree *tree, const char *declared, const char *object_type);

/* Leaves an empty tree. */
void class_tree_free(struct class_tree *tree);

#endif
