#include "daemon/files/fitness.h"

#include "base/error.h"
#include "base/macros.h"
#include "daemon/files/trace.h"
#include "daemon/profile/sites.h"

#include <math.h>
#include <string.h>

#define SMALLEST_FLAW 0.01
#define LARGEST_FLAW 0.2

bool fitness_lacks_events(const struct profile *profile) {
    for (size_t i = 0; i < profile_note_count(profile); i++)
        if (strcmp(profile_note_at(profile, i), NOTE_TRACE_MAY_LACK) == 0)
            return true;
    return false;
}

/* The part of the total that no named method answers for. Without memory, all of it. */
static double unnamed_share(const struct profile *profile) {
    struct sites sites;
    bool is_open = sites_open(&sites, profile);
    double unnamed = 0;
    for (size_t i = 0; is_open && i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        const char *name = stack.depth > 0 ? profile_frame_name(profile, stack.frames[sites_find(&sites, &stack)]) : "";
        bool is_cut = stack.depth > 0 && stack.frames[stack.depth - 1] == 0; /* [overflow] */
        unnamed += is_cut || strcmp(name, PROFILE_FRAME_UNKNOWN) == 0 ? (double)stack.value : 0;
    }
    sites_close(&sites);
    return is_open ? unnamed / fmax((double)profile_total_value(profile), 1) : 1;
}

static double lost_share(const struct profile *profile) {
    const struct profile_info *info = profile_get_info(profile);
    bool counts_objects = profile_type_info(profile_get_type(profile))->unit == UNIT_BYTES && info->period > 0;
    double kept = counts_objects ? (double)profile_total_value(profile) / (double)info->period
                                 : (double)profile_total_count(profile);
    return (double)info->events_lost / fmax(kept + (double)info->events_lost, 1);
}

int fitness_check(const struct profile *profile, double share, struct error *err) {
    const struct profile_type_info *type = profile_type_info(profile_get_type(profile));
    double allowed = CLAMP(share, SMALLEST_FLAW, LARGEST_FLAW);
    if (profile_get_type(profile) >= PROFILE_TYPE_COUNT)
        return error_set(err, -ENODATA, "it is a snapshot's, which has no methods");
    if (fitness_lacks_events(profile))
        return error_set(
            err, -ENODATA,
            "the trace has no %s events, so nobody may have listened for them; `dotprof record -t %s` does", type->name,
            type->name);
    if (type->is_thread_time && profile_total_count(profile) == 0)
        return error_set(err, -ENODATA, "it has no %s samples; record a longer or busier run", type->name);
    if (!type->is_level && profile_covered_ns(profile) <= 0)
        return error_set(err, -ENODATA, "it does not say how long it was recorded");
    if ((double)profile_get_info(profile)->unheard_ns > allowed * (double)profile_followed_ns(profile))
        return error_set(err, -ENODATA, "dotprof was not listening for much of its time; record it again");
    if (lost_share(profile) > allowed)
        return error_set(err, -ENODATA, "up to %.0f%% of its events were lost; record it with a larger --buffer-size",
                         100 * lost_share(profile));
    double unnamed = unnamed_share(profile);
    if (unnamed > allowed)
        return error_set(
            err, -ENODATA,
            "%.0f%% of it is in [unknown] or under [overflow], as when a trace is cut short or a table is full",
            100 * unnamed);
    return 0;
}

int fitness_check_pair(const struct profile *base, const struct profile *profile, struct error *err) {
    const char *before = profile_get_info(base)->source;
    const char *after = profile_get_info(profile)->source;
    if (profile_get_type(profile) == PROFILE_CPU && strcmp(before, after) != 0)
        return error_set(err, -ENODATA,
                         "the base's samples are from the %s and the others from the %s, which blame different "
                         "methods; record both in the same way",
                         before, after);
    return 0;
}
