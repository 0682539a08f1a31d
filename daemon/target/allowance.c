#include "daemon/target/allowance.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/profile_type.h"

#include <math.h>

#define AMPLE_OVERHEAD 0.02
#define COSTLY_TYPES (PROFILE_BIT(PROFILE_WALL) | PROFILE_BIT(PROFILE_AWAIT))

/* Of one core, or of a smaller quota. A change replaces sessions, so a brief spike makes none. Attaching is such a
 * spike, which is why the load starts from nothing. */
#define BUSY_LOAD 0.35
#define CALM_LOAD 0.25
#define MEMORY_SECONDS 10.0

void allowance_see(struct allowance *allowance, double busy_cores, double limit_cores, int64_t now_ns) {
    double load = MIN(busy_cores / (limit_cores > 0 ? MIN(limit_cores, 1) : 1), 1);
    double kept = allowance->seen_ns != 0 ? exp(-clock_seconds(now_ns - allowance->seen_ns) / MEMORY_SECONDS) : 1;
    allowance->load = kept * allowance->load + (1 - kept) * load;
    allowance->seen_ns = now_ns;
    allowance->is_busy = allowance->load > (allowance->is_busy ? CALM_LOAD : BUSY_LOAD);
}

double allowance_overhead(const struct allowance *allowance, const struct settings *settings) {
    bool is_strict =
        settings_was_given(settings, "overhead") || (allowance->is_busy && (settings->types & COSTLY_TYPES) == 0);
    return is_strict ? settings->overhead : MAX(settings->overhead, AMPLE_OVERHEAD);
}
