#include "daemon/profile/heap_growth.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/macros.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/merge.h"

/* A sampled object stands for about 100 kB, so a gain of one or two of them is chance. */
static const double MIN_GAIN_BYTES = 300e3;
static const double MIN_STOPPED_GAIN_BYTES = 1e6;

/* The running sum's value for each stack once a window has been added. Two neighbours differ by that window. */
struct snapshot {
    double hours; /* since the process's first window */
    int64_t *sums;
    size_t stack_count;
};

struct heap_growth {
    size_t limit_bytes;
    struct profile *rates;
    struct profile *stopped;
    size_t most_windows;
    bool has_past;

    /* The current process. Merging its windows gives each stack one index for all of them. */
    struct profile *sum;
    int64_t first_end_ns;
    bool began_empty;
    struct snapshot snapshots[HEAP_GROWTH_MAX_WINDOWS];
    size_t snapshot_count;
};

struct series {
    const double *hours;
    const double *bytes;
    size_t count;
};

struct heap_growth *heap_growth_new(enum profile_type type, size_t limit_bytes) {
    struct heap_growth *growth = calloc(1, sizeof *growth);
    if (growth == NULL)
        return NULL;
    growth->limit_bytes = limit_bytes;
    growth->rates = profile_new(type, limit_bytes);
    growth->stopped = profile_new(type, limit_bytes);
    if (growth->rates == NULL || growth->stopped == NULL) {
        heap_growth_free(growth);
        return NULL;
    }
    return growth;
}

static void forget_process(struct heap_growth *growth) {
    while (growth->snapshot_count > 0)
        free(growth->snapshots[--growth->snapshot_count].sums);
    profile_free(growth->sum);
    growth->sum = NULL;
    growth->began_empty = false;
}

void heap_growth_free(struct heap_growth *growth) {
    if (growth == NULL)
        return;
    forget_process(growth);
    profile_free(growth->rates);
    profile_free(growth->stopped);
    free(growth);
}

static bool is_lone_overflow(const struct profile *profile, size_t index) {
    struct profile_stack stack = profile_stack_at(profile, index);
    return stack.depth == 1 && strcmp(profile_frame_name(profile, stack.frames[0]), PROFILE_FRAME_OVERFLOW) == 0;
}

int heap_growth_add(struct heap_growth *growth, const struct profile *heap, struct error *err) {
    if (growth->snapshot_count == HEAP_GROWTH_MAX_WINDOWS)
        return 0;
    int64_t end_ns = profile_get_info(heap)->start_ns + profile_get_info(heap)->duration_ns;
    if (growth->sum == NULL) {
        growth->sum = profile_new(profile_get_type(growth->rates), growth->limit_bytes);
        growth->first_end_ns = end_ns;
    }
    struct profile_info *judged = profile_edit_info(growth->rates);
    judged->duration_ns = MAX(judged->duration_ns, end_ns - growth->first_end_ns);
    int64_t *sums = NULL;
    if (growth->sum != NULL && profile_merge(growth->sum, heap, err) == 0)
        sums = calloc(profile_stack_count(growth->sum) + 1, sizeof *sums);
    if (sums == NULL)
        return error_out_of_memory(err);
    size_t stack_count = profile_stack_count(growth->sum);
    /* A lone [overflow] has no fixed index, and would name no culprit. */
    if (stack_count > 0 && is_lone_overflow(growth->sum, stack_count - 1))
        stack_count--;
    for (size_t i = 0; i < stack_count; i++)
        sums[i] = profile_stack_at(growth->sum, i).value;
    growth->snapshots[growth->snapshot_count++] =
        (struct snapshot){(double)(end_ns - growth->first_end_ns) / 3600e9, sums, stack_count};
    return 0;
}

void heap_growth_begin_empty(struct heap_growth *growth) {
    growth->began_empty = true;
}

static struct series series_from(struct series series, size_t first) {
    return (struct series){series.hours + first, series.bytes + first, series.count - first};
}

/* From the last lowest point on: a leak may have begun, or been freed, within the range. */
static struct series series_since_low(struct series series) {
    size_t low = 0;
    for (size_t i = 1; i < series.count; i++)
        if (series.bytes[i] <= series.bytes[low])
            low = i;
    return series_from(series, low);
}

/* True if the last third lies above the first and still gains on the middle, which a cache that has filled does not. */
static bool series_keeps_growing(struct series series) {
    if (series.count < HEAP_GROWTH_MIN_WINDOWS)
        return false;
    size_t third = series.count / 3;
    double first_high = 0;
    double middle_high = 0;
    double last_low = INFINITY;
    for (size_t i = 0; i < series.count; i++) {
        if (i < third)
            first_high = fmax(first_high, series.bytes[i]);
        else if (i < series.count - third)
            middle_high = fmax(middle_high, series.bytes[i]);
        else
            last_low = fmin(last_low, series.bytes[i]);
    }
    double last = series.bytes[series.count - 1];
    double gain = last - series.bytes[0];
    return gain >= MIN_GAIN_BYTES && last_low > first_high && last - middle_high >= gain / 10;
}

/* True if nearly all of a gain has stayed throughout the last third. */
static bool series_keeps_gain(struct series series, double gain) {
    if (series.count < HEAP_GROWTH_MIN_WINDOWS || gain < MIN_STOPPED_GAIN_BYTES)
        return false;
    for (size_t i = series.count - MAX(series.count / 3, 2); i < series.count; i++)
        if (series.bytes[i] < series.bytes[series.count - 1] - gain / 4)
            return false;
    return true;
}

/* What has twice fallen by half of its present rise is a buffer that fills and empties. */
static bool series_is_cyclic(struct series series, double rise) {
    size_t falls = 0;
    double peak = 0;
    for (size_t i = 0; i < series.count; i++) {
        bool fell = series.bytes[i] < peak - rise / 2;
        falls += fell;
        peak = fell ? series.bytes[i] : fmax(peak, series.bytes[i]);
    }
    return falls >= 2;
}

/* Least squares. */
static double series_slope(struct series series) {
    double mean_hours = 0;
    for (size_t i = 0; i < series.count; i++)
        mean_hours += series.hours[i] / (double)series.count;
    double covariance = 0;
    double variance = 0;
    for (size_t i = 0; i < series.count; i++) {
        covariance += (series.hours[i] - mean_hours) * series.bytes[i];
        variance += (series.hours[i] - mean_hours) * (series.hours[i] - mean_hours);
    }
    return variance > 0 ? covariance / variance : 0;
}

static void add_stack(struct profile *into, const struct profile *sum, size_t index, double live_bytes, double value) {
    struct profile_stack stack = profile_stack_at(sum, index);
    uint32_t frames[PROFILE_MAX_DEPTH];
    for (size_t level = 0; level < stack.depth; level++)
        frames[level] = profile_copy_frame(into, sum, stack.frames[level]);
    profile_add(into, frames, stack.depth, (int64_t)fmin(live_bytes, 1e18), (int64_t)fmin(value, 1e18));
}

static void judge_stack(struct heap_growth *growth, size_t index) {
    double hours[HEAP_GROWTH_MAX_WINDOWS];
    double bytes[HEAP_GROWTH_MAX_WINDOWS];
    int64_t previous = 0;
    for (size_t i = 0; i < growth->snapshot_count; i++) {
        const struct snapshot *snapshot = &growth->snapshots[i];
        int64_t sum = index < snapshot->stack_count ? snapshot->sums[index] : 0;
        hours[i] = snapshot->hours;
        bytes[i] = (double)(sum - previous);
        previous = sum;
    }
    struct series whole = {hours, bytes, growth->snapshot_count};
    struct series series = series_since_low(whole);
    double last = series.bytes[series.count - 1];
    if (!series_keeps_growing(series) || series_is_cyclic(whole, last - series.bytes[0])) {
        double gain = last - (growth->began_empty ? 0 : bytes[0]);
        bool came_at_once = growth->began_empty && series.bytes[0] > 0;
        if (series_keeps_gain(came_at_once ? whole : series, gain) && !series_is_cyclic(whole, gain))
            add_stack(growth->stopped, growth->sum, index, last, gain);
        return;
    }
    /* The growth began at some unknown time after the low point, which would flatten the line. */
    double slope = series_slope(series.count > HEAP_GROWTH_MIN_WINDOWS ? series_from(series, 1) : series);
    if (slope > 0)
        add_stack(growth->rates, growth->sum, index, last, slope);
}

void heap_growth_end_process(struct heap_growth *growth) {
    if (growth->snapshot_count > growth->most_windows)
        growth->most_windows = growth->snapshot_count;
    growth->has_past |= !growth->began_empty;
    for (size_t i = 0; growth->snapshot_count > 0 && i < profile_stack_count(growth->sum); i++)
        judge_stack(growth, i);
    forget_process(growth);
}

void heap_growth_set_own_code(struct heap_growth *growth, const struct text_list *prefixes) {
    profile_set_own_code(growth->rates, prefixes);
    profile_set_own_code(growth->stopped, prefixes);
}

void heap_growth_drop_source_text(struct heap_growth *growth) {
    profile_drop_source_text(growth->rates);
    profile_drop_source_text(growth->stopped);
}

const struct profile *heap_growth_rates(const struct heap_growth *growth) {
    return growth->rates;
}

const struct profile *heap_growth_stopped(const struct heap_growth *growth) {
    return growth->stopped;
}

bool heap_growth_has_past(const struct heap_growth *growth) {
    return growth->has_past;
}

size_t heap_growth_window_count(const struct heap_growth *growth) {
    return growth->most_windows;
}

int heap_growth_filter(const struct heap_growth *growth, const struct profile_filter *filter, struct heap_growth **kept,
                       struct error *err) {
    struct heap_growth *copy = calloc(1, sizeof *copy);
    if (copy == NULL)
        return error_out_of_memory(err);
    copy->most_windows = growth->most_windows;
    copy->has_past = growth->has_past;
    int rc = profile_filter_apply(filter, growth->rates, &copy->rates, err);
    if (rc == 0)
        rc = profile_filter_apply(filter, growth->stopped, &copy->stopped, err);
    if (rc < 0)
        heap_growth_free(copy);
    else
        *kept = copy;
    return rc;
}
