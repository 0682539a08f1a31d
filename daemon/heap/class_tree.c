#include "daemon/heap/class_tree.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MAX_BASES = 3, MAX_STEPS = 256 };

struct class_node {
    uint64_t bases[MAX_BASES]; /* of the classes with this name */
    uint8_t base_count;
    bool has_more_bases;
    bool is_interface; /* one of them is */
};

struct text {
    const char *at;
    size_t length;
};

static uint64_t key_of(struct text name) {
    return XXH3_64bits(name.at, name.length) >> 1; /* never MAP_NO_KEY */
}

static struct text text_of(const char *name) {
    return (struct text){name, strlen(name)};
}

static void add_base(struct class_node *node, uint64_t base) {
    for (size_t i = 0; i < node->base_count; i++)
        if (node->bases[i] == base)
            return;
    if (node->base_count < MAX_BASES)
        node->bases[node->base_count++] = base;
    else
        node->has_more_bases = true;
}

bool class_tree_add(struct class_tree *tree, const char *name, const char *base, bool is_interface) {
    if (!ARRAY_RESERVE(tree->nodes, tree->capacity, tree->classes.count + 1))
        return false;
    uint64_t *place = map_insert(&tree->classes, key_of(text_of(name)));
    if (place == NULL)
        return false;
    if (*place == 0) {
        *place = tree->classes.count;
        tree->nodes[*place - 1] = (struct class_node){0};
    }
    struct class_node *node = &tree->nodes[*place - 1];
    node->is_interface |= is_interface;
    if (base[0] != '\0')
        add_base(node, key_of(text_of(base)));
    return true;
}

static const struct class_node *find(const struct class_tree *tree, uint64_t key) {
    const uint64_t *place = map_find(&tree->classes, key);
    return place != NULL ? &tree->nodes[*place - 1] : NULL;
}

static bool may_derive(const struct class_tree *tree, uint64_t class, uint64_t ancestor, int *steps_left) {
    const struct class_node *node = find(tree, class);
    if (class == ancestor || node == NULL || node->has_more_bases || --*steps_left < 0)
        return true;
    for (size_t i = 0; i < node->base_count; i++)
        if (node->bases[i] != class && may_derive(tree, node->bases[i], ancestor, steps_left))
            return true;
    return false;
}

static bool is_a(const struct class_tree *tree, struct text class, struct text ancestor) {
    return may_derive(tree, key_of(class), key_of(ancestor), &(int){MAX_STEPS});
}

/* Takes "[]" or "[,]" off the end, if it is there. */
static bool take_array_mark(struct text *type) {
    size_t length = type->length;
    if (length == 0 || type->at[--length] != ']')
        return false;
    while (length > 0 && type->at[length - 1] == ',')
        length--;
    bool is_array = length > 0 && type->at[length - 1] == '[';
    if (is_array)
        type->length = length - 1;
    return is_array;
}

/* Leaves the type arguments in `type`, and returns the name without any outer class. */
static struct text take_own_name(struct text *type) {
    const char *bracket = memchr(type->at, '[', type->length);
    const char *end = bracket != NULL ? bracket : type->at + type->length;
    const char *plus = memrchr(type->at, '+', (size_t)(end - type->at));
    const char *start = plus != NULL ? plus + 1 : type->at;
    *type = (struct text){end, type->length - (size_t)(end - type->at)};
    return (struct text){start, (size_t)(end - start)};
}

static bool are_equal(struct text a, struct text b) {
    return a.length == b.length && memcmp(a.at, b.at, a.length) == 0;
}

static bool can_hold(const struct class_tree *tree, struct text declared, struct text object) {
    bool holds_array = take_array_mark(&declared), is_array = take_array_mark(&object);
    while (holds_array && is_array) {
        holds_array = take_array_mark(&declared);
        is_array = take_array_mark(&object);
    }
    if (holds_array)
        return false;
    struct text wanted = take_own_name(&declared);
    struct text name = is_array ? text_of("System.Array") : take_own_name(&object);
    const struct class_node *node = find(tree, key_of(wanted));
    if (node == NULL || node->is_interface || are_equal(wanted, text_of("System.Object")))
        return true;
    if (!are_equal(wanted, name))
        return is_a(tree, name, wanted);
    /* Of classes, only a delegate can stand for one with other type arguments. */
    return is_array || are_equal(declared, object) || is_a(tree, name, text_of("System.MulticastDelegate"));
}

bool class_tree_can_hold(const struct class_tree *tree, const char *declared, const char *object_type) {
    bool is_spelled_otherwise =
        object_type[0] == '[' || strpbrk(object_type, "\\~?") != NULL; /* or is cut, or unknown */
    return declared[0] == '\0' || is_spelled_otherwise || can_hold(tree, text_of(declared), text_of(object_type));
}

void class_tree_free(struct class_tree *tree) {
    map_free(&tree->classes);
    free(tree->nodes);
    *tree = (struct class_tree){0};
}
