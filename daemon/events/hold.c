#include "daemon/events/hold.h"

#include "base/cursor.h"
#include "base/macros.h"

/* Past half of either, events are printed without waiting for their names, and the frames start afresh. */
#define HELD_BYTES (128 * MIB)
#define FRAMES_BYTES (128 * MIB)

/* Followed by its text and its frames. */
struct held_line {
    size_t text_size;
    size_t depth;
};

void events_hold_init(struct events_hold *hold, struct events_line *line, void (*print)(void *context, bool is_whole),
                      void *context) {
    *hold = (struct events_hold){line, print, .context = context};
    frames_init(&hold->frames, NULL, FRAMES_BYTES);
}

void events_hold_free(struct events_hold *hold) {
    frames_free(&hold->frames);
    buffer_free(&hold->held);
}

int64_t events_hold_since(const struct events_hold *hold) {
    return hold->since_ns;
}

static void print(struct events_hold *hold, uint32_t *frames, size_t depth) {
    frames_resolve(&hold->frames, frames, depth, frames);
    for (size_t i = 0; i < depth; i++)
        events_line_add_frame(hold->line, frames_facts(&hold->frames, frames[i]).name);
    hold->print(hold->context, events_line_end(hold->line));
}

void events_hold_release(struct events_hold *hold) {
    frames_settle(&hold->frames);
    struct cursor cursor = cursor_over(hold->held.bytes, hold->held.size);
    while (cursor_left(&cursor) > 0) {
        struct held_line held;
        uint32_t frames[FRAMES_MAX_DEPTH] = {0};
        cursor_copy(&cursor, &held, sizeof held);
        hold->line->text.size = 0;
        buffer_append(&hold->line->text, cursor_take(&cursor, held.text_size), held.text_size);
        cursor_copy(&cursor, frames, held.depth * sizeof *frames);
        print(hold, frames, held.depth);
    }
    struct symbols *symbols = hold->frames.symbols;
    events_hold_free(hold);
    frames_init(&hold->frames, symbols, FRAMES_BYTES);
    hold->since_ns = 0;
}

static bool keep(struct events_hold *hold, const uint32_t *frames, size_t depth) {
    const struct buffer *text = &hold->line->text;
    struct held_line held = {text->size, depth};
    size_t size_before = hold->held.size;
    buffer_append(&hold->held, &held, sizeof held);
    buffer_append(&hold->held, text->bytes, text->size);
    buffer_append(&hold->held, frames, depth * sizeof *frames);
    if (hold->held.failed || text->failed)
        hold->held.size = size_before;
    return hold->held.size > size_before;
}

void events_hold_offer(struct events_hold *hold, const struct event *event) {
    if (hold->held.size > HELD_BYTES / 2 || frames_bytes(&hold->frames) > FRAMES_BYTES / 2)
        events_hold_release(hold);
    struct raw_stack stack = events_line_stack(event);
    uint32_t frames[FRAMES_MAX_DEPTH];
    size_t depth = frames_of_stack(&hold->frames, &stack, frames);
    for (size_t i = 0; i < depth && hold->since_ns == 0; i++)
        hold->since_ns = (frames[i] & FRAME_PENDING_BIT) != 0 ? event->body.time_ns : 0;
    events_line_begin(hold->line, event);
    if (hold->since_ns == 0)
        print(hold, frames, depth);
    else if (!keep(hold, frames, depth))
        hold->print(hold->context, false);
}
