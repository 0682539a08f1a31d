/* Why history lacks the present, and for how long: the daemon, if one runs, is asked. */
#ifndef DOTPROF_CLI_OPEN_WINDOW_H
#define DOTPROF_CLI_OPEN_WINDOW_H

#include "base/error.h"

struct settings;

/* If the daemon follows the service, adds to the error's text when its next window closes, and how to see the present
 * meanwhile; or why none is open. Returns whether it does. */
bool open_window_explain(const struct settings *settings, const char *service, struct error *err);

#endif
