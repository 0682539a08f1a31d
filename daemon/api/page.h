/* The web page: its files, and the history routes that feed it. */
#ifndef DOTPROF_API_PAGE_H
#define DOTPROF_API_PAGE_H

#include "base/error.h"

struct server;

/* `state_dir` is borrowed until the loop's last turn. */
int page_add_routes(struct server *server, const char *state_dir, struct error *err);

#endif
