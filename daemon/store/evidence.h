/* What the rules of a diagnosis read, beside profiles. Each range names one process. As in store.h, every call blocks.
 */
#ifndef DOTPROF_STORE_EVIDENCE_H
#define DOTPROF_STORE_EVIDENCE_H

#include "daemon/profile/chart.h"
#include "daemon/profile/window_result.h"
#include "daemon/store/store.h"

/* Fills a chart that has been opened for the range. */
int store_read_chart(struct store *store, const struct store_range *range, struct chart *chart, struct error *err);

/* The dump is borrowed for the call, and its names have its time. False ends the visit. */
typedef bool store_dump_visitor(void *context, struct thread_dump *dump);

/* The newest first. A damaged one is passed over. */
int store_visit_dumps(struct store *store, const struct store_range *range, enum dump_kind kind,
                      store_dump_visitor *visit, void *context, struct error *err);

#endif
