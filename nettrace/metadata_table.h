/* Owns a stream's descriptions of events, and finds them by the id that its records use. */
#ifndef DOTPROF_NETTRACE_METADATA_TABLE_H
#define DOTPROF_NETTRACE_METADATA_TABLE_H

#include "base/cursor.h"
#include "nettrace/metadata.h"

/* All zeros but the limit is an empty table. */
struct metadata_table {
    size_t limit; /* bytes */
    size_t bytes;
    const struct nettrace_metadata **by_id;
    size_t id_capacity;
    uint32_t count;
    struct metadata_allocation *allocations;
    struct text_decoder decoder; /* open only while a description is read: it takes 32 KiB */
    int failure;                 /* of an allocation: -ENOMEM or -EMSGSIZE */
};

/* Reads the payload of one metadata record. Returns 0, -EPROTO, -EMSGSIZE or -ENOMEM. */
int metadata_table_add(struct metadata_table *table, struct cursor payload, struct error *err);

/* The next three are for a reader of another format. Allocations are zeroed and last as long as the table. One that
 * fails gives NULL, which the check then reports as -EMSGSIZE or -ENOMEM. */
void *metadata_table_allocate(struct metadata_table *table, size_t size);
int metadata_table_check(const struct metadata_table *table, struct error *err);
enum nettrace_provider metadata_provider_named(const char *name);

/* NULL if the stream has not described the id. */
static inline const struct nettrace_metadata *metadata_table_find(const struct metadata_table *table, uint32_t id) {
    return id < table->id_capacity ? table->by_id[id] : NULL;
}

void metadata_table_free(struct metadata_table *table);

#endif
