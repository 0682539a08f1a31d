#include "daemon/profile/chart.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_REQUESTS_PER_SECOND 1

struct readings readings_none(void) {
    struct readings readings;
    for (int channel = 0; channel < CHART_CHANNELS; channel++)
        readings.values[channel] = NAN;
    return readings;
}

void readings_derive(struct readings *readings) {
    float *values = readings->values;
    if (values[VITAL_REQUESTS] >= LEAST_REQUESTS_PER_SECOND)
        values[CHART_CPU_PER_REQUEST] = values[VITAL_CPU] / values[VITAL_REQUESTS];
    values[CHART_OUTSIDE_HEAP] = values[VITAL_RESIDENT] - values[VITAL_COMMITTED];
}

struct readings readings_of_vitals(const struct vitals *vitals) {
    struct readings readings = readings_none();
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++)
        if (vitals_have(vitals, vital))
            readings.values[vital] = (float)vitals->values[vital];
    readings_derive(&readings);
    return readings;
}

bool chart_open(struct chart *chart, int64_t since_ms, int64_t until_ms, int64_t step_ms) {
    int64_t span_ms = MAX(until_ms - since_ms, 1);
    *chart = (struct chart){since_ms, .step_ms = MAX(step_ms, howmany(span_ms, CHART_MAX_STEPS))};
    size_t count = (size_t)howmany(span_ms, chart->step_ms);
    chart->steps = malloc(count * sizeof *chart->steps);
    for (; chart->steps != NULL && chart->count < count; chart->count++)
        chart->steps[chart->count] = readings_none();
    return chart->steps != NULL;
}

void chart_close(struct chart *chart) {
    free(chart->steps);
    free(chart->routes);
    free(chart->spans);
    free(chart->ages);
    *chart = (struct chart){0};
}

static size_t step_at(const struct chart *chart, int64_t time_ms) {
    int64_t end_ms = chart_time_ms(chart, chart->count);
    return (size_t)((CLAMP(time_ms, chart->start_ms, end_ms) - chart->start_ms) / chart->step_ms);
}

struct stretch chart_stretch(const struct chart *chart, int64_t since_ms, int64_t until_ms) {
    return (struct stretch){step_at(chart, since_ms), step_at(chart, until_ms + chart->step_ms - 1)};
}

/* A time fills the steps whose middle it holds, and one that holds none is blended into its own. */
void chart_fill(struct chart *chart, int channel, int64_t since_ms, int64_t until_ms, double value) {
    if (until_ms <= chart->start_ms || since_ms >= chart_time_ms(chart, chart->count))
        return;
    size_t first = step_at(chart, since_ms + chart->step_ms / 2);
    size_t end = step_at(chart, until_ms + chart->step_ms / 2);
    if (first >= end) {
        first = MIN(step_at(chart, since_ms + (until_ms - since_ms) / 2), chart->count - 1);
        end = first + 1;
    }
    bool is_peak = channel < VITAL_COUNT && vital_info((enum vital)channel)->is_peak;
    for (size_t step = first; step < end; step++) {
        float *place = &chart->steps[step].values[channel];
        *place = (float)(isnan(*place) ? value : is_peak ? fmax(*place, value) : (*place + value) / 2);
    }
}

void chart_add_reading(struct chart *chart, int channel, struct series_point reading) {
    if (reading.at < chart->start_ms || reading.at > chart_time_ms(chart, chart->count) + (int64_t)VITALS_GAP_MS)
        return;
    bool follows = (double)(reading.at - chart->read_ms[channel]) <= VITALS_GAP_MS;
    chart_fill(chart, channel, follows ? chart->read_ms[channel] : reading.at - (int64_t)VITALS_INTERVAL_MS, reading.at,
               reading.value);
    chart->read_ms[channel] = reading.at;
}

/* Requests */

struct route_span route_span_of(const struct request_row *row) {
    return (struct route_span){.count = (float)row->count,
                               .unfinished = (float)row->unfinished,
                               .p50_ms = (float)row->p50_ms,
                               .p90_ms = (float)row->p90_ms,
                               .max_ms = (float)row->max_ms,
                               .total_ms = (float)row->total_ms};
}

/* Sets `*route` to CHART_MAX_ROUTES past that limit. */
static bool find_route(struct chart *chart, const struct request_row *row, uint32_t *route) {
    bool is_outbound = strcmp(row->direction, "out") == 0;
    for (*route = 0; *route < chart->route_count; ++*route)
        if (chart->routes[*route].is_outbound == is_outbound && strcmp(chart->routes[*route].name, row->name) == 0)
            return true;
    if (*route == CHART_MAX_ROUTES)
        return true;
    if (!ARRAY_RESERVE(chart->routes, chart->route_capacity, chart->route_count + 1))
        return false;
    chart->routes[chart->route_count].is_outbound = is_outbound;
    text_copy(chart->routes[chart->route_count++].name, REQUEST_NAME_SIZE, row->name);
    return true;
}

static bool add_row(struct chart *chart, const struct request_row *row, int64_t since_ms, int64_t until_ms) {
    struct route_span span = route_span_of(row);
    span.since_ms = since_ms;
    span.until_ms = until_ms;
    if (!find_route(chart, row, &span.route))
        return false;
    if (span.route < CHART_MAX_ROUTES && row->count > 0 && chart->span_count < CHART_MAX_SPANS) {
        if (!ARRAY_RESERVE(chart->spans, chart->span_capacity, chart->span_count + 1))
            return false;
        chart->spans[chart->span_count++] = span;
    }
    if (span.route < CHART_MAX_ROUTES && row->oldest_seconds > 0 && chart->age_count < CHART_MAX_SPANS) {
        if (!ARRAY_RESERVE(chart->ages, chart->age_capacity, chart->age_count + 1))
            return false;
        chart->ages[chart->age_count++] = (struct route_age){row->oldest_at_ms, span.route, (float)row->oldest_seconds};
    }
    return true;
}

bool chart_add_requests(struct chart *chart, const struct series_set *set, int64_t since_ms, int64_t until_ms) {
    struct request_rows rows;
    bool has_memory = request_rows_of(set, &rows);
    for (size_t i = 0; has_memory && i < rows.count; i++)
        has_memory = add_row(chart, &rows.items[i], since_ms, until_ms);
    free(rows.items);
    return has_memory;
}

/* Sums */

double chart_mean(const struct chart *chart, struct stretch stretch, int channel) {
    double sum = 0;
    double count = 0;
    for (size_t step = stretch.first; step < stretch.end; step++) {
        float value = chart->steps[step].values[channel];
        sum += isnan(value) ? 0 : value;
        count += !isnan(value);
    }
    return count > 0 ? sum / count : NAN;
}

static double reduce(const struct chart *chart, struct stretch stretch, int channel, double (*pick)(double, double)) {
    double picked = NAN;
    for (size_t step = stretch.first; step < stretch.end; step++)
        picked = pick(picked, chart->steps[step].values[channel]);
    return picked;
}

double chart_max(const struct chart *chart, struct stretch stretch, int channel) {
    return reduce(chart, stretch, channel, fmax);
}

double chart_min(const struct chart *chart, struct stretch stretch, int channel) {
    return reduce(chart, stretch, channel, fmin);
}
