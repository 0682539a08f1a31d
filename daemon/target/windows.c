#include "daemon/target/windows.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "daemon/target/thread_names.h"

#include <stdlib.h>
#include <string.h>

#define PATIENCE_NS (7 * NS_PER_SECOND) /* for names, and for the runtime's next count */
#define CLOCK_JITTER_NS NS_PER_MS       /* between our readings of the two clocks */
#define SHORTEST_WINDOW_NS (100 * NS_PER_MS)
#define SAMPLING_NS (200 * NS_PER_MS)       /* mostly enough to start the sampler, and for a round */
#define DEADLOCK_PROOF_NS (100 * NS_PER_MS) /* for which the waits of a cycle must go on after the stacks are taken */

enum { MAX_NOTES = 4, MAX_WINDOWS_BEHIND = 8 };

struct slice {
    struct windows *windows;
    slice_callback *done; /* NULL once it is cancelled */
    void *context;
    unsigned borrowed_types;    /* were on when it began, so it must not keep them on */
    struct thread_names *names; /* if it takes stacks */
    bool has_sampled;           /* for long enough, unless the merger shows otherwise */
};

struct held_window {
    struct held_window *next;
    struct window *window;
    int64_t start_unix_ns;
    int64_t due_ns;
    bool is_regular;
    bool is_last;
    struct slice slice; /* unless it is regular */
    struct {
        unsigned types;
        char *text; /* NULL in an unused place */
    } notes[MAX_NOTES];
};

struct windows {
    const struct target_context *context;
    struct windows_owner owner;
    struct held_window *list;    /* in order of opening, so that regular windows are finished in order */
    struct held_window *current; /* the regular window that is open, which is in the list too */
    struct merger_source edge;   /* keeps the merger from passing a window's end before that has been marked */
    bool must_rotate;
    uint64_t finished;
    uint64_t stacks_overflowed;
    int64_t counts[PROFILE_TYPE_COUNT];
    int64_t values[PROFILE_TYPE_COUNT];
    double allocated_bytes_per_second;
};

struct windows *windows_new(const struct target_context *context, const struct windows_owner *owner) {
    struct windows *windows = malloc(sizeof *windows);
    if (windows == NULL)
        return NULL;
    *windows = (struct windows){context, .owner = *owner};
    merger_add_source(pipeline_merger(context->pipeline), &windows->edge, NEVER);
    return windows;
}

void windows_free(struct windows *windows) {
    if (windows != NULL)
        merger_remove_source(pipeline_merger(windows->context->pipeline), &windows->edge);
    free(windows);
}

static bool is_open(const struct held_window *held) {
    return held->window->end_ns == NEVER;
}

static bool takes_stacks(const struct held_window *held) {
    return held->window->threads.dump != NULL;
}

bool windows_are_empty(const struct windows *windows) {
    return windows->list == NULL;
}

unsigned windows_slice_types(const struct windows *windows) {
    unsigned types = 0;
    bool has_main = windows->context->settings.types != 0; /* else only slices keep the session that names code */
    for (const struct held_window *held = windows->list; held != NULL; held = held->next)
        if (!held->is_regular && is_open(held))
            types |= held->window->types & ~(held->slice.has_sampled && has_main ? PROFILE_BIT(PROFILE_WALL) : 0);
    return types;
}

bool windows_take_stacks(const struct windows *windows) {
    for (const struct held_window *held = windows->list; held != NULL; held = held->next)
        if (is_open(held) && takes_stacks(held) && !held->slice.has_sampled)
            return true;
    return false;
}

int64_t windows_due_ns(const struct windows *windows) {
    int64_t due_ns = NEVER;
    for (const struct held_window *held = windows->list; held != NULL; held = held->next)
        due_ns = MIN(due_ns, is_open(held) ? held->due_ns : NEVER);
    return due_ns;
}

void windows_rotate(struct windows *windows) {
    windows->must_rotate = true;
}

/* A note that finds no room is left out, which is better than losing the window. */
static void add_note(struct held_window *held, unsigned types, const char *note) {
    size_t i = 0;
    while (i < MAX_NOTES && held->notes[i].text != NULL && strcmp(held->notes[i].text, note) != 0)
        i++;
    if (i < MAX_NOTES && (held->notes[i].text != NULL || (held->notes[i].text = strdup(note)) != NULL))
        held->notes[i].types |= types;
}

void windows_note(struct windows *windows, unsigned types, const char *note) {
    for (struct held_window *held = windows->list; held != NULL; held = held->next)
        if (is_open(held))
            add_note(held, types, note);
}

/* Opening and closing */

static struct held_window *open_window(struct windows *windows, unsigned types, struct windows_moment start,
                                       struct error *err) {
    struct held_window *held = malloc(sizeof *held);
    struct window *window = held != NULL ? pipeline_open_window(windows->context->pipeline, start.now_ns, types) : NULL;
    if (window == NULL) {
        free(held);
        error_out_of_memory(err);
        return NULL;
    }
    *held = (struct held_window){.window = window, .start_unix_ns = start.unix_ns, .due_ns = NEVER};
    struct held_window **link = &windows->list;
    while (*link != NULL)
        link = &(*link)->next;
    *link = held;
    windows->owner.on_edge(windows->owner.context, start.now_ns);
    return held;
}

static void close_window(struct windows *windows, struct held_window *held, int64_t end_ns) {
    pipeline_close_window(windows->context->pipeline, end_ns, held->window);
    windows->owner.on_edge(windows->owner.context, end_ns);
}

/* After a long stop of ours, one window takes all that was missed. */
static int open_regular(struct windows *windows, struct windows_moment start, int64_t now_ns, struct error *err) {
    const struct settings *settings = &windows->context->settings;
    windows->current = open_window(windows, settings->types, start, err);
    if (windows->current == NULL)
        return err->code;
    windows->current->is_regular = true;
    if (windows->context->one_window)
        return 0;
    int64_t length_ns = settings->window_ns;
    int64_t behind_ns = now_ns - start.now_ns;
    int64_t least_ns = MIN(length_ns / 2, SHORTEST_WINDOW_NS);
    if (behind_ns / MAX_WINDOWS_BEHIND > length_ns)
        least_ns = behind_ns - length_ns;
    int64_t end_unix_ns = roundup(start.unix_ns + least_ns, length_ns);
    windows->current->due_ns = start.now_ns + (end_unix_ns - start.unix_ns);
    return 0;
}

/* The next window starts exactly where this one ends, unless the system's clock has been set. */
static struct windows_moment end_of(const struct held_window *held, struct windows_moment moment) {
    int64_t end_ns = held->window->end_ns;
    int64_t continued_ns = held->start_unix_ns + (end_ns - held->window->start_ns);
    int64_t read_ns = moment.unix_ns - (moment.now_ns - end_ns);
    return (struct windows_moment){end_ns, llabs(read_ns - continued_ns) <= CLOCK_JITTER_NS ? continued_ns : read_ns};
}

static int turn_regular(struct windows *windows, struct windows_moment moment, struct error *err) {
    const struct target_context *context = windows->context;
    int64_t stopped_ns = context->phase.stopped_ns != 0 ? context->phase.stopped_ns : NEVER;
    while (windows->current != NULL) {
        struct held_window *held = windows->current;
        int64_t end_ns = MIN(MIN(held->due_ns, stopped_ns), windows->must_rotate ? moment.now_ns : NEVER);
        if (end_ns > moment.now_ns)
            break;
        close_window(windows, held, end_ns);
        windows->current = NULL;
        windows->must_rotate = false;
        held->is_last = end_ns >= stopped_ns || !target_wants_windows(context);
        if (!held->is_last && open_regular(windows, end_of(held, moment), moment.now_ns, err) < 0)
            return err->code;
    }
    windows->must_rotate = false;
    return 0;
}

/* The sampler is costly and the merger runs behind, so the sampler is stopped before its samples are seen. */
static void pace_stacks(struct held_window *held, int64_t merged_ns, int64_t now_ns) {
    int64_t complete_ns = held->window->threads.complete_ns;
    int64_t enough_ns = held->window->start_ns + SAMPLING_NS;
    held->slice.has_sampled = complete_ns != 0 || (now_ns >= enough_ns && merged_ns < enough_ns);
    if (complete_ns != 0)
        held->due_ns = MIN(held->due_ns, MAX(complete_ns + DEADLOCK_PROOF_NS, merged_ns));
}

static void turn_slices(struct windows *windows, int64_t now_ns) {
    const struct target_context *context = windows->context;
    for (struct held_window *held = windows->list; held != NULL; held = held->next) {
        if (held->is_regular || !is_open(held))
            continue;
        if (takes_stacks(held))
            pace_stacks(held, context->phase.merged_ns, now_ns);
        bool has_lost_type = (held->slice.borrowed_types & ~context->settings.types) != 0;
        if (context->phase.stopped_ns != 0)
            close_window(windows, held, context->phase.stopped_ns);
        else if (held->due_ns <= now_ns || has_lost_type)
            close_window(windows, held, held->due_ns != 0 ? MIN(held->due_ns, now_ns) : now_ns);
    }
}

int windows_turn(struct windows *windows, bool may_begin, struct windows_moment moment, struct error *err) {
    const struct target_context *context = windows->context;
    if (context->phase.is_paused)
        windows_note(windows, PROFILE_ALL_TYPES, "Nothing was recorded while dotprof was suspended.");
    turn_slices(windows, moment.now_ns);
    int code = turn_regular(windows, moment, err);
    if (code == 0 && windows->current == NULL && may_begin && target_is_running(context) &&
        target_wants_windows(context))
        code = open_regular(windows, moment, moment.now_ns, err);
    windows->edge.settled_ns = windows_due_ns(windows);
    return code;
}

/* Finishing */

static void count_result(struct windows *windows, const struct window_result *result) {
    windows->finished++;
    windows->allocated_bytes_per_second =
        (double)result->gc.allocated_bytes / clock_seconds(MAX(result->duration_ns, 1));
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        const struct profile *profile = result->profiles[type];
        if (profile_type_info(type)->is_level)
            windows->counts[type] = windows->values[type] = 0;
        if (profile == NULL)
            continue;
        windows->stacks_overflowed += profile_get_info(profile)->stacks_overflowed;
        (void)__builtin_add_overflow(windows->counts[type], profile_total_count(profile), &windows->counts[type]);
        (void)__builtin_add_overflow(windows->values[type], profile_total_value(profile), &windows->values[type]);
    }
}

void windows_describe(const struct windows *windows, struct process_status *status) {
    const struct held_window *next = windows->list;
    while (next != NULL && !next->is_regular)
        next = next->next;
    if (next != NULL && !windows->context->one_window)
        status->window_end_unix_ns = next->start_unix_ns + (next->due_ns - next->window->start_ns);
    status->windows = windows->finished;
    status->stacks_overflowed = windows->stacks_overflowed;
    status->allocated_bytes_per_second = windows->allocated_bytes_per_second;
    memcpy(status->counts, windows->counts, sizeof status->counts);
    memcpy(status->values, windows->values, sizeof status->values);
}

static void annotate(const struct windows *windows, const struct held_window *held, struct window_result *result) {
    result->is_last = held->is_last;
    result->process_exited = held->is_last && windows->context->phase.process_exited;
    for (size_t i = 0; i < MAX_NOTES && held->notes[i].text != NULL; i++)
        window_result_note(result, held->notes[i].types, held->notes[i].text);
    windows->owner.annotate(windows->owner.context, result);
    if (result->threads == NULL)
        return;
    thread_names_apply(held->slice.names, result->threads);
    if (!thread_dump_describe(result->threads, result->profiles[PROFILE_WALL])) {
        thread_dump_free(result->threads);
        result->threads = NULL;
    }
}

static void finish(struct windows *windows, struct held_window *held) {
    const struct process_identity *process = &windows->context->candidate.identity;
    struct error err;
    struct window_result *result =
        pipeline_finish_window(windows->context->pipeline, held->window, process, held->start_unix_ns, &err);
    if (result != NULL)
        annotate(windows, held, result);
    if (held->slice.done != NULL) {
        held->slice.done(held->slice.context, result, result != NULL ? NULL : &err);
    } else if (!held->is_regular) {
        window_result_free(result);
    } else if (result == NULL) {
        log_warn("pid %d: a window was lost: %s", process->pid, err.text);
    } else {
        count_result(windows, result);
        windows->owner.on_window(windows->owner.context, result);
    }
    for (size_t i = 0; i < MAX_NOTES; i++)
        free(held->notes[i].text);
    thread_names_free(held->slice.names);
    free(held);
}

static bool is_ready(const struct windows *windows, const struct held_window *held, int64_t now_ns) {
    if (held->window->state != WINDOW_CLOSED)
        return false;
    const struct target_phase *phase = &windows->context->phase;
    /* By the merger's time, so that a stop of ours does not use it up. */
    bool is_overdue =
        phase->stopped_ns != 0 ? now_ns >= phase->give_up_ns : phase->merged_ns - held->window->end_ns >= PATIENCE_NS;
    bool is_unwanted = !held->is_regular && held->slice.done == NULL;
    return is_unwanted || is_overdue ||
           (windows->owner.is_complete(windows->owner.context, held->window, held->is_regular, now_ns) &&
            !thread_names_are_pending(held->slice.names));
}

void windows_finish(struct windows *windows, int64_t now_ns) {
    bool regular_waits = false;
    for (struct held_window **link = &windows->list; *link != NULL;) {
        struct held_window *held = *link;
        if (!(held->is_regular && regular_waits) && is_ready(windows, held, now_ns)) {
            *link = held->next;
            finish(windows, held);
        } else {
            regular_waits |= held->is_regular;
            link = &held->next;
        }
    }
}

/* Slices */

struct slice *windows_start_slice(struct windows *windows, const struct slice_options *request,
                                  struct windows_moment moment, struct error *err) {
    struct held_window *held = open_window(windows, request->types, moment, err);
    if (held == NULL)
        return NULL;
    held->due_ns = request->duration_ns != NEVER ? moment.now_ns + request->duration_ns : NEVER;
    held->slice = (struct slice){windows, request->done, request->context,
                                 .borrowed_types = request->types & windows->context->chosen_types};
    windows->context->wake(windows->context->target);
    return &held->slice;
}

void slice_take_stacks(struct slice *slice) {
    const struct target_context *context = slice->windows->context;
    if (thread_capture_begin(&CONTAINER_OF(slice, struct held_window, slice)->window->threads))
        slice->names = thread_names_read(context->loop, context->candidate.proc_pid);
}

void slice_finish(struct slice *slice) {
    CONTAINER_OF(slice, struct held_window, slice)->due_ns = 0;
    slice->windows->context->wake(slice->windows->context->target);
}

void slice_cancel(struct slice *slice) {
    slice->done = NULL;
    slice_finish(slice);
}
