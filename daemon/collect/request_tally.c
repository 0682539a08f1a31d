#include "daemon/collect/request_tally.h"

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/profile/requests.h"

#include <math.h>

enum { BUCKET_SHIFT = 8, KEY_SHIFT = 24, MAX_ENTRIES = 65536 };

static int bucket_in(const struct map_entry *entry) {
    return (uint16_t)(entry->key >> BUCKET_SHIFT);
}

static uint32_t key_in(const struct map_entry *entry) {
    return (uint32_t)(entry->key >> KEY_SHIFT);
}

void request_tally_free(struct request_tally *tally) {
    map_free(&tally->heard);
    map_free(&tally->burst);
    map_free(&tally->latest);
    *tally = (struct request_tally){0};
}

size_t request_tally_bytes(const struct request_tally *tally) {
    return map_bytes(&tally->heard) + map_bytes(&tally->burst) + map_bytes(&tally->latest);
}

void request_tally_add(struct request_tally *tally, bool is_in_burst, uint32_t key, int64_t duration_ns,
                       unsigned marks) {
    struct map *counts = is_in_burst ? &tally->burst : &tally->heard;
    uint64_t unnamed = (uint64_t)request_bucket(duration_ns) << BUCKET_SHIFT | marks;
    uint64_t *count = map_insert_within(counts, (uint64_t)key << KEY_SHIFT | unnamed, MAX_ENTRIES);
    if (count == NULL)
        count = map_insert(counts, (uint64_t)REQUEST_KEY_OTHER_ROUTES << KEY_SHIFT | unnamed);
    if (count != NULL)
        ++*count;
}

void request_tally_end_burst(struct request_tally *tally, int64_t length_ns, int64_t cohort_ns) {
    map_free(&tally->latest);
    tally->latest = tally->burst;
    tally->burst = (struct map){0};
    tally->latest_ns = length_ns;
    tally->latest_cohort_ns = cohort_ns;
}

static double rate_of(const struct request_tally *tally, const struct map_entry *entry) {
    double whole_seconds = clock_seconds(tally->latest_ns) - request_bucket_ms(bucket_in(entry)) / 1000;
    bool is_unfinished = (entry->key & MARK_UNFINISHED) != 0;
    return (double)entry->value / fmax(is_unfinished ? 0 : whole_seconds, clock_seconds(tally->latest_cohort_ns));
}

static void give(const struct request_names *names, struct window *windows, const struct map_entry *entry, double count,
                 bool is_estimate) {
    const struct {
        bool applies;
        int at;
    } points[] = {
        {true, bucket_in(entry)},
        {is_estimate, REQUEST_TALLY_ESTIMATED},
        {(entry->key & MARK_ERROR) != 0, REQUEST_TALLY_ERRORS},
        {(entry->key & MARK_UNFINISHED) != 0, REQUEST_TALLY_UNFINISHED},
        {(entry->key & MARK_NO_STATUS) != 0, REQUEST_TALLY_NO_STATUS},
    };
    char labels[REQUEST_LABELS_SIZE];
    request_labels(request_name_is_outbound(names, key_in(entry)), request_name_text(names, key_in(entry)), labels);
    struct series_key key = {SERIES_REQUEST_TIMES, labels, SERIES_DISTRIBUTION};
    for (struct window *window = windows; window != NULL; window = window->next)
        for (size_t i = 0; i < ARRAY_LENGTH(points) && window->state == WINDOW_OPEN; i++)
            if (points[i].applies)
                (void)series_set_add(&window->series, key, (struct series_point){points[i].at, count});
}

void request_tally_flush(struct request_tally *tally, const struct request_names *names, struct window *windows,
                         int64_t time_ns) {
    for (const struct map_entry *entry = NULL; (entry = map_next(&tally->heard, entry)) != NULL;)
        give(names, windows, entry, (double)entry->value, false);
    map_free(&tally->heard);
    if (tally->estimated_ns == 0 || tally->latest_ns == 0 || time_ns <= tally->estimated_ns)
        return;
    double seconds = clock_seconds(time_ns - tally->estimated_ns);
    for (const struct map_entry *entry = NULL; (entry = map_next(&tally->latest, entry)) != NULL;)
        give(names, windows, entry, seconds * rate_of(tally, entry), true);
    tally->estimated_ns = time_ns;
}
