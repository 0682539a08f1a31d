/* How often a process is sampled, and for how much of the time. Kernel events of its own cost it at each switch of
 * threads, whatever their frequency. Pure. */
#ifndef DOTPROF_TARGET_CPU_PACE_H
#define DOTPROF_TARGET_CPU_PACE_H

#include "config/settings.h"

struct switch_load {
    double per_second;
    double busy_cores;
};

/* Whether the switches cost enough to be worth avoiding. Once they did, they must fall well below that. */
bool cpu_pace_is_costly(struct switch_load load, bool was_costly);

/* For the events of the machine. Every process gets their interrupts, so under a budget they come half as often. */
unsigned cpu_pace_shared_frequency(const struct settings *settings);

struct cpu_pace_input {
    const struct settings *settings;
    double overhead;
    struct switch_load load;
    bool is_in_bursts;
    bool keeps_events; /* through a pause, and with them the rest of each period */
};

struct cpu_pace {
    double share; /* of the time; 0 for all of it */
    int64_t burst_ns;
    unsigned frequency_hz; /* raised in bursts, to make up for part of the pauses */
    double cost;           /* as the budget counts */
};

struct cpu_pace cpu_pace_for(const struct cpu_pace_input *input);

#endif
