/* The threads that a stream has introduced, by the index that its events use. */
#ifndef DOTPROF_NETTRACE_V6_THREADS_H
#define DOTPROF_NETTRACE_V6_THREADS_H

#include "base/cursor.h"
#include "base/map.h"

struct listed_thread {
    uint64_t id;  /* the system's; its index, if the stream gives none */
    uint32_t pid; /* 0 if the stream gives none */
    char name[];  /* clean text */
};

/* All zeros but the limit is an empty table. */
struct thread_table {
    size_t limit; /* bytes */
    size_t row_bytes;
    struct map by_index;
};

/* Returns 0, -EPROTO, -EMSGSIZE or -ENOMEM. */
int thread_table_add_block(struct thread_table *table, struct cursor block, struct error *err);

/* NULL if there is none. It lasts until the table changes. */
const struct listed_thread *thread_table_find(const struct thread_table *table, uint64_t index);

void thread_table_remove(struct thread_table *table, uint64_t index);
size_t thread_table_bytes(const struct thread_table *table);
void thread_table_clear(struct thread_table *table);

#endif
