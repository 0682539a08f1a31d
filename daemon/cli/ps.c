/* `dotprof ps`: the .NET processes that run, and why any of them cannot be profiled. */
#include "base/columns.h"
#include "base/log.h"
#include "base/macros.h"
#include "daemon/cli/command.h"
#include "daemon/discover/survey.h"
#include "daemon/format/json_put.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

static const char *runtime_of(const struct survey_row *row) {
    if (row->problem.code != 0)
        return NULL;
    return *row->candidate.identity.runtime != '\0' ? row->candidate.identity.runtime : "3";
}

static const char *text_or(const char *text, const char *otherwise) {
    return text != NULL && *text != '\0' ? text : otherwise;
}

static const char *service_of(const struct survey_row *row) {
    return text_or(row->candidate.identity.service, text_or(row->candidate.names.service, NULL));
}

static json_t *row_to_json(const struct survey_row *row) {
    const struct process_identity *identity = &row->candidate.identity;
    json_t *labels = json_object();
    for (size_t i = 0; i < identity->label_count; i++)
        json_object_set_new(labels, identity->labels[i].name, json_string(identity->labels[i].value));
    bool reachable = row->problem.code == 0;
    return json_pack("{s:i, s:s?, s:s?, s:s?, s:o, s:b, s:s?, s:b}", "pid", identity->pid, "service", service_of(row),
                     "program", text_or(row->candidate.names.program, NULL), "runtime", runtime_of(row), "labels",
                     labels, "reachable", reachable, "reason", reachable ? NULL : row->problem.text, "native_aot",
                     row->candidate.aot != NULL);
}

static int print_json(const struct survey *survey, struct error *err) {
    json_t *processes = json_array();
    for (size_t i = 0; i < survey->count; i++)
        put_last(&processes, row_to_json(&survey->rows[i]));
    return put_print(stdout, json_pack("{s:o}", "processes", processes), err);
}

static void print_cell(const char *text, int width) {
    (void)printf("%s%*s  ", text, width - text_columns(text), "");
}

static void print_table(const struct survey *survey) {
    int service_width = text_columns("SERVICE");
    int runtime_width = text_columns("RUNTIME");
    for (size_t i = 0; i < survey->count; i++) {
        service_width = MAX(service_width, text_columns(text_or(service_of(&survey->rows[i]), "")));
        runtime_width = MAX(runtime_width, text_columns(text_or(runtime_of(&survey->rows[i]), "")));
    }
    (void)printf("%7s  %-*s  %-*s  PROGRAM\n", "PID", service_width, "SERVICE", runtime_width, "RUNTIME");
    for (size_t i = 0; i < survey->count; i++) {
        const struct survey_row *row = &survey->rows[i];
        (void)printf("%7d  ", row->candidate.identity.pid);
        print_cell(text_or(service_of(row), "-"), service_width);
        print_cell(text_or(runtime_of(row), "-"), runtime_width);
        (void)printf("%s\n", text_or(row->candidate.names.program, "-"));
        if (row->problem.code != 0)
            (void)printf("%7s  cannot be profiled: %s\n", "", row->problem.text);
        else if (row->candidate.aot != NULL)
            (void)printf("%7s  Native AOT%s\n", "",
                         ipc_endpoint_is_silent(row->candidate.endpoint)
                             ? ", with no diagnostic socket: it has only cpu, native and the vitals of /proc"
                             : "");
    }
}

static void on_done(void *context) {
    (void)context; /* the loop ends by itself */
}

static int look(struct survey *survey, const struct settings *settings, struct error *err) {
    uv_loop_t loop;
    int code = uv_loop_init(&loop);
    if (code < 0)
        return error_system(err, code, "cannot start the event loop");
    code = survey_start(survey, &loop, settings, NULL, on_done, NULL, err);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return survey->incomplete ? error_out_of_memory(err) : code;
}

int command_ps(const struct invocation *invocation) {
    struct survey survey = {0};
    struct error err;
    int code = look(&survey, &invocation->settings, &err);
    if (code == 0 && invocation->json)
        code = print_json(&survey, &err);
    else if (code == 0 && survey.count > 0)
        print_table(&survey);
    else if (code == 0)
        log_info("no .NET process is running");
    if (code < 0)
        log_error("%s", err.text);
    survey_clear(&survey);
    return code < 0 ? EXIT_STATUS_FAILED : EXIT_STATUS_DONE;
}
