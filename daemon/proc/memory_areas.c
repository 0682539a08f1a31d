/* The GC reserves one range, cuts regions from its start, and commits the start of each. So the range is a run of
 * aligned writable mappings and the reserved rest of each, and ends in a large reserved one. */
#include "daemon/proc/memory_areas.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SMALLEST_REGION MIB
#define SMALLEST_FIRST_REGION (8 * MIB) /* it is a large one, of eight basic ones */
#define LARGEST_FIRST_REGION (32 * MIB)
#define ARENA_BYTES (64 * MIB) /* glibc's malloc reserves that much at a time, aligned to it */
#define LARGEST_GUARD (64 * KIB)
#define LARGEST_STACK (64 * MIB)
#define STACK_GRAIN (64 * KIB)

enum { LEAST_REGIONS = 2 };

static enum area_kind kind_of(const char *access, const char *path) {
    if ((access[2] == 'x' && path[0] == '\0') || text_starts_with(path, "/memfd:doublemapper"))
        return AREA_CODE;
    if (strcmp(path, "[stack]") == 0)
        return AREA_STACK;
    if (access[3] == 'p')
        return access[2] == 'x' ? AREA_FILE : AREA_PRIVATE;
    static const char *const IN_MEMORY[] = {"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "[anon_shmem:"};
    for (size_t i = 0; i < ARRAY_LENGTH(IN_MEMORY); i++)
        if (text_starts_with(path, IN_MEMORY[i]))
            return AREA_SHARED;
    return AREA_FILE;
}

static bool parse_area(const char *line, struct memory_area *area) {
    char access[5] = "";
    int path = 0;
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %*s %n", &area->start, &area->end, access, &path);
    if (path == 0 || area->end <= area->start)
        return false;
    area->kind = kind_of(access, line + path);
    area->is_anonymous = area->kind == AREA_PRIVATE && line[path] == '\0';
    area->is_writable = access[1] == 'w';
    area->is_reserved = text_starts_with(access, "---");
    return true;
}

static uint64_t size_of(const struct memory_area *area) {
    return area->end - area->start;
}

/* Whether the area before it is anonymous too, and touches it. */
static bool continues(const struct memory_areas *areas, size_t index) {
    const struct memory_area *area = &areas->items[index];
    return index > 0 && area->is_anonymous && area[-1].is_anonymous && area[-1].end == area->start;
}

static bool is_large_reserve(const struct memory_area *area) {
    return area->is_anonymous && area->is_reserved && size_of(area) > ARENA_BYTES;
}

static bool may_be_first_region(uint64_t start, uint64_t size) {
    return size >= SMALLEST_FIRST_REGION && size <= LARGEST_FIRST_REGION && (size & (size - 1)) == 0 &&
           start % size == 0;
}

/* The kernel joins the first region with a mapping that happens to end where it starts. 0 if that cannot be so. */
static uint64_t joined_region_start(const struct memory_area *area) {
    uint64_t size = LARGEST_FIRST_REGION;
    while (area[1].end - area->start < size && size > SMALLEST_FIRST_REGION)
        size /= 2;
    uint64_t start = area[1].end - size;
    return start > area->start && start < area->end && may_be_first_region(start, size) ? start : 0;
}

/* An arena can lie right before the range, and regions can look like one. They count if a first region lies before. */
static struct address_range regions_before(const struct memory_areas *areas, size_t last) {
    uint64_t start = 0;
    size_t regions = 0;
    bool is_past_arena = false;
    for (size_t i = last; continues(areas, i); i--) {
        const struct memory_area *area = &areas->items[i - 1];
        if (area->is_reserved)
            continue;
        if (area->start % SMALLEST_REGION != 0) {
            uint64_t joined = joined_region_start(area);
            regions += joined != 0;
            start = joined != 0 ? joined : start;
            break;
        }
        uint64_t size = area[1].end - area->start;
        is_past_arena |= i != last && area->start % ARENA_BYTES == 0 && size % ARENA_BYTES == 0;
        is_past_arena &= !may_be_first_region(area->start, size);
        regions += !is_past_arena;
        start = is_past_arena ? start : area->start;
    }
    return regions >= LEAST_REGIONS ? (struct address_range){start, areas->items[last].end} : (struct address_range){0};
}

static void find_regions(struct memory_areas *areas) {
    for (size_t i = 0; i < areas->count; i++) {
        struct address_range range =
            is_large_reserve(&areas->items[i]) ? regions_before(areas, i) : (struct address_range){0};
        if (range.end - range.start > areas->heap.end - areas->heap.start)
            areas->heap = range;
    }
}

/* A thread's stack, or that of its signals, has a guard below it. What malloc maps has no round size. The rest
 * of a full arena looks like a guard too, but ends where the next arena would start. */
static bool is_stack(const struct memory_areas *areas, size_t index) {
    const struct memory_area *area = &areas->items[index];
    if (!area->is_writable || !continues(areas, index) || !area[-1].is_reserved || size_of(area - 1) > LARGEST_GUARD)
        return false;
    if (area->start % ARENA_BYTES == 0)
        return false;
    uint64_t size = size_of(area);
    return size < STACK_GRAIN ||
           (size <= LARGEST_STACK && (size % STACK_GRAIN == 0 || (size + size_of(area - 1)) % STACK_GRAIN == 0));
}

/* What is committed bit by bit is often listed in parts. A region's first part can look like a stack, but a stack that
 * starts as round as a region ends so too. */
static bool is_further_part(const struct memory_areas *areas, size_t index) {
    const struct memory_area *area = &areas->items[index];
    if (!continues(areas, index) || !area->is_writable || !area[-1].is_writable)
        return false;
    return !is_stack(areas, index - 1) || (area[-1].start % SMALLEST_REGION == 0 && area->start % SMALLEST_REGION != 0);
}

static bool add_area(struct memory_areas *areas, struct memory_area area) {
    if (!ARRAY_RESERVE(areas->items, areas->capacity, areas->count + 1))
        return false;
    areas->items[areas->count] = area;
    if (is_further_part(areas, areas->count))
        areas->items[areas->count - 1].end = area.end;
    else
        areas->count++;
    return true;
}

static void classify(struct memory_areas *areas) {
    for (size_t i = 0; i < areas->count; i++) {
        struct memory_area *area = &areas->items[i];
        if (area->start < areas->heap.start)
            area->end = MIN(area->end, areas->heap.start);
        if (area->start >= areas->heap.start && area->start < areas->heap.end)
            area->kind = AREA_HEAP;
        else if (is_stack(areas, i))
            area->kind = AREA_STACK;
    }
}

bool memory_areas_parse(struct memory_areas *areas, char *maps) {
    uint64_t reached = 0;
    areas->has_segments = strstr(maps, "/libclrgc.so\n") != NULL;
    for (const char *line; (line = strsep(&maps, "\n")) != NULL;) {
        struct memory_area area = {0};
        if (!parse_area(line, &area) || area.end <= reached)
            continue;
        area.start = MAX(area.start, reached); /* the map changed while it was read */
        reached = area.end;
        if (!add_area(areas, area))
            return false;
    }
    find_regions(areas);
    classify(areas);
    return true;
}

void memory_areas_free(struct memory_areas *areas) {
    free(areas->items);
}
