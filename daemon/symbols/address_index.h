/* An ordered set of items, each of which begins with a distinct uint64_t key. A sorted list of sorted chunks: about
 * 12 bytes an item, logarithmic look-ups, and changes that move one chunk's pointers. It does not own the items. */
#ifndef DOTPROF_SYMBOLS_ADDRESS_INDEX_H
#define DOTPROF_SYMBOLS_ADDRESS_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is an empty index. */
struct address_index {
    struct index_chunk **chunks; /* none is empty */
    size_t count;
    size_t capacity;
};

/* The item with the greatest key that is not above `key`, or NULL. */
void *address_index_floor(const struct address_index *index, uint64_t key);

/* The item with the greatest key below that of `item`, or NULL. */
void *address_index_before(const struct address_index *index, const void *item);

/* No item may have the same key. False if out of memory. */
bool address_index_insert(struct address_index *index, void *item);

/* `item` must be in the index. */
void address_index_remove(struct address_index *index, const void *item);

size_t address_index_bytes(const struct address_index *index);

/* Passes every item to `release` and leaves an empty index. */
void address_index_free(struct address_index *index, void (*release)(void *item));

#endif
