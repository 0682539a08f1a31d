#include "daemon/collect/bursts.h"

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/profile/merge.h"

#include <math.h>

#define MEMORY_NS (10 * NS_PER_MINUTE) /* older stacks are no guide */
#define KEPT_BYTES (2 * MIB)

void burst_memory_free(struct burst_memory *memory) {
    profile_free(memory->stacks);
    map_free(&memory->thrown_ns);
    *memory = (struct burst_memory){0};
}

void bursts_remember(struct burst_memory *memory, const struct window *window, const struct profile *heard) {
    if (profile_total_value(heard) == 0)
        return;
    struct profile *copy = profile_new(profile_get_type(heard), KEPT_BYTES);
    if (copy == NULL || !profile_add_scaled(copy, heard, 1, 1)) {
        profile_free(copy);
        return;
    }
    profile_free(memory->stacks);
    memory->stacks = copy;
    memory->stacks_ns = window->end_ns;
}

static const struct profile *recall(const struct burst_memory *memory, const struct window *window) {
    return window->start_ns - memory->stacks_ns < MEMORY_NS ? memory->stacks : NULL;
}

bool bursts_replay(const struct burst_memory *memory, const struct window *window, double total,
                   struct profile *profile) {
    const struct profile *stacks = recall(memory, window);
    return stacks != NULL && profile_add_scaled(profile, stacks, 0, total / (double)profile_total_value(stacks));
}

/* The spread of the rate is taken from how one window's differs from the next, so a real change of load widens it. */
static void learn_rate(struct burst_memory *memory, const struct window *window, double rate, uint64_t events) {
    if (window->start_ns < memory->rate_ns) /* a slice over the same bursts */
        return;
    bool has_earlier = memory->rate_ns != 0 && window->start_ns - memory->rate_ns < MEMORY_NS;
    double variance = has_earlier ? (pow(rate - memory->rate, 2) / 2 + memory->rate_variance) / 2 : rate * rate / 4;
    memory->rate_variance = fmax(variance, rate * rate / (double)MAX(events, 1));
    memory->stands_for_ns = window->end_ns - (has_earlier ? memory->rate_ns : window->start_ns);
    memory->rate = rate;
    memory->rate_ns = window->end_ns;
}

/* The sampler's rounds do not line up with the ends of a burst. A window that has only such an edge would give a wrong
 * rate, to itself and to those that follow. More threads shorten the bursts too, but do not lessen their samples. */
static bool is_edge_of_burst(const struct burst_memory *memory, const struct window *window, enum feed feed) {
    const struct feed_totals *totals = &window->feeds[feed];
    return feed == FEED_SAMPLER && window->start_ns - memory->rate_ns < MEMORY_NS &&
           totals->burst_ns < memory->heard.burst_ns / 2 && totals->burst_events < memory->heard.burst_events / 2;
}

/* The total of the limited time: what the runtime counted, and the rate for the rest. */
static double estimate(struct burst_memory *memory, const struct window *window, enum feed feed,
                       const struct profile *heard, struct profile_info *info) {
    const struct feed_totals *totals = &window->feeds[feed];
    const struct counted_total *counted = &window->counted[profile_get_type(heard)];
    double rate = memory->rate;
    if (counted->limited_ns > totals->burst_ns || totals->burst_ns > 0) {
        bool is_counted = counted->limited_ns > totals->burst_ns;
        rate = is_counted ? counted->amount / (double)counted->limited_ns
                          : (double)profile_total_value(heard) / (double)totals->burst_ns;
        if (is_edge_of_burst(memory, window, feed))
            rate = memory->rate;
        else
            learn_rate(memory, window, rate, is_counted ? UINT64_MAX : totals->burst_events);
        memory->heard = *totals;
    } else if (memory->rate_ns == 0 || window->start_ns - memory->rate_ns >= MEMORY_NS) {
        info->unheard_ns += totals->limited_ns;
        return 0;
    }
    double rest_ns = (double)MAX(totals->limited_ns - counted->limited_ns, 0);
    double variance =
        counted->variance + memory->rate_variance * rest_ns * fmax(rest_ns, (double)memory->stands_for_ns);
    info->error = info->in_bursts ? (int64_t)fmin(ceil(sqrt(variance)), 0x1p62) : 0;
    return fmax(counted->amount + rate * rest_ns, (double)profile_total_value(heard));
}

static double add_estimate(struct burst_memory *memory, struct window *window, const struct burst_drain *drain,
                           const struct profile *heard, struct profile *profile) {
    double total = estimate(memory, window, drain->feed, heard, profile_edit_info(profile));
    bool has_own = profile_total_value(heard) > 0;
    bursts_remember(memory, window, has_own ? heard : profile);
    const struct profile *shares = has_own ? heard : recall(memory, window);
    if (shares == NULL) {
        uint32_t frame = profile_frame(profile, PROFILE_FRAME_NOT_SAMPLED, NULL);
        int64_t value = (int64_t)fmin(total, 0x1p62);
        profile_add(profile, &frame, 1, profile_type_info(profile_get_type(profile))->unit == UNIT_COUNT ? value : 0,
                    value);
        return 1;
    }
    double scale = total / (double)profile_total_value(shares);
    return profile_add_scaled(profile, shares, drain->scales_count ? scale : has_own, scale) ? fmax(scale, 1) : 0;
}

double bursts_drain(struct burst_memory *memory, struct window *window, const struct burst_drain *drain,
                    struct profile *profile) {
    struct window_drain unscaled = {1, drain->shape, drain->context};
    window_describe_feed(window, drain->feed, profile);
    if (window->feeds[drain->feed].limited_ns == 0) {
        window_drain(window, &unscaled, profile);
        return 1;
    }
    struct profile *heard = profile_new(profile_get_type(profile), PROFILE_NO_LIMIT);
    if (heard == NULL)
        return 0;
    window_drain_part(window, LISTENING_CONTINUOUSLY, &unscaled, profile);
    window_drain_part(window, LISTENING_IN_BURSTS, &unscaled, heard);
    profile_edit_info(profile)->stacks_overflowed += profile_get_info(heard)->stacks_overflowed;
    double scale = add_estimate(memory, window, drain, heard, profile);
    profile_free(heard);
    return scale;
}
