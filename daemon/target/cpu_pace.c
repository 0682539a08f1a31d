#include "daemon/target/cpu_pace.h"

#include "base/clock.h"
#include "base/macros.h"

/* From docs/performance.md. */
#define SWITCH_SECONDS 3.5e-6
#define SAMPLE_SECONDS 22e-6

#define NOTABLE_COST 0.0012
#define SHARE_OF_BUDGET 0.25
#define LEAST_SHARE_OF_BUDGET 0.1
#define SESSIONS_CORES 0.0025 /* that a busy process pays for its open sessions, whatever its size */
#define SMALL_BUDGET 0.01

/* Events that are opened anew take a whole period to the first sample of each thread on each CPU, so their burst must
 * hold many periods. Those that are kept need only be worth the switching on and off. */
#define PERIODS_IN_BURST 200
#define LONGEST_BURST_SECONDS 5.0
#define SHORTEST_PULSE_SECONDS 0.02
#define PULSE_CYCLE_SECONDS 0.5

enum { BURST_FREQUENCY_HZ = 997 };

/* Costs are as the budget counts: of the process's CPU time, or of one core if that is more. */
static double switching_cost(struct switch_load load) {
    return load.per_second * SWITCH_SECONDS / MAX(load.busy_cores, 1);
}

static double cost_while_on(struct switch_load load, unsigned frequency_hz) {
    return switching_cost(load) + frequency_hz * SAMPLE_SECONDS * MIN(load.busy_cores, 1);
}

bool cpu_pace_is_costly(struct switch_load load, bool was_costly) {
    return switching_cost(load) > (was_costly ? NOTABLE_COST / 2 : NOTABLE_COST);
}

static unsigned frequency_for(const struct settings *settings, bool saves) {
    return saves && !settings_was_given(settings, "cpu_frequency") ? settings->cpu_frequency / 2
                                                                   : settings->cpu_frequency;
}

unsigned cpu_pace_shared_frequency(const struct settings *settings) {
    return frequency_for(settings, settings->overhead < 1);
}

static double burst_seconds(const struct cpu_pace_input *input, const struct cpu_pace *pace) {
    if (input->keeps_events)
        return MAX(pace->share * PULSE_CYCLE_SECONDS, SHORTEST_PULSE_SECONDS);
    double per_second = pace->frequency_hz * MIN(input->load.busy_cores, 1);
    return PERIODS_IN_BURST / MAX(per_second, PERIODS_IN_BURST / LONGEST_BURST_SECONDS);
}

/* The highest frequency that gives no more than twice the samples of sampling all the time. */
static struct cpu_pace bursts_for(const struct cpu_pace_input *input, unsigned usual_hz, double allowed) {
    struct cpu_pace pace = {.frequency_hz = MAX(BURST_FREQUENCY_HZ, usual_hz), .cost = allowed};
    for (;; pace.frequency_hz = MAX(pace.frequency_hz / 2, usual_hz)) {
        pace.share = MIN(allowed / cost_while_on(input->load, pace.frequency_hz), 1);
        if (pace.share * pace.frequency_hz <= 2 * usual_hz)
            break;
    }
    pace.burst_ns = (int64_t)(burst_seconds(input, &pace) * NS_PER_SECOND);
    return pace;
}

struct cpu_pace cpu_pace_for(const struct cpu_pace_input *input) {
    double left = input->overhead - SESSIONS_CORES / MAX(input->load.busy_cores, 1);
    double allowed = MAX(SHARE_OF_BUDGET * left, LEAST_SHARE_OF_BUDGET * input->overhead);
    unsigned usual_hz = frequency_for(input->settings, input->overhead <= SMALL_BUDGET);
    double cost = cost_while_on(input->load, usual_hz);
    if (input->overhead >= 1 || cost <= allowed * (input->is_in_bursts ? 0.75 : 1) ||
        !cpu_pace_is_costly(input->load, input->is_in_bursts))
        return (struct cpu_pace){.frequency_hz = usual_hz, .cost = cost};
    return bursts_for(input, usual_hz, allowed);
}
