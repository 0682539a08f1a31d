/* A collector turns events into the samples of one profile type. It does no I/O, so a file, a test and a live process
 * run the same code. A new type is one such file and one row in base/profile_types.h. */
#ifndef DOTPROF_COLLECT_COLLECTOR_H
#define DOTPROF_COLLECT_COLLECTOR_H

#include "base/error.h"
#include "daemon/collect/bursts.h"
#include "daemon/collect/code_events.h"
#include "daemon/collect/thread_census.h"
#include "daemon/profile/profile.h"

struct collect_limits {
    size_t stack_table_bytes; /* per window, and for the stacks of tracked objects */
    size_t tracked_objects;
    size_t method_names_bytes;
    size_t merger_bytes;
};

/* What the collectors of one process share. The pipeline owns it. */
struct collect_context {
    struct collect_limits limits;
    struct code_events code;
    struct feeds feeds;
    struct gc_stats *gc;
    struct requests *requests;
    struct thread_census writers;
    struct text_decoder decoder;
    struct window *windows;
    struct native_memory *native; /* the state of that collector; NULL while no window has the type */
    struct burst_memory *bursts;  /* by type */
    bool keeps_exception_details; /* their messages and routes */
    bool reads_thread_times;      /* windows get them while the runtime's sampler is the source of CPU samples */
    int64_t hurried_counter_ns;   /* of the latest counter that came at a shorter interval than ours; or 0 */
    double burst_scale;           /* the time between bursts over their length, for what outlives a window */
    const char *activity;         /* that the current event ran under; or NULL */
};

struct collector {
    unsigned feeds;         /* whose events it is given */
    unsigned helpful_feeds; /* and these, where they are on anyway */
    size_t state_size;      /* starts as zeros, with the first window of its type, and ends with the last */
    void (*start)(void *state, const struct collect_context *context); /* optional */
    void (*on_event)(void *state, struct collect_context *context, enum feed feed, const struct event *event);
    /* Optional: events of `feeds` were lost, or are no longer listened to. */
    void (*on_gap)(void *state, unsigned feeds);
    /* Optional: the merger has reached the end of a window. */
    void (*on_window_end)(void *state, struct collect_context *context, struct window *window);
    /* Optional: frames of its own, whose pending ones count as a window's do. */
    struct frames *(*kept_frames)(void *state);
    /* Optional: the last moment to add stacks to a closed window. */
    void (*before_finish)(void *state, struct window *window);
    /* Fills the profile from a closed window whose frames have settled. 0 or -ENOMEM. */
    int (*finish)(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err);
    size_t (*memory_bytes)(const void *state); /* optional */
    void (*release)(void *state);              /* optional: frees what the state holds */
};

#define COLLECTOR_DECLARATION(id, ...) extern const struct collector id##_COLLECTOR;
PROFILE_TYPES(COLLECTOR_DECLARATION)

const struct collector *collector_for(enum profile_type type);

/* Adds a sample of `feed` to every open window that has the type, under the current activity. */
void collect_sample(struct collect_context *context, enum profile_type type, enum feed feed, struct sample *sample);

/* Adds a reading to every window that holds its time and is not finished. */
void collect_reading(const struct collect_context *context, const char *name, int64_t time_ns, double value);
void collect_labelled_reading(const struct collect_context *context, const char *name, const char *labels,
                              int64_t time_ns, double value);

/* Adds a stack of one frame that stands for no method. */
void collect_add_marker(struct profile *profile, const char *name, int64_t count, int64_t value);

void collect_set_source(struct profile *profile, const char *source);

/* Finishes a type that needs no more than its stacks shaped and its bursts scaled. */
int collect_finish(const struct collect_context *context, struct window *window, const struct burst_drain *drain,
                   struct profile *profile, struct error *err);

/* Removes the frames at the leaf end, after the first `kept`, that `matches`; but never the last one. */
void named_stack_strip(struct named_stack *stack, const struct frames *frames, size_t kept,
                       bool (*matches)(const char *name));

#endif
