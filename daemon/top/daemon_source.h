/* Feeds `top` with slices of a daemon's running session, which costs the process nothing more. */
#ifndef DOTPROF_TOP_DAEMON_SOURCE_H
#define DOTPROF_TOP_DAEMON_SOURCE_H

#include "daemon/top/display.h"

/* Returns 0 at the end of -d, the process or the user's interest; 1 at once if no daemon follows the target with the
 * display's type; or -errno. */
int top_daemon_feed(const struct invocation *invocation, struct top_display *display, struct error *err);

#endif
