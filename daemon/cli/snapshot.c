/* `dotprof snapshot`: who holds the objects of a process's heap, or of a saved one. */
#include "base/log.h"
#include "daemon/cli/command.h"
#include "daemon/cli/file_argument.h"
#include "daemon/format/output.h"
#include "daemon/format/output_file.h"
#include "daemon/heap/file.h"
#include "daemon/heap/report.h"
#include "daemon/proc/own_limit.h"
#include "daemon/snapshot/estimate.h"
#include "daemon/snapshot/saved.h"

#include <string.h>
#include <unistd.h>

static const char *const SAVED_ENDINGS[] = {HEAP_FILE_ENDING, NULL};
static const char *const INPUT_ENDINGS[] = {HEAP_FILE_ENDING, ".gcdump", ".nettrace", ".dmp", NULL};

enum output_kind { OUTPUT_SAVED, OUTPUT_TEXT_FILE, OUTPUT_TERMINAL, OUTPUT_PROFILE };

static enum output_kind kind_of(const char *path) {
    if (strcmp(path, "-") == 0)
        return OUTPUT_TERMINAL;
    if (file_has_ending(path, SAVED_ENDINGS))
        return OUTPUT_SAVED;
    return profile_format_of_path(path, NULL) == profile_format_named("text") ? OUTPUT_TEXT_FILE : OUTPUT_PROFILE;
}

static int check_outputs(const struct invocation *invocation, struct error *err) {
    for (size_t i = 0; i < invocation->output_count; i++) {
        const char *const *path = &invocation->outputs[i];
        int code = kind_of(*path) == OUTPUT_SAVED ? output_file_check(*path, err)
                                                  : output_check(&(struct output_request){path, .path_count = 1}, err);
        if (code == -EINVAL) {
            struct error endings = *err;
            return error_set(err, code, "%s; or " HEAP_FILE_ENDING ", for the snapshot itself", endings.text);
        }
        if (code < 0)
            return code;
    }
    return 0;
}

struct showing {
    const struct invocation *invocation;
    struct text_list own_code;
    struct heap_summary base; /* all zeros without --base */
    struct profile *base_allocations;
    struct heap_summary summary;
    struct snapshot snapshot;
    bool has_failed; /* at one output, which does not keep the others from being written */
};

static void note_result(struct showing *showing, int code, const struct error *err) {
    if (code < 0)
        log_error("%s", err->text);
    showing->has_failed |= code < 0;
}

/* Frees the graph, which is by far the larger. */
static int summarize(const struct showing *showing, struct snapshot *snapshot, struct heap_summary *summary,
                     struct error *err) {
    enum heap_view view = showing->invocation->awaits ? HEAP_VIEW_AWAITS : HEAP_VIEW_HOLDERS;
    int code = heap_summary_open(summary, snapshot->graph, view, err);
    heap_graph_free(snapshot->graph);
    snapshot->graph = NULL;
    if (code == 0)
        profile_set_own_code(summary->profile, &showing->own_code);
    if (snapshot->allocations != NULL)
        profile_set_own_code(snapshot->allocations, &showing->own_code);
    return code;
}

static int read_base(struct showing *showing, struct error *err) {
    struct snapshot base;
    int code = snapshot_load(showing->invocation->base, &base, err);
    if (code == 0)
        code = summarize(showing, &base, &showing->base, err);
    showing->base_allocations = base.allocations;
    base.allocations = NULL;
    snapshot_close(&base);
    return code;
}

static int write_report(FILE *out, const void *content, struct error *err) {
    const struct showing *showing = content;
    struct heap_report report = {
        .summary = &showing->summary,
        .base = showing->base.profile != NULL ? &showing->base : NULL,
        .allocations = showing->snapshot.allocations,
        .by_count = showing->invocation->count,
        .base_allocations = showing->base_allocations,
    };
    return heap_report_write(out, &report, err);
}

static int write_profile(const struct showing *showing, const char *path, struct error *err) {
    const struct profile *profile = showing->summary.profile;
    const struct profile *base = showing->base.profile;
    struct profile_set set = {showing->summary.origin.service, &profile, 1, .bases = base != NULL ? &base : NULL};
    return output_write(&(struct output_request){&path, 1, .by_count = showing->invocation->count}, &set, err);
}

/* The table comes last, so that a reader who quits early costs no file. */
static void write_views(struct showing *showing) {
    const struct invocation *invocation = showing->invocation;
    bool has_view = false;
    bool wants_table = false;
    struct error err;
    for (size_t i = 0; i < invocation->output_count; i++) {
        const char *path = invocation->outputs[i];
        enum output_kind kind = kind_of(path);
        has_view |= kind != OUTPUT_SAVED;
        wants_table |= kind == OUTPUT_TERMINAL;
        if (kind == OUTPUT_TEXT_FILE)
            note_result(showing, output_file_write(path, write_report, showing, &err), &err);
        else if (kind == OUTPUT_PROFILE)
            note_result(showing, write_profile(showing, path, &err), &err);
    }
    if (wants_table || !has_view)
        note_result(showing, write_report(stdout, showing, &err), &err);
}

static void save(struct showing *showing) {
    const struct invocation *invocation = showing->invocation;
    struct error err;
    for (size_t i = 0; i < invocation->output_count; i++)
        if (kind_of(invocation->outputs[i]) == OUTPUT_SAVED)
            note_result(showing, snapshot_save(invocation->outputs[i], &showing->snapshot, &err), &err);
}

static struct rlimit confine_for_files(void) {
    struct headroom own;
    (void)headroom_read(getpid(), false, &own); /* what is not known is no limit */
    return own_limit_confine(snapshot_usable_bytes(&own));
}

/* All that can fail without the process comes before it is stopped, and it is saved before the analysis can fail. */
static int show(struct showing *showing, struct error *err) {
    const struct invocation *invocation = showing->invocation;
    struct rlimit unconfined = confine_for_files();
    if (check_outputs(invocation, err) < 0 || (invocation->base != NULL && read_base(showing, err) < 0))
        return err->code;
    bool is_saved = invocation_names_file(invocation, INPUT_ENDINGS);
    if (!is_saved)
        own_limit_restore(unconfined); /* the process has its part in the next limit */
    int code = is_saved ? snapshot_load(invocation->arguments[0], &showing->snapshot, err)
                        : snapshot_take(invocation, &showing->snapshot, err);
    if (code < 0)
        return code;
    save(showing);
    if (summarize(showing, &showing->snapshot, &showing->summary, err) < 0)
        return err->code;
    write_views(showing);
    return 0;
}

int command_snapshot(const struct invocation *invocation) {
    struct showing showing = {invocation, .own_code = setting_list_texts(&invocation->settings.own_code)};
    struct error err;
    int code = show(&showing, &err);
    if (code == -ENOMEM)
        error_set(&err, code,
                  "the snapshot needs more memory than dotprof can take here without a risk to other processes; run it "
                  "where there is more");
    note_result(&showing, code, &err);
    snapshot_close(&showing.snapshot);
    heap_summary_close(&showing.summary);
    heap_summary_close(&showing.base);
    profile_free(showing.base_allocations);
    return code == -EINVAL ? EXIT_STATUS_USAGE : showing.has_failed ? EXIT_STATUS_FAILED : EXIT_STATUS_DONE;
}
