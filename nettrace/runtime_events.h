/*
 * The layouts of the runtime's own events, which the stream does not describe.
 *
 * A decoder returns false if the payload is too short for its version, and accepts a longer one. Fields that a version
 * lacks are 0. Strings and lists are borrowed from the payload.
 */
#ifndef DOTPROF_NETTRACE_RUNTIME_EVENTS_H
#define DOTPROF_NETTRACE_RUNTIME_EVENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/text.h"
#include "base/text_decoder.h"

/* Keywords of the runtime provider. They pass 32 bits, so they cannot be an enum. */
#define RUNTIME_KEYWORD_GC UINT64_C(0x1)
#define RUNTIME_KEYWORD_LOADER UINT64_C(0x8)
#define RUNTIME_KEYWORD_JIT UINT64_C(0x10)
#define RUNTIME_KEYWORD_THREAD_LIVES UINT64_C(0x800)
#define RUNTIME_KEYWORD_CONTENTION UINT64_C(0x4000)
#define RUNTIME_KEYWORD_EXCEPTION UINT64_C(0x8000)
#define RUNTIME_KEYWORD_THREADING UINT64_C(0x10000)
#define RUNTIME_KEYWORD_IL_MAPS UINT64_C(0x20000)
#define RUNTIME_KEYWORD_TYPE UINT64_C(0x80000)
#define RUNTIME_KEYWORD_HEAP_DUMP UINT64_C(0x100000)
#define RUNTIME_KEYWORD_OBJECT_ALLOCATION_HIGH UINT64_C(0x200000)
#define RUNTIME_KEYWORD_SURVIVAL UINT64_C(0x400000)
#define RUNTIME_KEYWORD_HEAP_COLLECT UINT64_C(0x800000) /* forces a collection */
#define RUNTIME_KEYWORD_TYPE_NAMES UINT64_C(0x1000000)
#define RUNTIME_KEYWORD_OBJECT_ALLOCATION_LOW UINT64_C(0x2000000)
#define RUNTIME_KEYWORD_WAIT_HANDLE UINT64_C(0x40000000000)
#define RUNTIME_KEYWORD_ALLOCATION_SAMPLING UINT64_C(0x80000000000)

/* Keywords of the rundown provider. */
#define RUNDOWN_KEYWORD_MODULES UINT64_C(0x8)
#define RUNDOWN_KEYWORD_JIT_METHODS UINT64_C(0x10)
#define RUNDOWN_KEYWORD_PRECOMPILED_METHODS UINT64_C(0x20)
#define RUNDOWN_KEYWORD_END UINT64_C(0x100)
#define RUNDOWN_KEYWORD_THREADS UINT64_C(0x10000)
#define RUNDOWN_KEYWORD_IL_MAPS UINT64_C(0x20000)

enum runtime_level {
    RUNTIME_LEVEL_INFORMATIONAL = 4,
    RUNTIME_LEVEL_VERBOSE = 5,
};

/* Ids overlap between providers. These are NETTRACE_PROVIDER_RUNTIME's. */
enum runtime_event_id {
    RUNTIME_EVENT_GC_START = 1,
    RUNTIME_EVENT_GC_TRIGGERED = 35,
    RUNTIME_EVENT_GC_END = 2,
    RUNTIME_EVENT_GC_RESTART_END = 3,
    RUNTIME_EVENT_GC_HEAP_STATS = 4,
    RUNTIME_EVENT_GC_RESTART_BEGIN = 7,
    RUNTIME_EVENT_GC_SUSPEND_END = 8,
    RUNTIME_EVENT_GC_SUSPEND_BEGIN = 9,
    RUNTIME_EVENT_ALLOCATION_TICK = 10,
    RUNTIME_EVENT_BULK_TYPE = 15,
    RUNTIME_EVENT_OBJECT_ALLOCATION_HIGH = 20,
    RUNTIME_EVENT_GC_SURVIVING_RANGES = 21,
    RUNTIME_EVENT_GC_MOVED_RANGES = 22,
    RUNTIME_EVENT_GC_GENERATION_RANGE = 23,
    RUNTIME_EVENT_OBJECT_ALLOCATION_LOW = 32,
    RUNTIME_EVENT_POOL_ADJUSTMENT = 55,
    RUNTIME_EVENT_WORKER_WAIT = 57,
    RUNTIME_EVENT_EXCEPTION_THROWN = 80,
    RUNTIME_EVENT_CONTENTION_START = 81,
    RUNTIME_EVENT_THREAD_CREATED = 85,
    RUNTIME_EVENT_CONTENTION_STOP = 91,
    RUNTIME_EVENT_METHOD_UNLOAD = 142,
    RUNTIME_EVENT_METHOD_LOAD_VERBOSE = 143,
    RUNTIME_EVENT_METHOD_UNLOAD_VERBOSE = 144,
    RUNTIME_EVENT_MODULE_LOAD = 152,
    RUNTIME_EVENT_MODULE_UNLOAD = 153,
    RUNTIME_EVENT_ASSEMBLY_LOAD = 154,
    RUNTIME_EVENT_ASSEMBLY_UNLOAD = 155,
    RUNTIME_EVENT_IL_MAP = 190,
    RUNTIME_EVENT_GC_PER_HEAP_HISTORY = 204,
    RUNTIME_EVENT_WAIT_HANDLE_START = 301,
    RUNTIME_EVENT_WAIT_HANDLE_STOP = 302,
    RUNTIME_EVENT_ALLOCATION_SAMPLED = 303,
};

/* NETTRACE_PROVIDER_RUNDOWN's. */
enum rundown_event_id {
    RUNDOWN_EVENT_METHOD_VERBOSE = 144,
    RUNDOWN_EVENT_COMPLETE = 146,
    RUNDOWN_EVENT_BEGIN = 148,
    RUNDOWN_EVENT_IL_MAP = 150,
    RUNDOWN_EVENT_MODULE = 154,
    RUNDOWN_EVENT_ASSEMBLY = 156,
    RUNDOWN_EVENT_THREAD = 159,
    RUNDOWN_EVENT_INFORMATION = 187,
};

/* NETTRACE_PROVIDER_SAMPLER's. */
enum sampler_event_id {
    SAMPLER_EVENT_THREAD_SAMPLE = 0,
};

/* NETTRACE_EVENTPIPE_PROVIDER's. */
enum eventpipe_event_id {
    EVENTPIPE_EVENT_PROCESS_INFO = 1,
};

struct runtime_payload {
    const uint8_t *bytes;
    uint32_t size;
    uint32_t version;      /* of the event */
    uint32_t pointer_size; /* of the stream */
};

/* Code */

enum runtime_method_flag {
    RUNTIME_METHOD_DYNAMIC = 0x1,
    RUNTIME_METHOD_JITTED = 0x8,
    RUNTIME_METHOD_STUB = 0x10, /* only `name` means anything */
};

enum runtime_tier {
    TIER_UNKNOWN,
    TIER_MINIMAL, /* optimisation is off, as in a Debug build */
    TIER_OPTIMIZED,
    TIER_0,
    TIER_1,
    TIER_1_OSR, /* takes over from a running loop, on top of its tier-0 frame */
    TIER_0_INSTRUMENTED,
    TIER_1_INSTRUMENTED,
};

static inline enum runtime_tier runtime_tier_of(uint32_t method_flags) {
    return (enum runtime_tier)(method_flags >> 7 & 7);
}

struct runtime_method {
    uint64_t method_id;
    uint64_t module_id;
    uint64_t address;
    uint32_t size;
    uint32_t token;
    uint32_t flags;
    struct utf16 type_name; /* the three are empty unless the event is a verbose one */
    struct utf16 name;
    struct utf16 signature;
};

/* The verbose load, unload and rundown events. */
bool runtime_method_decode(const struct runtime_payload *payload, struct runtime_method *method);
/* Their brief forms, which have no names. */
bool runtime_method_brief_decode(const struct runtime_payload *payload, struct runtime_method *method);

/* Which IL each piece of a JIT-compiled body comes from. It names the method, but not which of its bodies. */
struct runtime_il_map {
    uint64_t method_id;
    bool is_usable; /* false if the runtime has cut it, or the IL is no longer the assembly's own */
    uint32_t count;
    const uint8_t *il_offsets; /* both are `count` unaligned 32-bit numbers */
    const uint8_t *native_offsets;
};

bool runtime_il_map_decode(const struct runtime_payload *payload, struct runtime_il_map *map);

enum runtime_module_flag {
    RUNTIME_MODULE_DYNAMIC = 0x4,
};

struct runtime_module {
    uint64_t module_id;
    uint32_t flags;
    struct utf16 path;     /* in the target's mount namespace; only a name if the module has no file */
    uint8_t pdb_guid[16];  /* all 0 if it was built without a PDB */
    struct utf16 pdb_path; /* where it was built */
};

bool runtime_module_decode(const struct runtime_payload *payload, struct runtime_module *module);

/* Of the load, unload and rundown events of an assembly. */
bool runtime_assembly_is_collectible(const struct runtime_payload *payload);

struct runtime_information {
    /* The VM's file version. Its major and minor are the product's from .NET 5 on; 3.1 calls itself 4.x. */
    uint16_t major, minor;
    struct utf16 runtime_path; /* of libcoreclr; in a shared framework, its folder is named after the version */
};

bool runtime_information_decode(const struct runtime_payload *payload, struct runtime_information *information);

/* Samples */

enum runtime_sample_kind {
    RUNTIME_SAMPLE_ERROR = 0,
    RUNTIME_SAMPLE_EXTERNAL = 1,
    RUNTIME_SAMPLE_MANAGED = 2,
};

struct runtime_sample {
    uint32_t kind;
};

bool runtime_sample_decode(const struct runtime_payload *payload, struct runtime_sample *sample);

/* Collections */

enum runtime_generation {
    RUNTIME_GENERATION_0,
    RUNTIME_GENERATION_1,
    RUNTIME_GENERATION_2,
    RUNTIME_GENERATION_LARGE,
    RUNTIME_GENERATION_PINNED,
    RUNTIME_GENERATION_COUNT,
};

enum runtime_gc_type {
    RUNTIME_GC_BLOCKING = 0,
    RUNTIME_GC_BACKGROUND = 1,
    RUNTIME_GC_FOREGROUND = 2, /* a blocking one of generation 0 or 1, during a background one */
};

struct runtime_gc_start {
    uint32_t number;
    uint32_t depth; /* the oldest generation collected */
    uint32_t reason;
    uint32_t type;
};

bool runtime_gc_start_decode(const struct runtime_payload *payload, struct runtime_gc_start *start);

struct runtime_gc_end {
    uint32_t number;
    uint32_t depth;
};

bool runtime_gc_end_decode(const struct runtime_payload *payload, struct runtime_gc_end *end);

enum runtime_suspend_reason {
    RUNTIME_SUSPEND_OTHER = 0, /* the sampler */
    RUNTIME_SUSPEND_GC = 1,
    RUNTIME_SUSPEND_GC_PREPARATION = 6, /* the later pauses of a background collection */
};

struct runtime_gc_suspend {
    uint32_t reason;
};

/* RUNTIME_EVENT_GC_SUSPEND_BEGIN. */
bool runtime_gc_suspend_decode(const struct runtime_payload *payload, struct runtime_gc_suspend *suspend);

struct runtime_gc_heap_stats {
    uint64_t size[RUNTIME_GENERATION_COUNT];
    uint64_t promoted[RUNTIME_GENERATION_COUNT];
};

bool runtime_gc_heap_stats_decode(const struct runtime_payload *payload, struct runtime_gc_heap_stats *stats);

struct runtime_generation_history {
    uint64_t size_before, free_list_before, free_objects_before;
    uint64_t size_after, free_list_after, free_objects_after;
};

struct runtime_gc_per_heap_history {
    uint32_t heap_index;
    uint32_t generation_count; /* at most RUNTIME_GENERATION_COUNT; 3.1 has no pinned heap */
    struct runtime_generation_history generations[RUNTIME_GENERATION_COUNT];
};

bool runtime_gc_per_heap_history_decode(const struct runtime_payload *payload,
                                        struct runtime_gc_per_heap_history *history);

struct runtime_gc_generation_range {
    uint32_t generation; /* not checked against RUNTIME_GENERATION_COUNT */
    uint64_t start;
    uint64_t used;
};

bool runtime_gc_generation_range_decode(const struct runtime_payload *payload,
                                        struct runtime_gc_generation_range *range);

/* A run of adjacent live objects. The two bases are equal if it did not move. */
struct runtime_gc_range {
    uint64_t old_base;
    uint64_t new_base;
    uint64_t length;
};

/* A list whose `count` entries are known to lie within the payload. Read them with runtime_gc_ranges_at. */
struct runtime_gc_ranges {
    uint32_t count;
    const uint8_t *entries;
    uint32_t pointer_size;
    bool moved;
};

bool runtime_gc_surviving_ranges_decode(const struct runtime_payload *payload, struct runtime_gc_ranges *ranges);
bool runtime_gc_moved_ranges_decode(const struct runtime_payload *payload, struct runtime_gc_ranges *ranges);
struct runtime_gc_range runtime_gc_ranges_at(const struct runtime_gc_ranges *ranges, uint32_t position);

/* Allocations */

struct runtime_allocation_tick {
    uint64_t amount; /* bytes of any type since the previous tick; the rest is about the object that crossed the line */
    uint64_t type_id;
    struct utf16 type_name;
    uint64_t address;
    uint64_t object_size; /* 0 before .NET 6 */
};

bool runtime_allocation_tick_decode(const struct runtime_payload *payload, struct runtime_allocation_tick *tick);

/* Each allocated byte is picked with a probability of one in this many. */
#define RUNTIME_ALLOCATION_SAMPLING_BYTES 102400

struct runtime_allocation_sampled {
    uint64_t type_id;
    struct utf16 type_name;
    uint64_t address;
    uint64_t object_size;
};

bool runtime_allocation_sampled_decode(const struct runtime_payload *payload,
                                       struct runtime_allocation_sampled *sampled);

/* RUNTIME_EVENT_OBJECT_ALLOCATION_HIGH and _LOW. The type's name comes in a RUNTIME_EVENT_BULK_TYPE. */
struct runtime_object_allocation {
    uint64_t address;
    uint64_t type_id;
    uint32_t object_count;
    uint64_t total_size;
};

bool runtime_object_allocation_decode(const struct runtime_payload *payload,
                                      struct runtime_object_allocation *allocation);

struct runtime_type {
    uint64_t type_id;
    uint64_t module_id;
    uint32_t token; /* in its module's metadata */
    uint32_t flags;
    struct utf16 name;
    uint64_t element_id; /* of an array; else 0 */
};

/* The types of one event that runtime_bulk_type_next has not yet given. */
struct runtime_bulk_type {
    uint32_t count;
    const uint8_t *bytes;
    size_t size;
};

bool runtime_bulk_type_decode(const struct runtime_payload *payload, struct runtime_bulk_type *types);
/* Returns false after the last type, or at one that is cut short. */
bool runtime_bulk_type_next(struct runtime_bulk_type *types, struct runtime_type *type);

/* Exceptions and waits */

struct runtime_exception {
    struct utf16 type_name;
    struct utf16 message; /* empty if the event has none. It can hold secrets */
};

bool runtime_exception_decode(const struct runtime_payload *payload, struct runtime_exception *exception);

/* Whether it is of a type that the processor can raise, in an instruction that is no call. */
bool runtime_exception_may_be_fault(const struct runtime_payload *payload);

struct runtime_contention_start {
    uint64_t lock_id;         /* this and the next are 0 before .NET 8 */
    uint64_t owner_thread_id; /* see numbers_lock_owners in base/runtime_traits.h */
};

bool runtime_contention_start_decode(const struct runtime_payload *payload, struct runtime_contention_start *start);

struct runtime_contention_stop {
    int64_t duration_ns; /* never negative; 0 if the event gives none, or none that makes sense */
};

bool runtime_contention_stop_decode(const struct runtime_payload *payload, struct runtime_contention_stop *stop);

#endif
