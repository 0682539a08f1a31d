/* Garbage makes memory go up and down, so each part of a stretch is judged by its lowest reading, its floor. */
#include "daemon/findings/growth.h"

#include "base/macros.h"

#include <math.h>
#include <stdlib.h>

enum { PARTS = 5, LEAST_POINTS = PARTS + 1 };

#define LEAST_SHARE 0.1      /* of the size at the start */
#define LEAST_PART_PACE 0.25 /* of the mean pace */
#define LEAST_LAST_PACE 0.5  /* likewise, in the last third */

struct point {
    size_t step;
    double bytes;
};

static struct point floor_of(const struct point *points, size_t first, size_t end) {
    struct point lowest = points[first];
    for (size_t i = first + 1; i < end; i++)
        lowest = points[i].bytes <= lowest.bytes ? points[i] : lowest;
    return lowest;
}

/* The last floor is that of the very end, so that a plateau shows as soon as it is one part long. */
static bool grows(const struct point *points, size_t count, double least_bytes, struct growth *growth) {
    size_t tail = MAX(count / (3 * (size_t)PARTS), 1);
    double floors[PARTS + 1];
    for (size_t part = 0; part < PARTS; part++)
        floors[part] = floor_of(points, (count - tail) * part / PARTS, (count - tail) * (part + 1) / PARTS).bytes;
    floors[PARTS] = floor_of(points, count - tail, count).bytes;
    double gain = floors[PARTS] - floors[0];
    if (gain < fmax(least_bytes, LEAST_SHARE * floors[0]))
        return false;
    int slow_parts = 0;
    for (size_t part = 1; part <= PARTS; part++) {
        bool is_slow = floors[part] - floors[part - 1] < LEAST_PART_PACE * gain / PARTS;
        slow_parts += is_slow ? (part == 1 || part == PARTS ? 2 : 1) : 0;
    }
    if (slow_parts > 1)
        return false;
    *growth = (struct growth){{points[0].step, points[count - 1].step + 1}, floors[0], points[count - 1].bytes};
    return true;
}

/* A cache that has filled can end on a rising floor, but its highs hardly rise any more. */
static bool still_sets_highs(const struct point *points, size_t count, double gain) {
    size_t last_third = points[count - 1].step - (points[count - 1].step - points[0].step) / 3;
    double highs[2] = {-INFINITY, -INFINITY};
    for (size_t i = 0; i < count; i++)
        highs[points[i].step > last_third] = fmax(highs[points[i].step > last_third], points[i].bytes);
    return highs[1] - highs[0] >= LEAST_LAST_PACE * gain / 3;
}

/* Memory that wanders has rising stretches too, but they end where it has lately been. */
static bool ends_above_the_past(const struct point *points, size_t first, size_t count, double least_bytes) {
    enum { PAST_LENGTHS = 5 };
    double end_bytes = points[count - 1].bytes;
    for (size_t i = first - MIN(first, PAST_LENGTHS * (count - first)); i < first; i++)
        if (points[i].bytes > end_bytes - least_bytes / 2)
            return false;
    return true;
}

/* A leak that comes with requests rests while there are none. */
static size_t end_of_work(const struct chart *chart) {
    size_t end = chart->count;
    while (end > 0 && !(chart->steps[end - 1].values[VITAL_REQUESTS] >= 1))
        end--;
    return end;
}

static bool find_until(const struct chart *chart, const struct growth_search *search, size_t end, struct point *points,
                       struct growth *growth) {
    size_t count = 0;
    for (size_t step = 0; step < end; step++) {
        const float *values = chart->steps[step].values;
        if (!isnan(values[search->channel]) && (search->only_with < 0 || values[search->only_with] > 0))
            points[count++] = (struct point){step, values[search->channel]};
    }
    for (size_t length = count; length >= LEAST_POINTS; length -= howmany(length, 10)) {
        const struct point *first = points + count - length;
        if ((int64_t)(points[count - 1].step + 1 - first->step) * chart->step_ms < search->least_ms)
            break;
        if (grows(first, length, search->least_bytes, growth) &&
            still_sets_highs(first, length, growth->to_bytes - growth->from_bytes) &&
            ends_above_the_past(points, count - length, count, search->least_bytes))
            return true;
    }
    return false;
}

bool growth_find(const struct chart *chart, const struct growth_search *search, struct growth *growth) {
    struct point *points = calloc(chart->count + 1, sizeof *points);
    bool is_found = points != NULL && (find_until(chart, search, chart->count, points, growth) ||
                                       find_until(chart, search, end_of_work(chart), points, growth));
    free(points);
    return is_found;
}
