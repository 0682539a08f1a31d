#include "daemon/proc/pagemap.h"

#include "base/macros.h"
#include "daemon/proc/memory_areas.h"
#include "daemon/proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_MAPS_BYTES (32 * MIB)
#define MAX_COUNTED_BYTES (UINT64_C(128) << 30) /* of address space; past it, only the listed pages are read */

#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)
#define ENTRY_GUARD (UINT64_C(1) << 58)
#define ENTRY_NOT_ANONYMOUS (UINT64_C(1) << 61)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_PRESENT (UINT64_C(1) << 63)

enum { CHUNK_PAGES = 512 };

struct walk {
    int fd;
    uint64_t page_bytes;
    struct page_look *look;
    size_t next; /* of its addresses */
};

static enum page_state state_of(enum area_kind kind, uint64_t entry) {
    if ((entry & (ENTRY_PRESENT | ENTRY_SWAPPED)) == 0 || (entry & ENTRY_GUARD) != 0)
        return PAGE_GONE;
    if (kind != AREA_PRIVATE)
        return PAGE_HELD;
    if ((entry & ENTRY_NOT_ANONYMOUS) != 0)
        return PAGE_GONE;
    return (entry & (ENTRY_SWAPPED | ENTRY_EXCLUSIVE)) != 0 ? PAGE_HELD : PAGE_BORROWED;
}

static enum memory_use use_of(enum area_kind kind) {
    return kind == AREA_STACK ? USE_STACKS : kind == AREA_CODE ? USE_CODE : USE_NATIVE;
}

static bool is_counted(const struct memory_area *area) {
    return area->kind == AREA_CODE ? !area->is_reserved
                                   : area->is_writable && area->kind != AREA_HEAP && area->kind != AREA_FILE;
}

static int read_chunk(struct walk *walk, const struct memory_area *area, uint64_t start, uint64_t end) {
    uint64_t entries[CHUNK_PAGES];
    size_t count = (end - start) / walk->page_bytes;
    ssize_t size =
        pread(walk->fd, entries, count * sizeof *entries, (off_t)(start / walk->page_bytes * sizeof *entries));
    if (size != (ssize_t)(count * sizeof *entries))
        return size < 0 ? -errno : -ESRCH;
    struct page_look *look = walk->look;
    for (; walk->next < look->count && look->addresses[walk->next] < end; walk->next++)
        if (use_of(area->kind) == USE_NATIVE)
            look->states[walk->next] =
                state_of(area->kind, entries[(look->addresses[walk->next] - start) / walk->page_bytes]);
    for (size_t i = 0; i < count; i++)
        if (state_of(area->kind, entries[i]) == PAGE_HELD)
            look->held_bytes[use_of(area->kind)] += (int64_t)walk->page_bytes;
    return 0;
}

/* Reads all of an area that is counted, and of another only around the listed pages. */
static int read_area(struct walk *walk, const struct memory_area *area) {
    const struct page_look *look = walk->look;
    bool is_whole = look->has_totals && is_counted(area);
    while (walk->next < look->count && look->addresses[walk->next] < area->start)
        walk->next++;
    int code = 0;
    for (uint64_t start = area->start, end; start < area->end && code == 0; start = end) {
        if (!is_whole && (walk->next == look->count || look->addresses[walk->next] >= area->end))
            break;
        start = is_whole ? start : look->addresses[walk->next];
        end = MIN(area->end, start + CHUNK_PAGES * walk->page_bytes);
        code = read_chunk(walk, area, start, end);
    }
    return code;
}

static int read_areas(struct walk *walk, const struct memory_areas *areas) {
    if (areas->has_segments)
        return -ENOTSUP;
    if (areas->heap.end == 0)
        return areas->count > 0 ? -ENODATA : -ESRCH;
    uint64_t counted_bytes = 0;
    for (size_t i = 0; i < areas->count; i++)
        counted_bytes += is_counted(&areas->items[i]) ? areas->items[i].end - areas->items[i].start : 0;
    walk->look->has_totals = counted_bytes <= MAX_COUNTED_BYTES;
    walk->look->heap = areas->heap;
    int code = 0;
    for (size_t i = 0; i < areas->count && code == 0; i++)
        if (areas->items[i].kind != AREA_HEAP && areas->items[i].kind != AREA_FILE)
            code = read_area(walk, &areas->items[i]);
    uint64_t entry = 0; /* the map of a process that has ended meanwhile is cut short */
    return code == 0 && pread(walk->fd, &entry, sizeof entry, 0) <= 0 ? -ESRCH : code;
}

static int compare_addresses(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

int pagemap_look(pid_t pid, struct page_look *look) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/pagemap", pid);
    struct walk walk = {open(path, O_RDONLY | O_CLOEXEC), (uint64_t)sysconf(_SC_PAGESIZE), look, 0};
    if (walk.fd < 0)
        return errno == ENOENT && access("/proc/self/pagemap", F_OK) == 0 ? -ESRCH : -errno;
    qsort(look->addresses, look->count, sizeof *look->addresses, compare_addresses);
    memset(look->states, PAGE_GONE, look->count);
    memset(look->held_bytes, 0, sizeof look->held_bytes);
    char *maps = NULL;
    size_t size = 0;
    struct memory_areas areas = {.heap = look->heap};
    int code = procfs_read_file(pid, "maps", MAX_MAPS_BYTES, &maps, &size);
    if (code == 0)
        code = size == MAX_MAPS_BYTES              ? -E2BIG
               : !memory_areas_parse(&areas, maps) ? -ENOMEM
                                                   : read_areas(&walk, &areas);
    memory_areas_free(&areas);
    free(maps);
    close(walk.fd);
    return code;
}
