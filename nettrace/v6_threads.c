#include "nettrace/v6_threads.h"

#include "base/units.h"
#include "nettrace/v6_values.h"

#include <stdlib.h>

enum { ITEM_NAME = 1, ITEM_PID = 2, ITEM_ID = 3, ITEM_KEY_AND_VALUE = 4 };
enum { NAME_SIZE = 256, MALLOC_OVERHEAD = 24 };

static struct listed_thread *thread_of(uint64_t value) {
    return (struct listed_thread *)(uintptr_t)value; /* NOLINT(performance-no-int-to-ptr): a map holds numbers. */
}

static size_t cost_of(const struct listed_thread *thread) {
    return sizeof *thread + strlen(thread->name) + 1 + MALLOC_OVERHEAD;
}

/* An item that we do not know has no size, so it hides the rest of its row. */
static void read_items(struct cursor *row, struct listed_thread *thread, char name[NAME_SIZE]) {
    while (cursor_left(row) > 0) {
        switch (cursor_u8(row)) {
        case ITEM_NAME:
            string_copy(cursor_string(row), name, NAME_SIZE);
            break;
        case ITEM_PID:
            thread->pid = (uint32_t)cursor_varint(row);
            break;
        case ITEM_ID:
            thread->id = cursor_varint(row);
            break;
        case ITEM_KEY_AND_VALUE:
            (void)cursor_string(row);
            (void)cursor_string(row);
            break;
        default:
            return;
        }
    }
}

static int add_row(struct thread_table *table, struct cursor row, struct error *err) {
    uint64_t index = cursor_varint(&row);
    struct listed_thread facts = {.id = index};
    char name[NAME_SIZE] = "";
    read_items(&row, &facts, name);
    if (row.failed || index == MAP_NO_KEY)
        return error_set(err, -EPROTO, "the description of a thread is cut short");
    thread_table_remove(table, index);
    if (thread_table_bytes(table) > table->limit)
        return error_set(err, -EMSGSIZE, "its descriptions of threads pass the limit of %s",
                         units_bytes((int64_t)table->limit).text);
    struct listed_thread *thread = malloc(sizeof *thread + strlen(name) + 1);
    if (thread == NULL || !map_put(&table->by_index, index, (uintptr_t)thread)) {
        free(thread);
        return error_out_of_memory(err);
    }
    *thread = facts;
    memcpy(thread->name, name, strlen(name) + 1);
    table->row_bytes += cost_of(thread); /* NOLINT(clang-analyzer-unix.Malloc): the map owns it. */
    return 0;
}

int thread_table_add_block(struct thread_table *table, struct cursor block, struct error *err) {
    int result = 0;
    while (result == 0 && cursor_left(&block) > 0)
        result = add_row(table, cursor_sized_part(&block), err);
    return result;
}

const struct listed_thread *thread_table_find(const struct thread_table *table, uint64_t index) {
    const uint64_t *known = map_find(&table->by_index, index);
    return known != NULL ? thread_of(*known) : NULL;
}

void thread_table_remove(struct thread_table *table, uint64_t index) {
    const uint64_t *known = map_find(&table->by_index, index);
    if (known == NULL)
        return;
    table->row_bytes -= cost_of(thread_of(*known));
    free(thread_of(*known));
    map_remove(&table->by_index, index);
}

size_t thread_table_bytes(const struct thread_table *table) {
    return table->row_bytes + map_bytes(&table->by_index);
}

void thread_table_clear(struct thread_table *table) {
    for (const struct map_entry *entry = NULL; (entry = map_next(&table->by_index, entry)) != NULL;)
        free(thread_of(entry->value));
    map_free(&table->by_index);
    table->row_bytes = 0;
}
