#include "daemon/profile/measured.h"

#include "base/error.h"
#include "daemon/profile/diff.h"
#include "daemon/profile/idle.h"

#include <math.h>
#include <stdlib.h>

bool measured_is_waiting_time(const struct profile *profile) {
    const struct profile_type_info *type = profile_type_info(profile_get_type(profile));
    return type->unit == UNIT_NANOSECONDS && !type->is_thread_time;
}

/* What one independent sample of a stack stands for, unscaled. */
static double sample_size(const struct profile *profile, const struct profile_stack *stack) {
    const struct profile_type_info *type = profile_type_info(profile_get_type(profile));
    if (type->unit == UNIT_BYTES)
        return fmax((double)profile_get_info(profile)->period, 1);
    double mean = (double)stack->value / fmax((double)stack->count, 1);
    if (type->is_thread_time)
        return mean;
    /* Bursts scale these counts up too. Waits differ in length, which doubles the variance of their sum. */
    return mean * (measured_is_waiting_time(profile) ? 2 : 1) / fmax(profile_observed_fraction(profile), 1e-6);
}

static void tally(struct measured *side) {
    for (size_t i = 0; i < profile_stack_count(side->profile); i++) {
        struct profile_stack stack = profile_stack_at(side->profile, i);
        double amount = (double)stack.value * side->scale;
        /* Time that was read from /proc has no samples, and next to no noise. */
        double variance = stack.count > 0 ? amount * sample_size(side->profile, &stack) * side->scale : 0;
        struct measure *method = &side->methods[stack.frames[sites_find(&side->sites, &stack)]];
        *method = (struct measure){method->amount + amount, method->variance + variance};
        side->total = (struct measure){side->total.amount + amount, side->total.variance + variance};
    }
}

int measured_open(struct measured *side, const struct profile *profile, struct error *err) {
    side->scale = diff_scale(profile);
    if (profile_without_idle(profile, &side->busy, err) < 0 ||
        flat_profile_open(&side->flat, side->busy != NULL ? side->busy : profile, FLAT_FUNCTIONS, err) < 0)
        return -ENOMEM;
    side->profile = side->flat.profile;
    side->methods = calloc(profile_frame_count(side->profile), sizeof *side->methods);
    if (side->methods == NULL || !sites_open(&side->sites, side->profile))
        return error_out_of_memory(err);
    tally(side);
    return 0;
}

void measured_close(struct measured *side) {
    sites_close(&side->sites);
    free(side->methods);
    flat_profile_close(&side->flat);
    profile_free(side->busy);
}

uint32_t measured_twin(const struct measured *side, uint32_t frame, const struct measured *other) {
    return profile_find_frame(other->profile, profile_frame_name(side->profile, frame),
                              profile_frame_module(side->profile, frame));
}
