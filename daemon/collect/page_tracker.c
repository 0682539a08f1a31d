#include "daemon/collect/page_tracker.h"

#include "base/buffer.h"
#include "base/macros.h"

#include <stdlib.h>

/* A part of a huge page can be given back, so it is followed at this many places. */
enum { PROBES_OF_HUGE_PAGE = 16 };

void page_tracker_free(struct page_tracker *tracker) {
    free(tracker->pages);
    map_free(&tracker->indexes);
}

size_t page_tracker_bytes(const struct page_tracker *tracker) {
    return tracker->capacity * sizeof *tracker->pages + map_bytes(&tracker->indexes);
}

static struct tracked_page *find(const struct page_tracker *tracker, uint64_t address) {
    const uint64_t *index = map_find(&tracker->indexes, address);
    return index != NULL ? &tracker->pages[*index] : NULL;
}

/* The last page takes its place. */
static void forget(struct page_tracker *tracker, struct tracked_page *page) {
    map_remove(&tracker->indexes, page->address);
    *page = tracker->pages[--tracker->count];
    uint64_t *index = map_find(&tracker->indexes, page->address);
    if (index != NULL)
        *index = (uint64_t)(page - tracker->pages);
}

/* A light page stays by chance, and then stands for those that did not. */
static bool survives_thinning(struct page_tracker *tracker, struct tracked_page *page) {
    if (page->bytes >= tracker->least_bytes)
        return true;
    bool survives = (int64_t)random_below(&tracker->random, (uint64_t)tracker->least_bytes) < page->bytes;
    page->bytes = tracker->least_bytes;
    return survives;
}

static void thin(struct page_tracker *tracker) {
    while (tracker->count > tracker->limit / 4 * 3) {
        tracker->least_bytes = 2 * MAX(tracker->least_bytes, (int64_t)tracker->page_bytes);
        for (size_t i = tracker->count; i-- > 0;)
            if (!survives_thinning(tracker, &tracker->pages[i]))
                forget(tracker, &tracker->pages[i]);
    }
}

static bool add(struct page_tracker *tracker, struct tracked_page page) {
    if (tracker->count >= tracker->limit)
        thin(tracker);
    if (!survives_thinning(tracker, &page) || !ARRAY_RESERVE(tracker->pages, tracker->capacity, tracker->count + 1) ||
        !map_put(&tracker->indexes, page.address, tracker->count))
        return false;
    tracker->pages[tracker->count++] = page;
    tracker->added++;
    return true;
}

static uint64_t probe_step(const struct page_tracker *tracker, struct page_touch touch) {
    return MAX(touch.page_bytes / PROBES_OF_HUGE_PAGE, tracker->page_bytes);
}

bool page_tracker_touch(struct page_tracker *tracker, struct page_touch touch, uint32_t weight) {
    for (uint64_t offset = 0; offset < touch.page_bytes; offset += tracker->page_bytes) {
        struct tracked_page *former = find(tracker, touch.address + offset);
        if (former != NULL)
            forget(tracker, former);
    }
    uint64_t step = probe_step(tracker, touch);
    bool is_followed = false;
    for (uint64_t offset = 0; offset < touch.page_bytes && weight > 0; offset += step)
        is_followed |= add(tracker, (struct tracked_page){touch.address + offset, touch.time_ns,
                                                          (int64_t)(step * weight), .stack = PAGE_NO_STACK});
    return is_followed;
}

static struct tracked_page *find_probe(const struct page_tracker *tracker, struct page_touch touch, uint64_t offset) {
    struct tracked_page *page = find(tracker, touch.address + offset);
    return page != NULL && page->touched_ns == touch.time_ns ? page : NULL;
}

bool page_tracker_has(const struct page_tracker *tracker, struct page_touch touch) {
    for (uint64_t offset = 0; offset < touch.page_bytes; offset += probe_step(tracker, touch))
        if (find_probe(tracker, touch, offset) != NULL)
            return true;
    return false;
}

void page_tracker_set_stack(struct page_tracker *tracker, struct page_touch touch, uint32_t stack) {
    for (uint64_t offset = 0; offset < touch.page_bytes; offset += probe_step(tracker, touch)) {
        struct tracked_page *page = find_probe(tracker, touch, offset);
        if (page != NULL)
            page->stack = stack;
    }
}

void page_tracker_forget_since(struct page_tracker *tracker, int64_t time_ns) {
    for (size_t i = tracker->count; i-- > 0;)
        if (tracker->pages[i].touched_ns >= time_ns)
            forget(tracker, &tracker->pages[i]);
}

bool page_tracker_begin_look(struct page_tracker *tracker, struct page_look *look) {
    look->addresses = calloc(tracker->count + 1, sizeof *look->addresses);
    look->states = calloc(tracker->count + 1, sizeof *look->states);
    if (look->addresses == NULL || look->states == NULL)
        return false;
    for (look->count = 0; look->count < tracker->count; look->count++)
        look->addresses[look->count] = tracker->pages[look->count].address;
    tracker->added = 0;
    return true;
}

int64_t page_tracker_end_look(struct page_tracker *tracker, const struct page_look *look) {
    int64_t held_bytes = 0;
    for (size_t i = 0; i < look->count; i++) {
        struct tracked_page *page = find(tracker, look->addresses[i]);
        if (page == NULL || page->touched_ns > look->time_ns)
            continue;
        page->is_held = look->states[i] == PAGE_HELD;
        held_bytes += page->is_held ? page->bytes : 0;
        if (look->states[i] == PAGE_GONE)
            forget(tracker, page);
    }
    if (tracker->count < tracker->limit / 4)
        tracker->least_bytes /= 2;
    return held_bytes;
}
