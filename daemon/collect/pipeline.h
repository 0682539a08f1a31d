/* All that turns one process's events into profiles: its merger, symbols, collectors and windows. It does no I/O.
 *
 * Changes are given with their time and take effect when the merger gets there, among the events. */
#ifndef DOTPROF_COLLECT_PIPELINE_H
#define DOTPROF_COLLECT_PIPELINE_H

#include "daemon/collect/collector.h"
#include "daemon/collect/kernel_stacks.h"
#include "daemon/collect/stream.h"
#include "daemon/profile/window_result.h"

struct pipeline *pipeline_new(const struct collect_limits *limits, bool activities, struct error *err);

/* Free its streams and remove its other sources first. Accepts NULL. */
void pipeline_free(struct pipeline *pipeline);

/* Takes new limits. They hold from the next window. */
void pipeline_configure(struct pipeline *pipeline, const struct collect_limits *limits);

struct merger *pipeline_merger(struct pipeline *pipeline);
struct kernel_stacks *pipeline_kernel_stacks(struct pipeline *pipeline);

/* Borrowed: the symbols, the feeds, the collections and what the rundowns told. */
const struct collect_context *pipeline_context(const struct pipeline *pipeline);

/* For stream_options, with the pipeline as its context. */
bool pipeline_wants(void *pipeline, const struct nettrace_metadata *metadata);

/* See feed.h. Method and module events are taken from every source. */
void pipeline_listen(struct pipeline *pipeline, int64_t time_ns, uint32_t source, unsigned feeds);
void pipeline_unlisten(struct pipeline *pipeline, int64_t time_ns, uint32_t source);
void pipeline_limit(struct pipeline *pipeline, int64_t time_ns, unsigned feeds, double burst_scale);
void pipeline_weigh_samples(struct pipeline *pipeline, int64_t time_ns, double weight); /* of FEED_KERNEL */

/* Gets the events of the source that is tapped, and nothing else does. */
struct pipeline_tap {
    merger_deliver *on_event;
    void (*on_header)(void *context, const struct nettrace_header *header); /* for whoever opens that source */
    void *context;
    struct frames *frames; /* is given the symbols, and its pending frames count as a window's do; or NULL */
};

/* One source is tapped at a time: the one before must have no event left. */
void pipeline_tap(struct pipeline *pipeline, uint32_t source, const struct pipeline_tap *tap);

typedef void pipeline_observer(void *context, const struct collect_context *shared, enum feed feed,
                               const struct event *event);

/* The one observer is shown every event of `feeds` that is used, after the collections have been counted. */
void pipeline_observe(struct pipeline *pipeline, unsigned feeds, pipeline_observer *on_event, void *context);

/* A live process tells its version before any event does. */
void pipeline_expect_runtime(struct pipeline *pipeline, int major);

/* Exactly these types' collectors are given no event, from the next one on. Only for their first moments. */
void pipeline_defer_types(struct pipeline *pipeline, unsigned types);

/* From the next event on. */
void pipeline_keep_exception_details(struct pipeline *pipeline, bool keeps);

/* Says whether pipeline_add_thread_times will be called. */
void pipeline_expect_thread_times(struct pipeline *pipeline, bool expected);

/* Every window that has not been finished takes its share, at once. */
void pipeline_add_thread_times(struct pipeline *pipeline, const struct thread_reading *reading);

/* The pipeline owns the window. NULL if out of memory. */
struct window *pipeline_open_window(struct pipeline *pipeline, int64_t time_ns, unsigned types);
void pipeline_close_window(struct pipeline *pipeline, int64_t time_ns, struct window *window);

/* Looks up the pending frames of every window again, and shows those that remain. */
void pipeline_name_pending(struct pipeline *pipeline, unnamed_visitor *visit, void *context);

/* Whether a feed that the type needs is not being listened to. */
bool pipeline_lacks_type(const struct pipeline *pipeline, enum profile_type type);

/* Whether a closed window's estimates would gain from the runtime's next count. */
bool pipeline_awaits_count(const struct pipeline *pipeline, const struct window *window);

/* Frees a window in the state WINDOW_CLOSED and yields its profiles, with the names known now. The caller frees the
 * result. NULL if out of memory. */
struct window_result *pipeline_finish_window(struct pipeline *pipeline, struct window *window,
                                             const struct process_identity *process, int64_t start_unix_ns,
                                             struct error *err);

/* The age at that time of the oldest wait for a lock that was seen to begin and not to end; or 0. */
int64_t pipeline_longest_lock_wait(const struct pipeline *pipeline, int64_t time_ns);

size_t pipeline_bytes(const struct pipeline *pipeline);

#endif
