/* An event's payload as a JSON object, by the stream's description of it or by our own. */
#ifndef DOTPROF_EVENTS_FIELDS_H
#define DOTPROF_EVENTS_FIELDS_H

#include "base/buffer.h"
#include "daemon/collect/event.h"
#include "nettrace/runtime_layouts.h"

enum fields_fit {
    FIELDS_DO_NOT_FIT, /* so nothing is appended */
    FIELDS_FIT,
    FIELDS_FIT_START, /* a writer of format 6 stops at the first field that it cannot describe */
};

/* `layout` is runtime_layout_find's answer. */
enum fields_fit events_fields_append(struct buffer *out, struct text_decoder *decoder, const struct event *event,
                                     const struct runtime_layout *layout);

#endif
