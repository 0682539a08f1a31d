/* How much of the time a process may have kernel events of its own. They cost it at each switch of threads, whatever
 * their frequency. A pure function. */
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

struct cpu_pace {
    double share; /* of the time; 0 for all of it */
    int64_t burst_ns;
    unsigned frequency_hz; /* raised in bursts, to make up for part of the pauses */
};

struct cpu_pace cpu_pace_for(struct switch_load load, const struct settings *settings);

#endif
