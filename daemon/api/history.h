/* The routes under /api/history/ (docs/web.md). A query is checked on the loop, and answered from the store on the
 * thread pool. */
#ifndef DOTPROF_API_HISTORY_H
#define DOTPROF_API_HISTORY_H

#include "base/error.h"

struct server;

/* `state_dir` is borrowed until the loop's last turn. */
int history_add_routes(struct server *server, const char *state_dir, struct error *err);

#endif
