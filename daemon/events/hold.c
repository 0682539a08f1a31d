#include "daemon/events/hold.h"

#include "base/macros.h"
#include "daemon/events/line.h"

/* Past this, the oldest events are printed without waiting for their names. */
#define HELD_BYTES (64 * MIB)
#define NAMELESS_MAX 65536

static bool needs_rundown(struct events_hold *hold, const struct event *event) {
    for (uint32_t i = 0; i < event->body.stack_depth; i++) {
        uint64_t address = event->body.stack[i];
        if (events_line_frame(hold->code->symbols, event, i).kind == SYMBOL_METHOD ||
            map_find(&hold->nameless, address) != NULL)
            continue;
        if (event->body.time_ns > hold->code->complete_rundown_ns)
            return true;
        (void)map_insert_within(&hold->nameless, address, NAMELESS_MAX);
    }
    return false;
}

static void on_held_event(void *context, const struct event *event) {
    struct events_hold *hold = context;
    if (!hold->releasing) {
        hold->print(hold->context, event);
        return;
    }
    hold->releasing = false;
    events_hold_offer(hold, event);
    hold->releasing = true;
}

void events_hold_offer(struct events_hold *hold, const struct event *event) {
    if (hold->held == NULL && needs_rundown(hold, event) && hold->rundown_possible)
        hold->held = merger_new(HELD_BYTES, on_held_event, hold);
    if (hold->held != NULL)
        merger_push(hold->held, NULL, event);
    else
        hold->print(hold->context, event);
}

void events_hold_release(struct events_hold *hold) {
    struct merger *held = hold->held;
    if (held == NULL)
        return;
    hold->held = NULL;
    hold->releasing = true;
    merger_flush(held);
    hold->releasing = false;
    merger_free(held);
}

void events_hold_finish(struct events_hold *hold) {
    hold->rundown_possible = false;
    events_hold_release(hold);
    map_free(&hold->nameless);
}
