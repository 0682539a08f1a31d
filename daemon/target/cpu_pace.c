#include "daemon/target/cpu_pace.h"

#include "base/clock.h"
#include "base/macros.h"

#define SWITCH_SECONDS 3e-6 /* from docs/performance.md */
#define NOTABLE_COST 0.001
#define SHARE_OF_BUDGET 0.02

/* A thread's first sample on each CPU comes after a whole period, so a burst must be many periods long. */
#define SHORTEST_BURST_NS (300 * NS_PER_MS)
enum { BURST_FREQUENCY_HZ = 997 };

/* As the budget counts: of the process's CPU time, or of one core if that is more. */
static double cost_of(struct switch_load load) {
    return load.per_second * SWITCH_SECONDS / MAX(load.busy_cores, 1);
}

bool cpu_pace_is_costly(struct switch_load load, bool was_costly) {
    return cost_of(load) > (was_costly ? NOTABLE_COST / 2 : NOTABLE_COST);
}

unsigned cpu_pace_shared_frequency(const struct settings *settings) {
    bool is_free = settings->overhead >= 1 || settings_was_given(settings, "cpu_frequency");
    return is_free ? settings->cpu_frequency : settings->cpu_frequency / 2;
}

struct cpu_pace cpu_pace_for(struct switch_load load, const struct settings *settings) {
    double allowed = SHARE_OF_BUDGET * settings->overhead;
    if (settings->overhead >= 1 || cost_of(load) <= allowed)
        return (struct cpu_pace){.frequency_hz = settings->cpu_frequency};
    double share = allowed / cost_of(load);
    double frequency_hz = MIN(settings->cpu_frequency / (2 * share), BURST_FREQUENCY_HZ);
    return (struct cpu_pace){share, MAX((int64_t)(share * (double)settings->burst_interval_ns), SHORTEST_BURST_NS),
                             MAX((unsigned)frequency_hz, settings->cpu_frequency)};
}
