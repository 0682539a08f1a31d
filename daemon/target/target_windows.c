/* Opens, closes and finishes a target's windows: the regular ones, back to back, and slices on demand. */
#include "base/log.h"
#include "daemon/target/target_internal.h"

#include <stdlib.h>

#define NAMING_PATIENCE_NS (6 * NS_PER_SECOND)

/* A regular window is a slice with no callback of its own. */
struct slice {
    struct slice *next;
    struct target *target;
    struct window *window;
    int64_t start_unix_ns;
    int64_t due_ns;
    unsigned borrowed_types; /* were on when it began, so it must not keep them on */
    bool is_regular;
    bool is_last;
    bool was_paused;
    slice_callback *done; /* NULL once it is cancelled */
    void *context;
};

static bool is_open(const struct slice *slice) {
    return slice->window->end_ns == NEVER;
}

unsigned target_slice_types(const struct target *target) {
    unsigned types = 0;
    for (const struct slice *slice = target->windows.list; slice != NULL; slice = slice->next)
        types |= !slice->is_regular && is_open(slice) ? slice->window->types : 0;
    return types;
}

/* The list is in order of opening, so that regular windows are finished in order. */
static struct slice *open_slice(struct target *target, unsigned types, int64_t start_ns, int64_t duration_ns,
                                struct error *err) {
    struct slice *slice = malloc(sizeof *slice);
    struct window *window = slice != NULL ? pipeline_open_window(target->pipeline, start_ns, types) : NULL;
    if (window == NULL) {
        free(slice);
        error_out_of_memory(err);
        return NULL;
    }
    *slice = (struct slice){
        .target = target,
        .window = window,
        .start_unix_ns = clock_unix() - (clock_monotonic() - start_ns),
        .due_ns = duration_ns != NEVER ? start_ns + duration_ns : NEVER,
    };
    struct slice **link = &target->windows.list;
    while (*link != NULL)
        link = &(*link)->next;
    *link = slice;
    (void)target_cpu_covers(target, start_ns);
    return slice;
}

static void close_slice(struct slice *slice, int64_t end_ns) {
    struct target *target = slice->target;
    pipeline_close_window(target->pipeline, end_ns, slice->window);
    (void)target_cpu_covers(target, end_ns);
    if (slice == target->windows.current) {
        slice->is_last = target->stopped_ns != 0 || target->settings.types == 0;
        target->windows.current = NULL;
    } else {
        target_wake_at(target, 0); /* it may have had a session of its own */
    }
}

static void count_result(struct target_windows *windows, const struct window_result *result) {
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

/* What only the target knows. A note that finds no memory is left out, which is better than losing the window. */
static void annotate(const struct slice *slice, struct window_result *result) {
    const struct target *target = slice->target;
    result->is_last = slice->is_last;
    result->process_exited = slice->is_last && target->process_exited;
    struct error note;
    struct error ignored;
    if (result->profiles[PROFILE_CPU] != NULL && target_describe_cpu_source(target, &note))
        (void)profile_add_note(result->profiles[PROFILE_CPU], note.text, &ignored);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT && slice->was_paused; type++)
        if (result->profiles[type] != NULL)
            (void)profile_add_note(result->profiles[type], "Nothing was recorded while dotprof was suspended.",
                                   &ignored);
}

static void finish_slice(struct slice *slice) {
    struct target *target = slice->target;
    struct error err;
    struct window_result *result = pipeline_finish_window(target->pipeline, slice->window, &target->candidate.identity,
                                                          slice->start_unix_ns, &err);
    if (result != NULL)
        annotate(slice, result);
    if (result != NULL && slice->is_regular)
        count_result(&target->windows, result);
    if (slice->done != NULL)
        slice->done(slice->context, result, result != NULL ? NULL : &err);
    else if (slice->is_regular && result == NULL)
        log_warn("pid %d: a window was lost: %s", target->candidate.identity.pid, err.text);
    else if (slice->is_regular && target->listener.on_window != NULL)
        target->listener.on_window(target->listener.context, result);
    else
        window_result_free(result);
    free(slice);
}

static bool is_ready(struct slice *slice, int64_t now_ns) {
    struct target *target = slice->target;
    if (slice->window->state != WINDOW_CLOSED)
        return false;
    int64_t end_ns = slice->window->end_ns;
    bool is_unwanted = !slice->is_regular && slice->done == NULL;
    if (is_unwanted || now_ns >= (target->stopped_ns != 0 ? target->give_up_ns : end_ns + NAMING_PATIENCE_NS))
        return true;
    /* The main session of a command ends with a rundown. */
    if (target->stopped_ns != 0 && target->sessions.list != NULL)
        return false;
    return target_cpu_covers(target, end_ns) && target_names_are_ready(target, end_ns);
}

static void finish_ready(struct target *target, int64_t now_ns) {
    bool regular_waits = false;
    for (struct slice **link = &target->windows.list; *link != NULL;) {
        struct slice *slice = *link;
        if (!(slice->is_regular && regular_waits) && is_ready(slice, now_ns)) {
            *link = slice->next;
            finish_slice(slice);
        } else {
            regular_waits |= slice->is_regular;
            link = &slice->next;
        }
    }
}

static void open_regular(struct target *target, int64_t now_ns) {
    struct error err;
    int64_t duration_ns = target->options.one_window ? NEVER : target->settings.window_ns;
    target->windows.current = open_slice(target, target->settings.types, now_ns, duration_ns, &err);
    if (target->windows.current != NULL)
        target->windows.current->is_regular = true;
    else
        target_fail(target, &err);
}

void target_windows_step(struct target *target, int64_t now_ns) {
    struct target_windows *windows = &target->windows;
    bool had_window = windows->current != NULL;
    if (had_window && windows->must_rotate)
        windows->current->due_ns = now_ns;
    windows->must_rotate = false;
    for (struct slice *slice = windows->list; slice != NULL; slice = slice->next) {
        slice->was_paused |= target->is_paused && is_open(slice);
        bool is_due = slice->due_ns <= now_ns || (slice->borrowed_types & ~target->settings.types) != 0;
        if (is_open(slice) && (is_due || target->stopped_ns != 0))
            close_slice(slice, target->stopped_ns != 0 ? target->stopped_ns : now_ns);
    }
    bool may_open = had_window || (target->sessions.as_planned && !target->is_paused);
    if (windows->current == NULL && may_open && target->stopped_ns == 0 && target->settings.types != 0)
        open_regular(target, now_ns);
    for (const struct slice *slice = windows->list; slice != NULL; slice = slice->next)
        if (is_open(slice))
            target_wake_at(target, slice->due_ns);
    finish_ready(target, now_ns);
}

struct slice *target_start_slice(struct target *target, unsigned types, int64_t duration_ns, slice_callback *done,
                                 void *context, struct error *err) {
    if (!target->has_listened || !target_is_running(target)) {
        error_set(err, -EAGAIN, "pid %d has no session at the moment; try again", target->candidate.identity.pid);
        return NULL;
    }
    struct slice *slice = open_slice(target, types, clock_monotonic(), duration_ns, err);
    if (slice == NULL)
        return NULL;
    slice->borrowed_types = types & target->settings.types;
    slice->done = done;
    slice->context = context;
    target_wake_at(target, 0);
    return slice;
}

void slice_finish(struct slice *slice) {
    slice->due_ns = 0;
    target_wake_at(slice->target, 0);
}

void slice_cancel(struct slice *slice) {
    slice->done = NULL;
    slice_finish(slice);
}
