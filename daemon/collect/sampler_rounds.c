#include "daemon/collect/sampler_rounds.h"

#include "base/clock.h"
#include "base/macros.h"

#define NOMINAL_PERIOD_NS NS_PER_MS

enum { MAX_THREADS = 32768 }; /* ended threads are forgotten when this many have been seen */

int64_t sampler_rounds_weigh(struct sampler_rounds *rounds, const struct event *sample) {
    int64_t time_ns = sample->body.time_ns;
    if (rounds->round == 0 || rounds->last_rounds.count >= MAX_THREADS) {
        sampler_rounds_reset(rounds);
        *rounds = (struct sampler_rounds){.round = 1, .round_start_ns = time_ns, .period_ns = NOMINAL_PERIOD_NS};
    }
    uint64_t *last_round = map_insert(&rounds->last_rounds, sample->body.thread_id);
    if (last_round == NULL)
        return rounds->period_ns;
    if (*last_round == rounds->round) {
        rounds->round++;
        rounds->period_ns = MAX(time_ns - rounds->round_start_ns, 0);
        rounds->round_start_ns = time_ns;
    }
    *last_round = rounds->round;
    return rounds->period_ns;
}

void sampler_rounds_reset(struct sampler_rounds *rounds) {
    map_free(&rounds->last_rounds);
    *rounds = (struct sampler_rounds){0};
}
