/* Turns a closed window into a result that stands alone. */
#ifndef DOTPROF_COLLECT_WINDOW_FINISH_H
#define DOTPROF_COLLECT_WINDOW_FINISH_H

#include "daemon/collect/collector.h"
#include "daemon/profile/window_result.h"

/* Empties the window. `note`, which may be NULL, goes on every profile. NULL if out of memory. */
struct window_result *window_finish(const struct collect_context *context, struct window *window,
                                    const struct process_identity *process, int64_t start_unix_ns, const char *note,
                                    struct error *err);

#endif
