#include "daemon/profile/series.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

const struct series *series_set_find(const struct series_set *set, const char *name, const char *labels) {
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->items[i].key.name, name) == 0 && strcmp(set->items[i].key.labels, labels) == 0)
            return &set->items[i];
    return NULL;
}

/* The name and the labels share one block. */
static struct series *find_or_add(struct series_set *set, struct series_key key) {
    const struct series *known = series_set_find(set, key.name, key.labels);
    if (known != NULL)
        return &set->items[known - set->items];
    if (set->count == SERIES_SET_MAX || !ARRAY_RESERVE(set->items, set->capacity, set->count + 1))
        return NULL;
    char *name = malloc(strlen(key.name) + strlen(key.labels) + 2);
    if (name == NULL)
        return NULL;
    char *labels = stpcpy(name, key.name) + 1;
    memcpy(labels, key.labels, strlen(key.labels) + 1);
    set->items[set->count] = (struct series){.key = {name, labels, key.kind}};
    return &set->items[set->count++];
}

static bool add_point(struct series *series, struct series_point point) {
    size_t place = 0;
    for (size_t high = series->count; place < high;) {
        size_t middle = place + (high - place) / 2;
        if (series->points[middle].at < point.at)
            place = middle + 1;
        else
            high = middle;
    }
    if (place < series->count && series->points[place].at == point.at) {
        series->points[place].value += point.value;
        return true;
    }
    if (series->count == SERIES_MAX_POINTS || !ARRAY_RESERVE(series->points, series->capacity, series->count + 1))
        return false;
    memmove(series->points + place + 1, series->points + place, (series->count++ - place) * sizeof point);
    series->points[place] = point;
    return true;
}

bool series_set_add(struct series_set *set, struct series_key key, struct series_point point) {
    struct series *series = find_or_add(set, key);
    return series != NULL && add_point(series, point);
}

bool series_set_merge(struct series_set *into, const struct series *series) {
    struct series *sum = find_or_add(into, series->key);
    bool has_all = sum != NULL;
    for (size_t i = 0; has_all && i < series->count; i++)
        has_all = add_point(sum, series->points[i]);
    return has_all;
}

size_t series_set_bytes(const struct series_set *set) {
    size_t bytes = set->capacity * sizeof *set->items;
    for (size_t i = 0; i < set->count; i++)
        bytes += set->items[i].capacity * sizeof(struct series_point) + strlen(set->items[i].key.labels);
    return bytes;
}

void series_set_free(struct series_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        free((char *)set->items[i].key.name);
        free(set->items[i].points);
    }
    free(set->items);
    *set = (struct series_set){0};
}
