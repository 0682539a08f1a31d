#include "daemon/snapshot/estimate.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/runtime_traits.h"
#include "base/units.h"

#include <math.h>

/* tests/bench/bench_snapshot.py holds these against real pauses and peaks. */
#define PAUSE_BASE_NS (30 * NS_PER_MS)
#define PAUSE_NS_PER_OBJECT 200.0
#define PAUSE_NS_PER_REFERENCE 40.0
#define PAUSE_NS_PER_HEAP_BYTE 0.1 /* the collection may compact */
#define INSIDE_BASE_BYTES (8 * MIB)
#define INSIDE_BYTES_PER_OBJECT 30
#define INSIDE_BYTES_PER_REFERENCE 21 /* 12 in its event, and 8 while the runtime walks a large array */
#define OWN_BASE_BYTES (24 * MIB)
#define OWN_BYTES_PER_OBJECT 48
#define OWN_BYTES_PER_REFERENCE 12

#define SMALLEST_OBJECT_BYTES 24
#define FEWEST_OBJECTS 10000              /* the samples can miss so few */
#define LARGE_BYTES_PER_REFERENCE 32      /* a quarter of the large objects are taken to be arrays of references */
#define LARGEST_BUFFER_BYTES (4095 * MIB) /* the runtime counts it in 32 bits */
#define BLIND_BUFFER_FACTOR 2
#define BLIND_BUFFER_BYTES (256 * MIB)

static struct object_census worst_census(int64_t small_heap_bytes, int64_t large_heap_bytes) {
    int64_t objects = small_heap_bytes / SMALLEST_OBJECT_BYTES;
    return (struct object_census){objects, objects + large_heap_bytes / LARGE_BYTES_PER_REFERENCE};
}

struct snapshot_estimate snapshot_estimate(const struct snapshot_look *look, const struct heap_size *heap,
                                           int runtime_major) {
    int64_t heap_bytes = heap->is_known ? heap->bytes : look->anonymous_bytes;
    if (heap_bytes < 0)
        return (struct snapshot_estimate){0};
    struct object_census census =
        look->has_census ? look->census : worst_census(heap_bytes - heap->large_bytes, heap->large_bytes);
    int collections = runtime_traits(runtime_major)->dumps_in_one_collection ? 1 : 2;
    double cores = look->cores;
    double work_ns = collections *
                     (PAUSE_BASE_NS + PAUSE_NS_PER_OBJECT * (double)census.objects +
                      PAUSE_NS_PER_REFERENCE * (double)census.references + PAUSE_NS_PER_HEAP_BYTE * (double)heap_bytes);
    return (struct snapshot_estimate){
        .is_known = true,
        .collections = collections,
        .objects = MAX(census.objects, FEWEST_OBJECTS),
        .pause_ns = llround(cores > 0 && cores < 1 ? work_ns / cores : work_ns), /* one thread lists the heap */
        .inside_bytes = (int64_t)INSIDE_BASE_BYTES + INSIDE_BYTES_PER_OBJECT * census.objects +
                        INSIDE_BYTES_PER_REFERENCE * census.references,
        .own_bytes = (int64_t)OWN_BASE_BYTES + OWN_BYTES_PER_OBJECT * census.objects +
                     OWN_BYTES_PER_REFERENCE * census.references,
    };
}

/* A quarter of what is free is left to whatever else happens meanwhile. */
static struct room usable(const struct headroom *headroom) {
    if (!headroom->is_known)
        return (struct room){INT64_MAX, ""};
    struct room room = headroom->memory.free <= headroom->mappings.free ? headroom->memory : headroom->mappings;
    return (struct room){room.free == INT64_MAX ? INT64_MAX : room.free / 4 * 3, room.limit};
}

int64_t snapshot_usable_bytes(const struct headroom *own) {
    return usable(own).free;
}

uint64_t snapshot_buffer_bytes(const struct snapshot_estimate *estimate, const struct snapshot_rooms *rooms) {
    if (!estimate->is_known)
        return BLIND_BUFFER_BYTES;
    int64_t bytes =
        rooms->application.is_known ? usable(&rooms->application).free : BLIND_BUFFER_FACTOR * estimate->inside_bytes;
    double inside_share = (double)estimate->inside_bytes / (double)(estimate->inside_bytes + estimate->own_bytes);
    if (rooms->is_shared)
        bytes = MIN(bytes, (int64_t)(inside_share * (double)usable(&rooms->own).free));
    return (uint64_t)CLAMP(bytes, (int64_t)MIB, (int64_t)LARGEST_BUFFER_BYTES) / MIB * MIB;
}

int64_t snapshot_own_room_bytes(const struct snapshot_estimate *estimate, const struct snapshot_rooms *rooms) {
    int64_t inside_bytes = MIN(estimate->inside_bytes, (int64_t)snapshot_buffer_bytes(estimate, rooms));
    int64_t bytes = usable(&rooms->own).free;
    return rooms->is_shared && bytes != INT64_MAX ? MAX(bytes - inside_bytes, 0) : bytes;
}

static int refuse_memory(const char *who, int64_t bytes, struct room room, struct error *err) {
    return error_set(err, -EBUSY, "%s would need up to %s more memory, and %s can be spared under %s", who,
                     units_bytes(bytes).text, units_bytes(room.free).text, room.limit);
}

int snapshot_judge(const struct snapshot_estimate *estimate, const struct snapshot_rooms *rooms, int64_t max_pause_ns,
                   struct error *err) {
    if (!estimate->is_known)
        return error_set(err, -EBUSY, "the size of its heap cannot be had, so its cost is unknown");
    if (estimate->inside_bytes > usable(&rooms->application).free)
        return refuse_memory("the process", estimate->inside_bytes, usable(&rooms->application), err);
    int64_t own_bytes = estimate->own_bytes + (rooms->is_shared ? estimate->inside_bytes : 0);
    if (own_bytes > usable(&rooms->own).free)
        return refuse_memory(rooms->is_shared ? "the process and dotprof together" : "dotprof itself", own_bytes,
                             usable(&rooms->own), err);
    if (estimate->inside_bytes > (int64_t)LARGEST_BUFFER_BYTES)
        return error_set(err, -EBUSY, "its dump may be larger than the %s that the runtime can hold",
                         units_bytes(LARGEST_BUFFER_BYTES).text);
    if (estimate->pause_ns > max_pause_ns)
        return error_set(err, -EBUSY, "it could stop the process for %s, and --max-pause allows %s",
                         units_duration(estimate->pause_ns).text, units_duration(max_pause_ns).text);
    return 0;
}
