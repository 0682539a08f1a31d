#include "daemon/target/form.h"

#include "base/clock.h"
#include "daemon/symbols/runtime_config.h"

#include <stdlib.h>

#define PATIENCE_NS NS_PER_SECOND /* with a file system that may hang */
#define KERNEL_TYPES (PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_NATIVE))
#define REMEDY "publish it with EventSourceSupport=true"

struct look {
    struct form *form;
    pid_t pid;
    bool lacks_event_sources;
};

static void read_files(void *state) {
    struct look *look = state;
    look->lacks_event_sources = runtime_config_lacks_event_sources(look->pid);
}

static void take_look(void *state) {
    const struct look *look = state;
    struct form *form = look->form;
    form->job = NULL;
    form->has_news = true;
    form->lacks_event_sources = look->lacks_event_sources;
    form->context->wake(form->context->target);
}

void form_open(struct form *form, const struct target_context *context) {
    static const struct side_job_calls calls = {read_files, take_look, free};
    const struct candidate *process = &context->candidate;
    *form = (struct form){context, .has_news = true};
    struct look *look = process->proc_pid != 0 && process->aot == NULL ? malloc(sizeof *look) : NULL;
    if (look == NULL)
        return;
    *look = (struct look){form, .pid = process->proc_pid};
    form->job = side_job_start(context->loop, &calls, look);
}

void form_close(struct form *form) {
    side_job_abandon(form->job);
    form->job = NULL;
}

bool form_is_known(const struct form *form, int64_t now_ns) {
    return form->job == NULL || now_ns - form->context->phase.started_ns >= PATIENCE_NS;
}

bool form_take_news(struct form *form) {
    bool had_news = form->has_news;
    form->has_news = false;
    return had_news;
}

/* Types */

static bool is_silent(const struct form *form) {
    return ipc_endpoint_is_silent(form->context->candidate.endpoint);
}

static unsigned types_with_socket(const struct form *form) {
    const struct aot_release *aot = form->context->candidate.aot;
    if (aot != NULL)
        return KERNEL_TYPES | PROFILE_BIT(PROFILE_EXCEPTIONS) | (aot->samples_threads ? PROFILE_BIT(PROFILE_WALL) : 0);
    return PROFILE_ALL_TYPES & ~(form->lacks_event_sources ? PROFILE_BIT(PROFILE_AWAIT) : 0);
}

unsigned form_possible_types(const struct form *form) {
    return is_silent(form) ? KERNEL_TYPES : types_with_socket(form);
}

bool form_has_sampler(const struct form *form) {
    return (form_possible_types(form) & PROFILE_BIT(PROFILE_WALL)) != 0;
}

/* Returns false if there is no type among these that cannot be had. */
static bool explain_types(const struct form *form, unsigned types, struct error *reason) {
    unsigned missing = types & ~form_possible_types(form);
    unsigned curable = missing & types_with_socket(form);
    unsigned lasting = missing & ~curable;
    struct error second = {0};
    if (missing == 0)
        return false;
    if (form->context->candidate.aot == NULL) {
        error_set(reason, -ENOTSUP, "%s cannot be had: the application has EventSource support off, so " REMEDY,
                  profile_type_list(missing).text);
        return true;
    }
    if (lasting != 0)
        error_set(&second, -1, "%s%s cannot be had: Native AOT of .NET %d reports no stacks for that",
                  curable != 0 ? "; " : "", profile_type_list(lasting).text,
                  form->context->candidate.aot->runtime_major);
    if (curable != 0)
        error_set(reason, -ENOTSUP,
                  "%s cannot be had: this Native AOT program has no diagnostic socket, so " REMEDY "%s",
                  profile_type_list(curable).text, second.text);
    else
        error_set(reason, -ENOTSUP, "%s", second.text);
    return true;
}

int form_check_types(const struct form *form, unsigned types, struct error *err) {
    return (types & form_possible_types(form)) == 0 && explain_types(form, types, err) ? err->code : 0;
}

/* Telling */

static const char *lines_reason(int code) {
    switch (code) {
    case -ENOENT:
        return "of its build is neither beside the program nor in pdb_dirs";
    case -EPROTO:
        return "holds none that can be read";
    default:
        return "is too large";
    }
}

static bool explain_frames(const struct form *form, struct error *note) {
    const char *program = "";
    struct aot_shortfall shortfall =
        symbols_shortfall(pipeline_context(form->context->pipeline)->code.symbols, &program);
    if (shortfall.lacks_names)
        error_set(note, -1,
                  "Most methods have no name: the program has no stack trace data that can be read, and %s.dbg %s.",
                  program, lines_reason(shortfall.lines_code));
    else if (shortfall.lines_code != 0)
        error_set(note, -1, "Methods have no lines: %s.dbg %s.", program, lines_reason(shortfall.lines_code));
    return shortfall.lacks_names || shortfall.lines_code != 0;
}

/* The daemon's status tells of the types, rather than each of its windows. */
void form_annotate(const struct form *form, struct window_result *result) {
    struct error note;
    if (form->context->one_window && explain_types(form, form->context->chosen_types, &note)) {
        struct error sentence;
        error_set(&sentence, -1, "%s.", note.text);
        enum profile_type first = 0;
        while (first + 1 < PROFILE_TYPE_COUNT && result->profiles[first] == NULL)
            first++;
        window_result_note(result, PROFILE_BIT(first), sentence.text);
    }
    if (explain_frames(form, &note))
        window_result_note(result, PROFILE_ALL_TYPES, note.text);
    if (form->context->candidate.aot != NULL)
        window_result_note(result, PROFILE_BIT(PROFILE_EXCEPTIONS),
                           "Native AOT reports only the method that throws, and not its callers.");
}

void form_describe(const struct form *form, struct process_status *status) {
    struct error note;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((form_possible_types(form) & PROFILE_BIT(type)) == 0)
            status->observed[type] = 0;
    if (explain_types(form, status->types, &note))
        process_status_note(status, "%s.", note.text);
    if (is_silent(form))
        process_status_note(status, "Only the vitals of /proc are kept, and no requests: this Native AOT program has "
                                    "no diagnostic socket. To have more, " REMEDY ".");
    else if (form->lacks_event_sources)
        process_status_note(status, "The runtime's counters and requests are missing from the vitals: the application "
                                    "has EventSource support off. To have them, " REMEDY ".");
    if (explain_frames(form, &note))
        process_status_note(status, "%s", note.text);
}
