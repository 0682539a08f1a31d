#include "daemon/perf/fault_pace.h"

#include "base/clock.h"
#include "base/macros.h"

#include <math.h>

#define BURST_SECONDS 0.1
#define RECENT_SECONDS 8.0
#define LEVEL_SECONDS 3.0

enum {
    /* A bunch of faults must not flood the ring. */
    SAMPLES_PER_BURST = 8,
    BURST_PERIOD = 32,
    /* So 200 samples a second in the long run, of which each thread that faults has one at least. */
    RECENT_SAMPLES = 1600,
    RECENT_SAMPLES_PER_THREAD = 8,
    /* Few favour what lies far from the pauses of a loop, where counts start afresh. Many let one bad draw tell. */
    SAMPLES_PER_DRAW = 112,
    LONGEST_PERIOD = 1 << 16,
};

struct fault_fading fault_fading_after(int64_t elapsed_ns) {
    double seconds = clock_seconds(elapsed_ns);
    return (struct fault_fading){exp(-seconds / BURST_SECONDS), exp(-seconds / RECENT_SECONDS),
                                 exp(-seconds / LEVEL_SECONDS)};
}

static bool is_prime(uint32_t number) {
    for (uint32_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return true;
}

static uint32_t draw_period(double level, struct random *random) {
    if (level < 2)
        return 1;
    uint32_t period = MAX((uint32_t)(level * (0.7 + 0.6 * random_fraction(random))), 2);
    while (!is_prime(period))
        period++;
    return period;
}

bool fault_pace_review(struct fault_pace *pace, struct fault_fading fading, double process_faults,
                       struct random *random) {
    double for_bursts = MIN(pace->burst_faults / SAMPLES_PER_BURST, BURST_PERIOD);
    double for_cost = MIN(process_faults / RECENT_SAMPLES, pace->recent_faults / RECENT_SAMPLES_PER_THREAD);
    pace->level = MIN(MAX(MAX(for_bursts, for_cost), pace->level * fading.level), LONGEST_PERIOD);
    pace->burst_faults *= fading.burst;
    pace->recent_faults *= fading.recent;
    uint32_t period = MAX(pace->period, 1);
    if (pace->level < 2 * period && pace->level > period / 2.0 && pace->samples < SAMPLES_PER_DRAW)
        return false;
    pace->samples = 0;
    pace->period = draw_period(pace->level, random);
    return pace->period != period;
}

void fault_gap_add(struct fault_gap *gap, uint64_t address, uint64_t page_bytes) {
    gap->faults++;
    gap->is_scattered |= address != gap->next_address;
    gap->next_address = address + page_bytes;
}

/* Where stacks were lost, anything may have happened in a long gap, unless one loop ran through it. */
uint32_t fault_gap_end(struct fault_gap *gap, uint64_t stack_hash, int64_t time_ns, int64_t lost_ns) {
    uint32_t faults = gap->faults;
    uint32_t likely = MAX(gap->weight, 1);
    bool is_one_loop = !gap->is_scattered && stack_hash == gap->stack_hash;
    bool is_doubtful = lost_ns > gap->sampled_ns && faults > 2 * MAX(likely, BURST_PERIOD);
    gap->faults = 0;
    gap->weight = is_doubtful ? likely : faults;
    gap->is_scattered = false;
    gap->stack_hash = stack_hash;
    gap->sampled_ns = time_ns;
    return is_doubtful && !is_one_loop ? likely : faults;
}
