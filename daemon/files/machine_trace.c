#include "daemon/files/machine_trace.h"

#include "base/buffer.h"
#include "base/units.h"
#include "daemon/files/traced_process.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/process_join.h"
#include "daemon/target/limits.h"
#include "nettrace/ticks.h"
#include "nettrace/universal_events.h"

#include <stdlib.h>

#define USUAL_PERIOD_NS NS_PER_MS
#define LONGEST_TIME_NS (INT64_C(1) << 46) /* of one event; keeps nonsense from overflowing a sum */
#define PIPELINE_BYTES (64 * KIB)          /* about what one holds beyond its tables */

/* A trace of many processes may take so many times what the settings give to one. */
enum { PROCESS_SHARES = 8, EVENTS_BETWEEN_WEIGHINGS = 4096, EVENTS_A_PROCESS_COUNTS = 64 };

static const char NOTE_NO_PERIOD[] =
    "The trace does not say how often it sampled, so a sample counts as a millisecond.";
static const char NOTE_NO_ROOM[] = "Some code has no name because the table is full: raise method_names_size.";
static const char NOTE_NO_ASSEMBLY[] =
    "The trace has no names for precompiled code, so a frame such as [System.Private.CoreLib.dll] stands for it. "
    "Convert it where the same assemblies lie at the same paths.";
static const char NOTE_SILENT_LOSS[] =
    "dotnet-trace collect-linux drops events when they come too fast, and does not say so: some may be missing here.";
static const char NOTE_OPEN_WAITS[] =
    "A wait that began before the recording, or lasted to its end, is not in the trace.";

struct machine_trace {
    struct traced_plan plan;
    struct traced_machine machine; /* whose processes have a traced_process as their user, once they have events */
    struct machine_process **active;
    size_t active_count;
    size_t active_capacity;
    bool has_begun;
    bool has_system_events;
    bool has_samples;
    bool has_switches;
    int64_t end_ns;
    uint64_t events_lost;
    bool has_untold_loss;
    size_t events_until_weighing;
};

static int on_header(void *context, const struct nettrace_header *header, struct error *err) {
    (void)err;
    struct machine_trace *trace = context;
    trace->plan.header = *header;
    trace->end_ns = header->start_ns;
    trace->has_begun = true;
    return 0;
}

static int check_memory(struct machine_trace *trace, struct error *err) {
    size_t limit = PROCESS_SHARES * trace->plan.limits.stack_table_bytes + trace->plan.limits.merger_bytes;
    size_t bytes = 0;
    for (size_t i = 0; i < trace->active_count; i++)
        bytes += PIPELINE_BYTES + traced_process_bytes(trace->active[i]->user);
    trace->events_until_weighing = EVENTS_BETWEEN_WEIGHINGS;
    if (bytes <= limit || trace->active_count <= 1)
        return 0;
    return error_set(err, -EMSGSIZE,
                     "the profiles of its %zu processes pass the limit of %s. Raise --stack-table-size, or ask for "
                     "fewer types",
                     trace->active_count, units_bytes((int64_t)limit).text);
}

/* NULL on failure. */
static struct traced_process *traced_at(struct machine_trace *trace, uint32_t pid, int64_t time_ns, struct error *err) {
    struct machine_process *process = machine_process_at(&trace->machine, pid, time_ns);
    if (process == NULL) {
        machine_refuse(&trace->machine, err);
        return NULL;
    }
    if (process->user != NULL)
        return process->user;
    trace->events_until_weighing -= MIN(trace->events_until_weighing, EVENTS_A_PROCESS_COUNTS);
    if (!ARRAY_RESERVE(trace->active, trace->active_capacity, trace->active_count + 1))
        error_out_of_memory(err);
    else if ((process->user = traced_process_new(&trace->plan, process, err)) != NULL)
        trace->active[trace->active_count++] = process;
    return process->user;
}

/* Nothing tells whose events they were. */
static void tell_loss(struct machine_trace *trace, int64_t time_ns) {
    for (size_t i = 0; trace->has_untold_loss && i < trace->active_count; i++)
        traced_process_lose(trace->active[i]->user, time_ns);
    trace->has_untold_loss = false;
}

static void add_kernel_event(struct machine_trace *trace, struct traced_process *traced, enum universal_kind kind,
                             const struct nettrace_event *event, const struct nettrace_origin *origin) {
    const struct nettrace_header *header = &trace->plan.header;
    struct universal_event told;
    if (!universal_event_decode(event, &told))
        return;
    if (kind == UNIVERSAL_SWITCH) {
        trace->has_switches = true;
        traced_process_add_switch(traced, event,
                                  MIN(ticks_to_ns(told.value, header->ticks_per_second), LONGEST_TIME_NS));
        return;
    }
    int64_t period_ns = header->sampler_period_ns > 0 ? header->sampler_period_ns : USUAL_PERIOD_NS;
    trace->has_samples = true;
    traced_process_add_sample(traced, event, origin,
                              (int64_t)MIN(told.value, (uint64_t)(LONGEST_TIME_NS / period_ns)) * period_ns);
}

static int on_event(void *context, const struct nettrace_event *event, const struct nettrace_origin *origin,
                    struct error *err) {
    struct machine_trace *trace = context;
    enum nettrace_provider provider = event->metadata->provider;
    tell_loss(trace, event->time_ns);
    trace->has_system_events |= provider == NETTRACE_PROVIDER_SYSTEM;
    if (provider == NETTRACE_PROVIDER_SYSTEM)
        return machine_learn(&trace->machine, event, origin->pid) ? 0 : machine_refuse(&trace->machine, err);
    if (provider != NETTRACE_PROVIDER_RUNDOWN)
        trace->end_ns = MAX(trace->end_ns, event->time_ns);
    enum universal_kind kind = universal_kind_of(event->metadata);
    bool is_idle = origin->pid == 0 && event->thread_id == 0; /* a CPU with nothing to do is sampled too */
    if (is_idle || (provider == NETTRACE_PROVIDER_KERNEL && kind == UNIVERSAL_OTHER))
        return 0;
    struct traced_process *traced = traced_at(trace, origin->pid, event->time_ns, err);
    if (traced == NULL)
        return err->code;
    if (provider == NETTRACE_PROVIDER_KERNEL)
        add_kernel_event(trace, traced, kind, event, origin);
    else
        traced_process_add_event(traced, event);
    if (event->sorted)
        traced_process_settle(traced, event->time_ns);
    return trace->events_until_weighing-- == 0 ? check_memory(trace, err) : 0;
}

/* The last one tells when the recording ended, unless its writer did not know. */
static int on_sequence_point(void *context, int64_t time_ns, struct error *err) {
    (void)err;
    struct machine_trace *trace = context;
    tell_loss(trace, trace->end_ns);
    if (time_ns < NETTRACE_TIME_MAX)
        trace->end_ns = MAX(trace->end_ns, time_ns);
    for (size_t i = 0; i < trace->active_count; i++)
        traced_process_settle(trace->active[i]->user, time_ns);
    return 0;
}

static int on_lost(void *context, uint64_t count, struct error *err) {
    (void)err;
    struct machine_trace *trace = context;
    trace->events_lost += count;
    trace->has_untold_loss = true;
    return 0;
}

struct machine_trace *machine_trace_new(const struct file_request *request, struct nettrace_parser *parser) {
    struct machine_trace *trace = calloc(1, sizeof *trace);
    if (trace == NULL)
        return NULL;
    trace->plan =
        (struct traced_plan){collect_limits_of(request->settings),
                             .types = request->types & ~PROFILE_BIT(PROFILE_NATIVE), .activities = request->activities};
    trace->machine.room.limit = PROCESS_SHARES * trace->plan.limits.method_names_bytes;
    struct nettrace_sink_6 sink = {on_header, on_event, on_sequence_point, on_lost, .context = trace};
    nettrace_parser_accept_6(parser, &sink);
    return trace;
}

void machine_trace_free(struct machine_trace *trace) {
    if (trace == NULL)
        return;
    for (size_t i = 0; i < trace->active_count; i++)
        traced_process_free(trace->active[i]->user);
    free(trace->active);
    machine_close(&trace->machine);
    free(trace);
}

bool machine_trace_has_begun(const struct machine_trace *trace) {
    return trace->has_begun;
}

static int add_profile(struct profile *sum, const struct profile *part, const struct machine_process *process,
                       bool is_one_of_many, struct error *err) {
    if (profile_stack_count(part) == 0)
        return 0;
    return is_one_of_many ? process_join_profile(sum, part, process->name, process->pid, err)
                          : profile_merge(sum, part, err);
}

static void add_collections(struct gc_summary *sum, struct gc_summary part) {
    for (size_t generation = 0; generation < GC_GENERATION_COUNT; generation++)
        part.heap_bytes[generation] += sum->heap_bytes[generation];
    gc_summary_append(sum, &part);
}

static int add_process(struct machine_trace *trace, struct machine_process *process, struct file_profiles *file,
                       unsigned *heard_feeds, struct error *err) {
    struct window_result *result =
        traced_process_finish(process->user, trace->end_ns, trace->has_switches, heard_feeds, err);
    traced_process_free(process->user);
    process->user = NULL;
    if (result == NULL)
        return err->code;
    int code = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT && code == 0; type++)
        if (result->profiles[type] != NULL)
            code = add_profile(file->profiles[type], result->profiles[type], process, trace->active_count > 1, err);
    add_collections(&file->collections, result->gc);
    window_result_free(result);
    return code;
}

static bool shows_assembly(const struct profile *profile) {
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++)
        if (text_ends_with(profile_frame_name(profile, frame), ".dll]"))
            return true;
    return false;
}

static int describe(const struct machine_trace *trace, const char *title, struct profile *profile, struct error *err) {
    struct profile_info *info = profile_edit_info(profile);
    bool is_wall = profile_get_type(profile) == PROFILE_WALL && trace->has_switches;
    bool is_sampled = is_wall || (profile_get_type(profile) == PROFILE_CPU && trace->has_samples);
    info->start_ns = trace->plan.header.start_unix_ns;
    info->duration_ns = trace->end_ns - trace->plan.header.start_ns;
    info->events_lost = trace->events_lost;
    const char *notes[] = {
        is_sampled && trace->plan.header.sampler_period_ns == 0 ? NOTE_NO_PERIOD : NULL,
        trace->has_system_events && profile_get_type(profile) != PROFILE_CPU && profile_stack_count(profile) > 0
            ? NOTE_SILENT_LOSS
            : NULL,
        is_wall ? NOTE_OPEN_WAITS : NULL,
        trace->machine.room.is_full ? NOTE_NO_ROOM : NULL,
        trace->machine.assemblies.lacks_file && shows_assembly(profile) ? NOTE_NO_ASSEMBLY : NULL,
    };
    for (size_t i = 0; i < ARRAY_LENGTH(notes); i++)
        if (notes[i] != NULL && profile_add_note(profile, notes[i], err) < 0)
            return err->code;
    return profile_set_label(profile, "service", title, err);
}

int machine_trace_finish(struct machine_trace *trace, struct file_profiles *file, unsigned *heard_feeds,
                         struct error *err) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((trace->plan.types & PROFILE_BIT(type)) != 0 &&
            (file->profiles[type] = profile_new(type, PROFILE_NO_LIMIT)) == NULL)
            return error_out_of_memory(err);
    for (size_t i = 0; i < trace->active_count; i++)
        if (add_process(trace, trace->active[i], file, heard_feeds, err) < 0)
            return err->code;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (file->profiles[type] != NULL && describe(trace, file->title, file->profiles[type], err) < 0)
            return err->code;
    return 0;
}
