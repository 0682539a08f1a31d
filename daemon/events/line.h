/* One event as one line of JSON. docs/events.md lists its keys. */
#ifndef DOTPROF_EVENTS_LINE_H
#define DOTPROF_EVENTS_LINE_H

#include "base/buffer.h"
#include "daemon/collect/frames.h"

struct events_line {
    struct nettrace_header header;        /* the owner sets these two; the start is on the clock of the events */
    struct symbols *symbols;              /* NULL leaves stacks out */
    const struct nettrace_origin *origin; /* of the event to come, if it is of format 6 */
    struct text_decoder decoder;
    struct buffer text;
};

int events_line_open(struct events_line *line, struct error *err);
void events_line_close(struct events_line *line);

/* Replaces `text` with an EVENT_TRACED and its newline. False if out of memory. */
bool events_line_format(struct events_line *line, const struct event *event);

/* The same in steps, for a stack that is named later: `text` is replaced by all that comes before the stack, gets each
 * frame from the leaf up, and is ended. */
void events_line_begin(struct events_line *line, const struct event *event);
void events_line_add_frame(struct events_line *line, const char *name);
bool events_line_end(struct events_line *line);

/* The stack of an EVENT_TRACED. */
struct raw_stack events_line_stack(const struct event *event);

#endif
