/* The rules that are known for one process, and the addresses whose rules are wanted. It does no I/O: rule_reader.h
 * fills it. */
#ifndef DOTPROF_UNWIND_RULE_TABLE_H
#define DOTPROF_UNWIND_RULE_TABLE_H

#include "base/map.h"
#include "daemon/symbols/address_index.h"
#include "daemon/symbols/symbol.h"
#include "daemon/unwind/rule.h"

enum { RULES_WANTED_MAX = 2048 };

struct rule_want {
    uint64_t address;
    uint32_t owner;
    struct method_body body; /* all zeros unless an event has told of it */
};

/* All zeros is empty. */
struct rule_table {
    struct address_index rows; /* no two overlap */
    size_t row_count;
    struct rule_want *wants;
    size_t want_capacity;
    struct map wanted; /* the set of their addresses */
};

/* NULL if it is not known. */
const struct unwind_rule *rule_table_find(const struct rule_table *table, uint64_t address, uint32_t owner);

/* Without room it is dropped, and so is asked for again. */
void rule_table_want(struct rule_table *table, struct rule_want want);

/* Hands over the wants, sorted by address. The caller frees them. */
struct rule_want *rule_table_take_wants(struct rule_table *table, size_t *count);

/* Copies the row, over those that it overlaps. A full table is emptied first: what is still in use is read again. */
void rule_table_add(struct rule_table *table, const struct rule_row *row);

size_t rule_table_bytes(const struct rule_table *table);

/* Leaves it empty. */
void rule_table_free(struct rule_table *table);

#endif
