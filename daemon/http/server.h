/* The HTTP server: always on the control socket in the state folder, and on TCP when the settings name an address. */
#ifndef DOTPROF_HTTP_SERVER_H
#define DOTPROF_HTTP_SERVER_H

#include <uv.h>

#include "base/error.h"

struct server;
struct settings;

/* Starts to listen. `settings` are copied. The state folder must exist, and the caller must hold its lock
 * (open the store first): a socket that is already there is taken for a dead daemon's and replaced.
 * After a failure too, run the loop before closing it. */
int server_open(uv_loop_t *loop, const struct settings *settings, struct server **server, struct error *err);

/* "http://HOST:PORT/" with the port that was bound (the settings may ask for port 0), or NULL without TCP. */
const char *server_url(const struct server *server);

/* For the answers that are being worked out or sent. */
void server_set_memory_limit(struct server *server, size_t bytes);

/* Removes the socket and drops every connection. Answer first the requests that a route has kept waiting.
 * Memory is freed on the loop, once work on the thread pool has ended. Accepts NULL. */
void server_close(struct server *server);

#endif
