/* One event as one line of JSON. docs/events.md lists its keys. */
#ifndef DOTPROF_EVENTS_LINE_H
#define DOTPROF_EVENTS_LINE_H

#include "base/buffer.h"
#include "daemon/collect/event.h"
#include "daemon/symbols/symbols.h"

struct events_line {
    struct nettrace_header header; /* the owner sets these two; the start is on the clock of the events */
    struct symbols *symbols;       /* NULL leaves stacks out */
    struct text_decoder decoder;
    struct buffer text;
};

int events_line_open(struct events_line *line, struct error *err);
void events_line_close(struct events_line *line);

/* Replaces `text` with an EVENT_TRACED and its newline. False if out of memory. */
bool events_line_format(struct events_line *line, const struct event *event);

/* Names one frame of the event's stack. */
struct symbol events_line_frame(struct symbols *symbols, const struct event *event, uint32_t position);

#endif
