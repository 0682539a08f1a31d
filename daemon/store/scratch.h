/* A history in memory, so that a recording can be read as any history is. */
#ifndef DOTPROF_STORE_SCRATCH_H
#define DOTPROF_STORE_SCRATCH_H

#include "daemon/profile/life.h"
#include "daemon/profile/window_result.h"
#include "daemon/store/store.h"

/* Close it with store_close. */
int store_open_scratch(struct store **store, struct error *err);

/* Takes ownership of the result. */
int store_add_window(struct store *store, struct window_result *result, struct error *err);
int store_add_life(struct store *store, const struct process_life *life, struct error *err);

#endif
