#include "daemon/collect/window_finish.h"

#include "base/clock.h"

#include <stdlib.h>

static int add_profile(const struct collect_context *context, struct window *window, enum profile_type type,
                       const char *note, struct window_result *result, struct error *err) {
    /* The window has bounded the stacks already; this leaves room for the frames that finishing adds. */
    struct profile *profile = profile_new(type, 2 * context->limits.stack_table_bytes);
    if (profile == NULL)
        return error_out_of_memory(err);
    result->profiles[type] = profile;
    profile_edit_info(profile)->start_ns = result->start_unix_ns;
    profile_edit_info(profile)->duration_ns = result->duration_ns;
    if (profile_set_process(profile, &result->process, err) < 0 ||
        (note != NULL && profile_add_note(profile, note, err) < 0))
        return err->code;
    if (symbols_methods_dropped(context->code.symbols) > 0 &&
        profile_add_note(profile, "Some methods have no name because the table is full: raise method_names_size.",
                         err) < 0)
        return err->code;
    return collector_for(type)->finish(context, window, profile, err);
}

static void move_series(struct window *window, struct window_result *result) {
    result->series = window->series;
    window->series = (struct series_set){0};
    for (size_t index = 0; index < result->series.count; index++) {
        struct series *series = &result->series.items[index];
        for (size_t i = 0; i < series->count && series->key.kind == SERIES_READINGS; i++)
            series->points[i].at += result->start_unix_ns / NS_PER_MS;
    }
}

static void move_gc_callers(struct window *window, struct window_result *result) {
    int64_t at_ns = result->start_unix_ns + (window->gc_callers.complete_ns - window->start_ns);
    struct thread_dump *callers = thread_capture_finish(&window->gc_callers, &window->frames);
    if (callers != NULL)
        profile_edit_info(callers->names)->start_ns = at_ns;
    window_result_add_dump(result, DUMP_GC_CALLERS, callers);
}

struct window_result *window_finish(const struct collect_context *context, struct window *window,
                                    const struct process_identity *process, int64_t start_unix_ns, const char *note,
                                    struct error *err) {
    struct window_result *result = malloc(sizeof *result);
    if (result == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    *result = (struct window_result){
        .process = *process,
        .start_unix_ns = start_unix_ns,
        .duration_ns = window->end_ns - window->start_ns,
        .is_gc_unheard = window->feeds[FEED_COLLECTIONS].listened_ns == 0,
        .gc = window->gc,
    };
    move_series(window, result);
    frames_settle(&window->frames);
    result->threads = thread_capture_finish(&window->threads, &window->frames);
    move_gc_callers(window, result);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if ((window->types & PROFILE_BIT(type)) != 0 && add_profile(context, window, type, note, result, err) < 0) {
            window_result_free(result);
            return NULL;
        }
    }
    return result;
}
