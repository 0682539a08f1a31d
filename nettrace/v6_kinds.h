/* Reads format 6's descriptions of events. A stream may forget and repeat them, so equal ones are kept once. */
#ifndef DOTPROF_NETTRACE_V6_KINDS_H
#define DOTPROF_NETTRACE_V6_KINDS_H

#include "base/map.h"
#include "nettrace/metadata_table.h"

/* Start with `owner` set and the rest zero. */
struct kind_table {
    struct metadata_table *owner; /* of the descriptions, whose limit holds for the ids too */
    struct map by_id;
    struct map by_content;
};

/* Returns 0, -EPROTO, -EMSGSIZE or -ENOMEM. */
int kind_table_add_block(struct kind_table *table, struct cursor block, struct error *err);

/* NULL if the stream has not described the id. */
const struct nettrace_metadata *kind_table_find(const struct kind_table *table, uint32_t id);

/* A lasting description like `wanted`, which is a copy of one with another version, level, opcode or keywords. NULL on
 * failure, with `err` set. */
const struct nettrace_metadata *kind_table_vary(struct kind_table *table, const struct nettrace_metadata *wanted,
                                                struct error *err);

void kind_table_forget_ids(struct kind_table *table);
size_t kind_table_bytes(const struct kind_table *table);
void kind_table_free(struct kind_table *table);

#endif
