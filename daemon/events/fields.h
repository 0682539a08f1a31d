/* An event's payload as a JSON object, by the stream's description of it or by our own. */
#ifndef DOTPROF_EVENTS_FIELDS_H
#define DOTPROF_EVENTS_FIELDS_H

#include "base/buffer.h"
#include "daemon/collect/event.h"
#include "nettrace/runtime_layouts.h"

/* `layout` is runtime_layout_find's answer. Returns false, with nothing appended, if the fields do not explain the
 * payload. */
bool events_fields_append(struct buffer *out, struct text_decoder *decoder, const struct event *event,
                          const struct runtime_layout *layout);

#endif
