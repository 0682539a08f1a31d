/* --where: conditions that choose processes by their pid, version or any label. A plain value. */
#ifndef DOTPROF_BASE_WHERE_H
#define DOTPROF_BASE_WHERE_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum { WHERE_MAX_CONDITIONS = 32, WHERE_KEY_SIZE = 64, WHERE_VALUE_SIZE = 192 };

struct where_condition {
    char key[WHERE_KEY_SIZE];
    char value[WHERE_VALUE_SIZE]; /* may be a glob */
    bool is_negated;
};

/* A process must have one of the values given for each key, and none of those that are negated. All zeros chooses
 * every process. */
struct where {
    size_t count;
    struct where_condition conditions[WHERE_MAX_CONDITIONS];
    bool is_rest; /* it chooses the processes that the conditions do not */
};

/* Adds "pod=a", "pod!=a", or a comma list such as "pid=7,8,version=2*". Returns 0 or -EINVAL. */
int where_add(struct where *where, const char *text, struct error *err);

/* The same for a base, which also takes the word "rest" by itself. where_of_base gives that its meaning. */
int where_add_to_base(struct where *base, const char *text, struct error *err);

/* The processes to compare `where` with: those of `base`, or the same ones if it is empty. */
struct where where_of_base(const struct where *where, const struct where *base);

/* NULL counts as empty. */
static inline bool where_is_empty(const struct where *where) {
    return where == NULL || (where->count == 0 && !where->is_rest);
}

/* Whether the process has that key with a value that fits, whether or not the condition is negated. */
typedef bool where_test(const struct where_condition *condition, const void *process);

bool where_matches(const struct where *where, where_test *has, const void *process);

/* For a where_test. Letter case is ignored, and nothing fits "". */
bool where_value_fits(const struct where_condition *condition, const char *value);

struct where_text {
    char text[256];
};

/* For a heading or a message: "pod=a, version!=2". */
struct where_text where_text(const struct where *where);

#endif
