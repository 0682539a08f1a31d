#include "daemon/target/request_totals.h"

#include "daemon/profile/requests.h"

#include <string.h>

enum { MAX_NAMES = 256 }; /* each is several series in somebody's Prometheus */

void request_totals_add(struct request_totals *totals, const struct series_set *window) {
    series_set_free(&totals->latest);
    for (size_t i = 0; i < window->count; i++) {
        const struct series *series = &window->items[i];
        if (strcmp(series->key.name, SERIES_REQUEST_TIMES) != 0)
            continue;
        (void)series_set_merge(&totals->latest, series);
        if (totals->all.count < MAX_NAMES ||
            series_set_find(&totals->all, series->key.name, series->key.labels) != NULL)
            (void)series_set_merge(&totals->all, series);
    }
}

size_t request_totals_bytes(const struct request_totals *totals) {
    return series_set_bytes(&totals->all) + series_set_bytes(&totals->latest);
}

void request_totals_free(struct request_totals *totals) {
    series_set_free(&totals->all);
    series_set_free(&totals->latest);
}
