/* The stacks and sums of one stretch of time. Windows can overlap, and each owns all that it refers to. */
#ifndef DOTPROF_COLLECT_WINDOW_H
#define DOTPROF_COLLECT_WINDOW_H

#include "base/page_state.h"
#include "daemon/collect/feed.h"
#include "daemon/collect/frames.h"
#include "daemon/collect/thread_capture.h"
#include "daemon/collect/thread_times.h"
#include "daemon/profile/process.h"
#include "daemon/profile/series.h"
#include "intern/stack_table.h"

struct profile;

/* What was seen in bursts is scaled up and what was seen continuously is not, so they are summed apart. */
enum listening { LISTENING_CONTINUOUSLY, LISTENING_IN_BURSTS, LISTENING_COUNT };

/* Where the merger stands: it runs behind the clock by which windows are opened and closed. */
enum window_state { WINDOW_AHEAD, WINDOW_OPEN, WINDOW_CLOSED };

/* What the runtime's own count says of the time in which a feed was limited to bursts. */
struct counted_total {
    double amount;
    double variance;
    int64_t limited_ns; /* that it covers */
    int64_t until_ns;   /* of the latest count */
};

/* What the latest look says of native memory, beside the sampled pages. */
struct native_totals {
    bool has_looked;
    bool has_gaps; /* faults have been lost, at some time */
    bool has_paused;
    bool lacks_totals;               /* the next two are unknown */
    int64_t older_bytes;             /* from before the first look */
    int64_t gained_bytes[USE_COUNT]; /* since then, that no sample stands for */
    int64_t page_bytes;
    int64_t samples;
};

struct window {
    struct window *next;
    enum window_state state;
    unsigned types;
    int64_t start_ns;
    int64_t end_ns; /* INT64_MAX until it is known */
    struct frames frames;
    struct stack_table stacks[PROFILE_TYPE_COUNT][LISTENING_COUNT];
    struct cached_stack *cache;
    struct feed_totals feeds[FEED_COUNT]; /* while open, the totals at its start; then its own */
    uint64_t events_lost[FEED_COUNT];
    struct counted_total counted[PROFILE_TYPE_COUNT];
    struct gc_summary gc;
    struct series_set series; /* readings are at ms from its start */
    struct thread_times thread_times;
    struct thread_capture threads;
    struct thread_capture gc_callers;
    unsigned incomplete_types; /* whose collectors had no room for something */
    int64_t heap_bytes;        /* the size of the heap at its end */
    uint64_t heap_restarts;
    struct native_totals native;
};

/* Each type gets an equal part of `limit_bytes`. NULL if out of memory. */
struct window *window_new(unsigned types, int64_t start_ns, struct symbols *symbols, size_t limit_bytes);
void window_free(struct window *window);
size_t window_bytes(const struct window *window);

/* How much of the time between the two lies in the window. */
int64_t window_overlap_ns(const struct window *window, int64_t from_ns, int64_t until_ns);

struct sample {
    struct raw_stack stack;
    uint32_t mark; /* below FRAME_RESERVED_BIT; keeps stacks apart, and comes back in named_stack */
    int64_t count;
    int64_t value;
};

void window_add(struct window *window, enum profile_type type, enum listening listening, const struct sample *sample);

/* A stack with no pending frame, free to be changed. */
struct named_stack {
    uint32_t *frames; /* leaf first, with room for FRAMES_MAX_DEPTH - 1 */
    size_t depth;
    uint32_t mark;
    int64_t count;
    int64_t value;
    const char *thread; /* this and the next are its labels; or NULL */
    const char *activity;
};

/* Returns false to leave the stack out. */
typedef bool stack_shaper(void *context, struct frames *frames, struct named_stack *stack);

/* The next three are for a window whose frames have settled. */

/* Shows every stack of a type to `visit`, whose changes and result are ignored. */
void window_visit(struct window *window, enum profile_type type, stack_shaper *visit, void *context);

struct window_drain {
    double burst_scale;  /* applied first, to the value of what was seen in bursts */
    stack_shaper *shape; /* may be NULL */
    void *context;
};

/* Moves the stacks of the profile's type into it, merging those that have become equal. That of a resumed
 * async method is cut to its own part. */
void window_drain(struct window *window, const struct window_drain *drain, struct profile *profile);

/* The same for what was heard in one way. */
void window_drain_part(struct window *window, enum listening listening, const struct window_drain *drain,
                       struct profile *profile);

/* Records in the profile how `feed` was listened to, and returns the scale that turns its bursts into full time. */
double window_describe_feed(const struct window *window, enum feed feed, struct profile *profile);

#endif
