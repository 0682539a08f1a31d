/* What Grafana's graphs need of pushed windows. */
#ifndef DOTPROF_CONFIG_GRAFANA_H
#define DOTPROF_CONFIG_GRAFANA_H

#include "config/fields.h"

/* Grafana divides what starts in a step by the step's length, and leaves empty steps out. So with `push`, a window that
 * was not given becomes one step. */
void grafana_fit_window(struct settings *settings);

/* Logs a warning if pushed windows would be drawn wrongly. */
void grafana_check_window(const struct settings *settings);

#endif
