#include "daemon/unwind/rule_table.h"

#include "base/buffer.h"

#include <stdlib.h>

enum { MAX_ROWS = 1 << 16, MALLOC_OVERHEAD = 8 };

const struct unwind_rule *rule_table_find(const struct rule_table *table, uint64_t address, uint32_t owner) {
    const struct rule_row *row = address_index_floor(&table->rows, address);
    return row != NULL && address - row->start < row->size && row->owner == owner ? &row->rule : NULL;
}

void rule_table_want(struct rule_table *table, struct rule_want want) {
    size_t count = table->wanted.count;
    if (count < RULES_WANTED_MAX && ARRAY_RESERVE(table->wants, table->want_capacity, count + 1) &&
        map_insert(&table->wanted, want.address) != NULL && table->wanted.count > count)
        table->wants[count] = want;
}

static int compare_wants(const void *left, const void *right) {
    uint64_t a = ((const struct rule_want *)left)->address;
    uint64_t b = ((const struct rule_want *)right)->address;
    return (a > b) - (a < b);
}

struct rule_want *rule_table_take_wants(struct rule_table *table, size_t *count) {
    struct rule_want *wants = table->wants;
    *count = table->wanted.count;
    if (*count > 0)
        qsort(wants, *count, sizeof *wants, compare_wants);
    table->wants = NULL;
    table->want_capacity = 0;
    map_free(&table->wanted);
    return wants;
}

static void forget_rows(struct rule_table *table) {
    address_index_free(&table->rows, free);
    table->row_count = 0;
}

void rule_table_add(struct rule_table *table, const struct rule_row *row) {
    if (table->row_count >= MAX_ROWS)
        forget_rows(table);
    for (struct rule_row *old; (old = address_index_floor(&table->rows, row->start + row->size - 1)) != NULL &&
                               old->start + old->size > row->start;) {
        address_index_remove(&table->rows, old);
        table->row_count--;
        free(old);
    }
    struct rule_row *copy = malloc(sizeof *copy);
    if (copy == NULL)
        return;
    *copy = *row;
    if (address_index_insert(&table->rows, copy))
        table->row_count++;
    else
        free(copy);
}

size_t rule_table_bytes(const struct rule_table *table) {
    return address_index_bytes(&table->rows) + table->row_count * (sizeof(struct rule_row) + MALLOC_OVERHEAD) +
           table->want_capacity * sizeof *table->wants + map_bytes(&table->wanted);
}

void rule_table_free(struct rule_table *table) {
    forget_rows(table);
    free(table->wants);
    map_free(&table->wanted);
    *table = (struct rule_table){0};
}
