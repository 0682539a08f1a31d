/* The table of profile types. A new type is one row here, and one file in daemon/collect/types/ that defines
 * ID_COLLECTOR. A row is its ID, its name, and the fields of a struct profile_type_info. */
#ifndef DOTPROF_BASE_PROFILE_TYPES_H
#define DOTPROF_BASE_PROFILE_TYPES_H

/* clang-format off */
#define PROFILE_TYPES(ROW) \
    ROW(CPU, "cpu", .title = "CPU time", .short_title = "CPU", .counted = "samples", .unit = UNIT_NANOSECONDS, \
        .is_thread_time = true, .pprof = {"samples", "cpu", "nanoseconds", "cpu", "nanoseconds"}, \
        .pyroscope_name = "process_cpu") \
    ROW(WALL, "wall", .title = "Wall-clock time", .short_title = "Wall time", .counted = "samples", \
        .unit = UNIT_NANOSECONDS, .is_thread_time = true, \
        .pprof = {"samples", "wall", "nanoseconds", "wall", "nanoseconds"}, .pyroscope_name = "wall") \
    ROW(ALLOC, "alloc", .title = "Allocated memory", .short_title = "Allocation", .counted = "objects", \
        .unit = UNIT_BYTES, .ends_in_type = true, \
        .pprof = {"alloc_objects", "alloc_space", "bytes", "space", "bytes"}, .pyroscope_name = "memory") \
    ROW(HEAP, "heap", .title = "Live heap", .short_title = "Live heap", .counted = "objects", .unit = UNIT_BYTES, \
        .is_level = true, .ends_in_type = true, \
        .pprof = {"inuse_objects", "inuse_space", "bytes", "space", "bytes"}, .pyroscope_name = "memory") \
    ROW(EXCEPTIONS, "exceptions", .title = "Exceptions thrown", .short_title = "Exceptions", .counted = "throws", \
        .unit = UNIT_COUNT, .ends_in_type = true, \
        .pprof = {NULL, "exceptions", "count", "exceptions", "count"}, .pyroscope_name = "exception") \
    ROW(LOCKS, "locks", .title = "Lock wait time", .short_title = "Lock waits", .counted = "waits", \
        .unit = UNIT_NANOSECONDS, .pprof = {"contentions", "delay", "nanoseconds", "contentions", "count"}, \
        .pyroscope_name = "mutex") \
    ROW(AWAIT, "await", .title = "Time spent awaiting", .short_title = "Awaits", .counted = "waits", \
        .unit = UNIT_NANOSECONDS, .pprof = {"awaits", "await", "nanoseconds", "awaits", "count"}, \
        .pyroscope_name = "await") \
    ROW(NATIVE, "native", .title = "Native memory", .short_title = "Native", .counted = "pages", .unit = UNIT_BYTES, \
        .is_level = true, .pprof = {"native_pages", "native_space", "bytes", "space", "bytes"}, \
        .pyroscope_name = "memory")
/* clang-format on */

#endif
