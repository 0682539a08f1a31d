#include "daemon/snapshot/take.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/runtime_traits.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/heap/builder.h"
#include "daemon/heap/static_names.h"
#include "daemon/launch/foreground.h"
#include "daemon/proc/own_limit.h"
#include "daemon/snapshot/beside_daemon.h"
#include "daemon/snapshot/estimate.h"
#include "daemon/snapshot/visit.h"
#include "nettrace/runtime_events.h"

#define DUMP_KEYWORDS                                                                                     \
    (RUNTIME_KEYWORD_GC | RUNTIME_KEYWORD_TYPE | RUNTIME_KEYWORD_TYPE_NAMES | RUNTIME_KEYWORD_HEAP_DUMP | \
     RUNTIME_KEYWORD_HEAP_COLLECT)

#define COUNTERS_PATIENCE_NS (3 * FEED_COUNTER_SECONDS * NS_PER_SECOND)
#define STALL_PAUSES 10 /* a busy machine can stretch the pause */
#define LONGEST_STALL_NS (15 * NS_PER_MINUTE)
#define UNKNOWN_STALL_NS NS_PER_MINUTE
#define STANDSTILL_BASE_NS (20 * NS_PER_SECOND)

struct taking {
    const struct invocation *invocation;
    struct foreground *foreground;
    struct candidate candidate;
    struct side_job *look_job; /* while it runs */
    struct snapshot_look look;
    struct heap_size heap_size;
    struct snapshot_estimate estimate;
    uint64_t buffer_bytes;
    struct visit *visit;
    struct beside_daemon daemon;
    struct heap_builder *builder;
};

static void on_end(void *context, const struct error *failure) {
    struct taking *taking = context;
    visit_close(taking->visit);
    foreground_ended(taking->foreground, failure);
}

/* Dumping */

static int64_t stall_of(const struct snapshot_estimate *estimate) {
    return estimate->is_known ? MIN(estimate->pause_ns, LONGEST_STALL_NS / STALL_PAUSES) * STALL_PAUSES
                              : UNKNOWN_STALL_NS;
}

static int start_dump(struct taking *taking, struct error *err) {
    int64_t stall_ns = stall_of(&taking->estimate);
    if (beside_daemon_open(&taking->daemon, &taking->invocation->settings, &taking->candidate.identity,
                           STANDSTILL_BASE_NS + 2 * stall_ns, err) < 0)
        return err->code;
    if ((taking->builder = heap_builder_new()) == NULL)
        return error_out_of_memory(err);
    own_limit_confine(snapshot_own_room_bytes(&taking->estimate, &taking->look.rooms));
    taking->buffer_bytes = snapshot_buffer_bytes(&taking->estimate, &taking->look.rooms);
    struct direct_request request = {
        .provider = {NETTRACE_RUNTIME_PROVIDER, DUMP_KEYWORDS, .level = RUNTIME_LEVEL_INFORMATIONAL},
        .sink = heap_builder_sink(taking->builder),
        .buffer_bytes = taking->buffer_bytes,
        .stall_ns = stall_ns,
        .stops_at_once = true,
    };
    visit_start(taking->visit, &(struct visit_order){request, .resets_first = true, .done = on_end, .context = taking});
    return 0;
}

/* Deciding */

static void announce(const struct taking *taking) {
    const struct snapshot_estimate *estimate = &taking->estimate;
    const struct process_identity *process = &taking->candidate.identity;
    if (!estimate->is_known)
        return;
    log_info("%s (pid %d) has at most about %s objects. A snapshot stops it for up to %s%s, and takes up to %s inside "
             "it and %s in dotprof.",
             process->service, process->pid, units_count(estimate->objects).text,
             units_duration(estimate->pause_ns).text,
             estimate->collections > 1 ? ", in two collections on this runtime" : "",
             units_bytes(estimate->inside_bytes).text, units_bytes(estimate->own_bytes).text);
    if (!taking->look.rooms.application.is_known)
        log_warn("its memory limit cannot be seen from here, so check that it has that much to spare");
}

static int judge(struct taking *taking, struct error *reason) {
    taking->estimate = snapshot_estimate(&taking->look, &taking->heap_size, taking->candidate.version.major);
    return snapshot_judge(&taking->estimate, &taking->look.rooms, taking->invocation->settings.max_pause_ns, reason);
}

static void decide(struct taking *taking) {
    struct error reason;
    struct error err = {0};
    bool fits = judge(taking, &reason) == 0;
    announce(taking);
    if (!fits && !taking->invocation->force)
        error_set(&err, reason.code, "no snapshot is taken, because %s. --force takes it all the same", reason.text);
    else if (!fits)
        log_warn("going on because of --force, although %s", reason.text);
    if (err.code != 0 || start_dump(taking, &err) < 0)
        on_end(taking, &err);
}

static void on_heap_size(void *context, const struct error *failure) {
    if (failure != NULL && (failure->code == -EINTR || failure->code == -ESRCH))
        on_end(context, failure);
    else
        decide(context);
}

static void on_look(void *context, int code, const struct snapshot_look *look) {
    struct taking *taking = context;
    struct error err;
    taking->look_job = NULL;
    taking->look = *look;
    if (code < 0) {
        error_system(&err, code, "cannot read the process's limits");
        on_end(taking, &err);
    } else if (look->has_census || judge(taking, &err) == 0) {
        decide(taking);
    } else {
        log_info("Waiting up to %d s for the size of the heap, since the process's memory cannot be read",
                 FEED_COUNTER_SECONDS);
        visit_start(taking->visit,
                    &(struct visit_order){heap_size_request(&taking->heap_size), false, &taking->heap_size.is_known,
                                          COUNTERS_PATIENCE_NS, on_heap_size, taking});
    }
}

/* The foreground job */

static int start(void *context, struct foreground *foreground, uv_loop_t *loop, const struct candidate *candidate,
                 struct error *err) {
    struct taking *taking = context;
    if (candidate->aot != NULL)
        return error_set(err, -ENOTSUP, "a snapshot cannot be had: Native AOT does not name the types of its objects");
    if (!runtime_traits(candidate->version.major)->survives_session_churn)
        return error_set(err, -ENOTSUP, "a snapshot needs .NET 8 or later");
    taking->foreground = foreground;
    taking->candidate = *candidate;
    ipc_endpoint_ref(candidate->endpoint);
    taking->visit = visit_open(loop, &taking->candidate, &taking->invocation->settings, err);
    if (taking->visit == NULL)
        return err->code;
    taking->look_job = snapshot_look_start(loop, candidate, on_look, taking);
    if (taking->look_job != NULL)
        return 0;
    visit_close(taking->visit);
    return error_out_of_memory(err);
}

static void stop(void *context, int64_t patience_ns) {
    struct taking *taking = context;
    if (taking->look_job == NULL) {
        visit_interrupt(taking->visit, patience_ns);
        return;
    }
    struct error err;
    side_job_abandon(taking->look_job);
    error_set(&err, -EINTR, "interrupted");
    on_end(taking, &err);
}

static void refuse_pause(void *context) {
    (void)context;
    log_warn("Ctrl-Z is ignored: the process could hang while its dump was unread. Ctrl-C stops the snapshot.");
}

/* The graph */

static int finish_graph(const struct taking *taking, struct heap_graph **graph, struct error *err) {
    pid_t pid = taking->candidate.proc_pid;
    if (pid != 0 && heap_builder_name_nested_types(taking->builder, pid, err) < 0)
        return err->code;
    int code = heap_builder_finish(taking->builder, graph, err);
    if (code == -ENOBUFS)
        return error_set(err, code,
                         "the dump lost %s events and is not analysed: it did not fit the %s that the process could "
                         "spare for it",
                         units_count((int64_t)heap_builder_progress(taking->builder).events_lost).text,
                         units_bytes((int64_t)taking->buffer_bytes).text);
    if (code < 0)
        return code;
    const struct process_identity *process = &taking->candidate.identity;
    struct heap_origin *origin = &(*graph)->origin;
    text_copy(origin->service, sizeof origin->service, process->service);
    text_copy(origin->runtime, sizeof origin->runtime, process->runtime);
    origin->pid = process->pid;
    if (origin->pause_ns > 0)
        log_info("Listing %s objects stopped it for %s%s.", units_count((*graph)->object_count).text,
                 units_duration(origin->pause_ns).text,
                 runtime_traits(taking->candidate.version.major)->dumps_in_one_collection
                     ? ""
                     : ", and a second collection followed");
    return pid != 0 ? heap_name_statics(*graph, pid, err) : 0;
}

int snapshot_take(const struct invocation *invocation, struct snapshot *snapshot, struct error *err) {
    *snapshot = (struct snapshot){0};
    struct taking taking = {.invocation = invocation};
    struct foreground_job job = {start, stop, refuse_pause, .context = &taking};
    int code = foreground_run(invocation, &job, &(int){0}, err);
    beside_daemon_release(&taking.daemon);
    if (code == 0)
        code = finish_graph(&taking, &snapshot->graph, err);
    heap_builder_free(taking.builder);
    if (code == 0)
        snapshot->allocations = beside_daemon_heap_profile(&taking.daemon);
    beside_daemon_close(&taking.daemon);
    ipc_endpoint_unref(taking.candidate.endpoint);
    return code;
}

void snapshot_close(struct snapshot *snapshot) {
    heap_graph_free(snapshot->graph);
    profile_free(snapshot->allocations);
    *snapshot = (struct snapshot){0};
}
