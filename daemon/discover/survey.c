#include "daemon/discover/survey.h"

#include "base/buffer.h"

#include <stdlib.h>

static void on_gone(void *context, uint64_t id) {
    struct survey *survey = context;
    for (size_t i = 0; i < survey->count; i++) {
        if (survey->rows[i].candidate.id == id) {
            ipc_endpoint_unref(survey->rows[i].candidate.endpoint);
            survey->rows[i] = survey->rows[--survey->count];
            return;
        }
    }
}

static void add_row(struct survey *survey, const struct survey_row *row) {
    on_gone(survey, row->candidate.id);
    if (!ARRAY_RESERVE(survey->rows, survey->capacity, survey->count + 1)) {
        survey->incomplete = true;
        return;
    }
    survey->rows[survey->count++] = *row;
    if (row->candidate.endpoint != NULL)
        ipc_endpoint_ref(row->candidate.endpoint);
}

static void on_found(void *context, const struct candidate *candidate) {
    add_row(context, &(struct survey_row){.candidate = *candidate});
}

static void on_unreachable(void *context, const struct unreachable *process) {
    struct candidate candidate = {.id = process->id, .names = process->names, .identity.pid = process->pid};
    add_row(context, &(struct survey_row){.candidate = candidate, .problem = process->reason});
}

static int compare_rows(const void *left, const void *right) {
    return ((const struct survey_row *)left)->candidate.identity.pid -
           ((const struct survey_row *)right)->candidate.identity.pid;
}

static void on_settled(void *context) {
    struct survey *survey = context;
    discovery_close(survey->discovery);
    survey->discovery = NULL;
    if (survey->count > 1)
        qsort(survey->rows, survey->count, sizeof *survey->rows, compare_rows);
    survey->on_done(survey->context);
}

int survey_start(struct survey *survey, uv_loop_t *loop, const struct settings *settings, const char *target,
                 void (*on_done)(void *context), void *context, struct error *err) {
    *survey = (struct survey){.on_done = on_done, .context = context};
    struct discovery_options options = {
        .settings = settings, .targets = &target, .target_count = target != NULL, .survey = true};
    struct discovery_listener listener = {.on_found = on_found,
                                          .on_unreachable = on_unreachable,
                                          .on_gone = on_gone,
                                          .on_settled = on_settled,
                                          .context = survey};
    survey->discovery = discovery_start(loop, &options, &listener, err);
    return survey->discovery != NULL ? 0 : err->code;
}

void survey_clear(struct survey *survey) {
    discovery_close(survey->discovery);
    for (size_t i = 0; i < survey->count; i++)
        ipc_endpoint_unref(survey->rows[i].candidate.endpoint);
    free(survey->rows);
    *survey = (struct survey){0};
}
