/* Whether an amount of memory keeps growing, up to its last reading. Pure. What has filled once and stopped does not.
 */
#ifndef DOTPROF_FINDINGS_GROWTH_H
#define DOTPROF_FINDINGS_GROWTH_H

#include "daemon/profile/chart.h"

struct growth_search {
    int channel;
    int only_with; /* a channel that must be above 0 for a step to count; or -1 */
    int64_t least_ms;
    double least_bytes;
};

struct growth {
    struct stretch stretch;
    double from_bytes;
    double to_bytes;
};

/* Gives the longest such stretch. False if there is none, or no memory to look. */
bool growth_find(const struct chart *chart, const struct growth_search *search, struct growth *growth);

#endif
