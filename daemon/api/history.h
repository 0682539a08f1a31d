/* The routes under /api/history/ (docs/http-api.md). A query is checked on the loop, and answered from the store on the
 * thread pool. */
#ifndef DOTPROF_API_HISTORY_H
#define DOTPROF_API_HISTORY_H

#include "base/error.h"

struct server;
struct settings;

/* `settings` is borrowed until the loop's last turn, and read anew for each request. */
int history_add_routes(struct server *server, const struct settings *settings, struct error *err);

#endif
