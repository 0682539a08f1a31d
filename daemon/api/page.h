/* The web page: its files, and the history routes that feed it. */
#ifndef DOTPROF_API_PAGE_H
#define DOTPROF_API_PAGE_H

#include "base/error.h"

struct server;
struct settings;

/* `settings` is borrowed until the loop's last turn, and read anew for each request. */
int page_add_routes(struct server *server, const struct settings *settings, struct error *err);

#endif
