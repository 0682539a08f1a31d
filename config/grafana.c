#include "config/grafana.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "config/settings.h"

#define STEP_NS (15 * NS_PER_SECOND)

void grafana_fit_window(struct settings *settings) {
    if (settings->push[0] != '\0' && !settings_was_given(settings, "window"))
        settings->window_ns = STEP_NS;
}

void grafana_check_window(const struct settings *settings) {
    if (settings->push[0] != '\0' && STEP_NS % settings->window_ns != 0)
        log_warn("push: Grafana's graphs misread windows of %s; set window to 15s, or the data source's minimal step "
                 "to a multiple of the window",
                 units_duration(settings->window_ns).text);
}
