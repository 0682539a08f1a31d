#include "nettrace/stack_list.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/units.h"

#include <stdlib.h>

static int reserve_stack(struct stack_list *list, size_t depth, struct error *err) {
    size_t frame_count = list->frame_count + depth;
    size_t bytes = frame_count * sizeof *list->frames + (list->count + 1) * sizeof *list->ends;
    if (bytes > list->limit || frame_count > UINT32_MAX)
        return error_set(err, -EMSGSIZE, "its stacks pass the limit of %s between two sequence points",
                         units_bytes((int64_t)list->limit).text);
    if (!ARRAY_RESERVE(list->frames, list->frame_capacity, frame_count) ||
        !ARRAY_RESERVE(list->ends, list->capacity, list->count + 1))
        return error_out_of_memory(err);
    return 0;
}

static void append_stack(struct stack_list *list, const uint8_t *addresses, size_t depth, uint32_t pointer_size) {
    if (pointer_size == sizeof(uint64_t) && depth > 0) {
        memcpy(list->frames + list->frame_count, addresses, depth * sizeof(uint64_t));
    } else {
        struct cursor narrow = cursor_over(addresses, depth * sizeof(uint32_t));
        for (size_t i = 0; i < depth; i++)
            list->frames[list->frame_count + i] = cursor_u32(&narrow);
    }
    list->frame_count += depth;
    list->ends[list->count++] = (uint32_t)list->frame_count;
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
        size_t depth = MIN(pointer_size == 4 ? size / 4 : size / 8, NETTRACE_STACK_DEPTH_MAX);
        int result = reserve_stack(list, depth, err);
        if (result < 0)
            return result;
        append_stack(list, addresses, depth, pointer_size);
    }
    return block.failed ? error_set(err, -EPROTO, "a stack runs past the end of its block") : 0;
}

void stack_list_clear(struct stack_list *list) {
    list->keys_used += list->count;
    /* A steady stream keeps its room; one that has calmed down gives it back. */
    if (list->frame_count < list->frame_capacity / 4 || list->count < list->capacity / 4)
        stack_list_free(list);
    list->frame_count = 0;
    list->count = 0;
}

size_t stack_list_bytes(const struct stack_list *list) {
    return list->frame_capacity * sizeof *list->frames + list->capacity * sizeof *list->ends;
}

void stack_list_free(struct stack_list *list) {
    free(list->frames);
    free(list->ends);
    *list = (struct stack_list){.limit = list->limit, .keys_used = list->keys_used};
}
