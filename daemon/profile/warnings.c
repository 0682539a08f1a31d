/* What a reader must know about a profile before trusting it. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/profile.h"

/* A share below this would print as 0.0%. */
static const double NEGLIGIBLE_PERCENT = 0.05;
static const double NOTABLE_UNOPTIMIZED_SHARE = 0.05;

__attribute__((format(printf, 2, 3))) static void warn(struct profile_warnings *warnings, const char *format, ...) {
    if (warnings->count == PROFILE_MAX_WARNINGS)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warnings->text[warnings->count++], PROFILE_WARNING_SIZE, format, arguments);
    va_end(arguments);
}

/* The percentage of the profile's value in stacks that hold the named frame. */
static double percent_under(const struct profile *profile, const char *name) {
    uint32_t frame = profile_find_frame(profile, name, "");
    if (strcmp(profile_frame_name(profile, frame), name) != 0 || profile_total_value(profile) == 0)
        return 0;
    int64_t value = 0;
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        bool found = false;
        for (size_t level = 0; level < stack.depth; level++)
            found |= stack.frames[level] == frame;
        value += found ? stack.value : 0;
    }
    return 100 * (double)value / (double)profile_total_value(profile);
}

static void warn_of_marks(const struct profile *profile, struct profile_warnings *warnings) {
    if (profile_get_info(profile)->stacks_overflowed > 0)
        warn(warnings,
             "%.1f%% is under [overflow]: the stack table was full, so only the leaves of those stacks were kept. "
             "Raise stack_table_size to see their callers.",
             percent_under(profile, PROFILE_FRAME_OVERFLOW));
    double truncated = percent_under(profile, PROFILE_FRAME_TRUNCATED);
    if (truncated >= NEGLIGIBLE_PERCENT)
        warn(warnings, "%.1f%% is under [truncated]: the outer callers of those stacks are missing.", truncated);
    double unknown = percent_under(profile, PROFILE_FRAME_UNKNOWN);
    if (unknown >= NEGLIGIBLE_PERCENT)
        warn(warnings, "%.1f%% is in stacks with an [unknown] frame, whose name could not be found.", unknown);
}

static void warn_of_listening(const struct profile *profile, struct profile_warnings *warnings) {
    const struct profile_info *info = profile_get_info(profile);
    char margin[64] = "";
    if (info->error > 0 && profile_total_value(profile) > 0)
        snprintf(margin, sizeof margin, ", and the total may be off by %.0f%%",
                 ceil(200 * (double)info->error / (double)profile_total_value(profile)));
    if (profile_is_unheard(profile))
        warn(warnings, "dotprof was not listening in this time, so the total is unknown.");
    else if (info->unheard_ns > 0)
        warn(warnings, "dotprof was not listening for %.1f%% of the time, so the totals are too low.",
             100 * (double)info->unheard_ns / (double)MAX(profile_followed_ns(profile), info->unheard_ns));
    if (info->in_bursts && !profile_is_unheard(profile))
        warn(warnings,
             "Observed %.1f%% of the time, in bursts, to stay within the overhead budget; values are scaled up. They "
             "are estimates%s.",
             100 * profile_observed_fraction(profile), margin);
}

void profile_get_warnings(const struct profile *profile, struct profile_warnings *warnings) {
    const struct profile_info *info = profile_get_info(profile);
    warnings->count = 0;
    if (info->events_lost > 0)
        warn(warnings, "%s %s lost, so the totals may be too low.",
             amount_text((double)info->events_lost, UNIT_COUNT).text,
             info->events_lost == 1 ? "event was" : "events were");
    warn_of_listening(profile, warnings);
    warn_of_marks(profile, warnings);
    for (size_t i = 0; i < profile_note_count(profile); i++)
        warn(warnings, "%s", profile_note_at(profile, i));
}

double profile_unoptimized_share(const struct profile *profile) {
    const struct profile_info *info = profile_get_info(profile);
    double whole = (double)profile_total_value(profile) + (double)info->filtered_out;
    double share = whole > 0 ? fmin((double)info->unoptimized_ns / whole, 1) : 0;
    return share >= NOTABLE_UNOPTIMIZED_SHARE ? share : 0;
}

void profile_get_remarks(const struct profile *profile, struct profile_warnings *remarks) {
    const struct profile_info *info = profile_get_info(profile);
    const char *scope = info->filtered_out > 0 ? "Before filtering, " : "";
    remarks->count = 0;
    if (profile_unoptimized_share(profile) > 0)
        warn(remarks, "%s%.0f%% ran in code that the JIT has not optimised yet.", scope,
             100 * profile_unoptimized_share(profile));
    if (profile_get_type(profile) == PROFILE_HEAP && info->filtered_out == 0 &&
        info->unattributed_bytes >= profile_total_value(profile))
        warn(remarks, "This profile has only objects that were allocated while it was on, and have survived a "
                      "collection since. `dotprof snapshot` shows the whole heap, and who holds it.");
    if (profile_get_type(profile) == PROFILE_NATIVE && profile_total_value(profile) > 0)
        warn(remarks,
             "A page counts for the stack that first touched it. If that one frees all it takes, malloc has passed its "
             "pages on: restart the process with MALLOC_TRIM_THRESHOLD_=0 and MALLOC_TOP_PAD_=0 to see to whom.");
    if (info->rethrows > 0)
        warn(remarks, "%s%s %s not in the total: an exception counts once, where it is first thrown.", scope,
             amount_text((double)info->rethrows, UNIT_COUNT).text, info->rethrows == 1 ? "rethrow is" : "rethrows are");
}
