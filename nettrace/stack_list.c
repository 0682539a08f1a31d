#include "nettrace/stack_list.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/units.h"

#include <stdlib.h>

enum { CHUNK_FRAMES = 4 * NETTRACE_STACK_DEPTH_MAX };

struct frame_chunk {
    struct frame_chunk *next;
    uint64_t frames[CHUNK_FRAMES];
};

static struct frame_chunk **spare_chunks(struct stack_list *list) {
    return list->chunk != NULL ? &list->chunk->next : &list->first_chunk;
}

/* NULL without memory. */
static uint64_t *take_room(struct stack_list *list, size_t depth) {
    if (list->chunk == NULL || list->chunk_used + depth > CHUNK_FRAMES) {
        struct frame_chunk **next = spare_chunks(list);
        if (*next == NULL) {
            if ((*next = malloc(sizeof **next)) == NULL)
                return NULL;
            (*next)->next = NULL;
            list->chunk_count++;
        }
        list->chunk = *next;
        list->chunk_used = 0;
    }
    list->chunk_used += depth;
    return list->chunk->frames + list->chunk_used - depth;
}

static int add_stack(struct stack_list *list, const uint8_t *addresses, size_t size, uint32_t pointer_size,
                     struct error *err) {
    size_t depth = MIN(pointer_size == 4 ? size / 4 : size / 8, NETTRACE_STACK_DEPTH_MAX);
    uint64_t *frames = depth > 0 ? take_room(list, depth) : NULL; /* a session without stacks needs no chunk */
    if ((depth > 0 && frames == NULL) || !ARRAY_RESERVE(list->stacks, list->capacity, list->count + 1))
        return error_out_of_memory(err);
    if (stack_list_bytes(list) > list->limit)
        return error_set(err, -EMSGSIZE, "its stacks pass the limit of %s between two sequence points",
                         units_bytes((int64_t)list->limit).text);
    if (pointer_size == sizeof(uint64_t) && depth > 0) {
        memcpy(frames, addresses, depth * sizeof *frames);
    } else {
        struct cursor narrow = cursor_over(addresses, size);
        for (size_t i = 0; i < depth; i++)
            frames[i] = cursor_u32(&narrow);
    }
    list->stacks[list->count++] = (struct listed_stack){frames, (uint32_t)depth};
    return 0;
}

int stack_list_add_block(struct stack_list *list, struct cursor block, uint32_t pointer_size, struct error *err) {
    uint32_t first_id = cursor_u32(&block);
    uint32_t count = cursor_u32(&block);
    if (count > 0 && list->count == 0)
        list->first_id = first_id;
    if (count > 0 && first_id != (uint32_t)(list->first_id + list->count))
        return error_set(err, -EPROTO, "its stacks are not numbered in sequence");

    for (uint32_t i = 0; i < count; i++) {
        uint32_t size = cursor_u32(&block);
        const uint8_t *addresses = cursor_take(&block, size);
        if (block.failed)
            break;
        int result = add_stack(list, addresses, size, pointer_size, err);
        if (result < 0)
            return result;
    }
    return block.failed ? error_set(err, -EPROTO, "a stack runs past the end of its block") : 0;
}

static void free_spare_chunks(struct stack_list *list) {
    struct frame_chunk **spare = spare_chunks(list);
    while (*spare != NULL) {
        struct frame_chunk *chunk = *spare;
        *spare = chunk->next;
        free(chunk);
        list->chunk_count--;
    }
}

void stack_list_clear(struct stack_list *list) {
    free_spare_chunks(list);
    if (list->count < list->capacity / 4) {
        free(list->stacks);
        list->stacks = NULL;
        list->capacity = 0;
    }
    list->keys_used += list->count;
    list->count = 0;
    list->chunk = NULL;
}

size_t stack_list_bytes(const struct stack_list *list) {
    return list->chunk_count * sizeof(struct frame_chunk) + list->capacity * sizeof *list->stacks;
}

void stack_list_free(struct stack_list *list) {
    list->chunk = NULL;
    free_spare_chunks(list);
    free(list->stacks);
}
