#include "daemon/findings/report.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "daemon/format/json_put.h"
#include "daemon/profile/amount.h"

#include <string.h>

#define VITALS_MARGIN_MS 300000
#define DATE_LENGTH (sizeof "2026-01-01")

/* A service names itself, so its name must not run as a command. */
static void append_word(struct buffer *command, const char *word) {
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/";
    if (word[0] != '\0' && word[strspn(word, PLAIN)] == '\0') {
        buffer_printf(command, " %s", word);
        return;
    }
    buffer_append_text(command, " '");
    for (; *word != '\0'; word++)
        buffer_printf(command, *word == '\'' ? "'\\'%c" : "%c", *word);
    buffer_append_text(command, "'");
}

static void append_time(struct buffer *command, const char *flag, int64_t time_ms) {
    struct units_text time = amount_time_text(time_ms * NS_PER_MS);
    time.text[DATE_LENGTH - 1] = 'T';
    buffer_printf(command, " %s %s", flag, time.text);
}

static void append_range(struct buffer *command, const struct finding *finding, const struct evidence_source *source) {
    bool is_flag_like = finding->service[0] == '-';
    buffer_append_text(command, finding->has_profile ? "dotprof report" : "dotprof vitals");
    if (!is_flag_like)
        append_word(command, finding->service);
    if (finding->has_profile)
        buffer_printf(command, " -t %s --lines", profile_type_info(finding->profile_type)->name);
    if (finding->has_profile || finding->occurrences == 1)
        buffer_printf(command, " --where pid=%d", finding->pid);
    append_time(command, "--since",
                finding->has_profile ? finding->profile_since_ms : finding->since_ms - VITALS_MARGIN_MS);
    append_time(command, "--until", (finding->has_profile ? finding->profile_until_ms : finding->until_ms) + 1000);
    if (source->state_dir != NULL) {
        buffer_append_text(command, " --state-dir");
        append_word(command, source->state_dir);
    }
    if (is_flag_like) {
        buffer_append_text(command, " --");
        append_word(command, finding->service);
    }
}

/* The caller frees it. Empty where there is nothing more to see. */
static struct buffer command_of(const struct finding *finding, const struct evidence_source *source) {
    struct buffer command = {0};
    if (source->has_history)
        append_range(&command, finding, source);
    else if (finding->kind == FINDING_DEADLOCK || finding->kind == FINDING_STARVATION)
        buffer_printf(&command, "dotprof stacks %d", finding->pid);
    else if (finding->has_profile && finding->kind != FINDING_EXIT)
        buffer_printf(&command, "dotprof record %d -t %s --lines -d 10s", finding->pid,
                      profile_type_info(finding->profile_type)->name);
    return command;
}

/* JSON */

static void put_place(json_t **object, const struct finding *finding) {
    const struct site *site = &finding->site;
    if (site->is_own)
        put_text(object, "method", site->method);
    if (site->is_own && site->line != 0) {
        put_text(object, "file", site->file);
        put_count(object, "line", site->line);
    }
    if (site->is_own && site->last_line > site->line)
        put_count(object, "last_line", site->last_line);
    if (finding->has_profile)
        put(object, "profile",
            json_pack("{s:s, s:I, s:I}", "type", profile_type_info(finding->profile_type)->name, "since_ms",
                      (json_int_t)finding->profile_since_ms, "until_ms", (json_int_t)finding->profile_until_ms));
}

static json_t *finding_json(const struct finding *finding, const struct evidence_source *source) {
    const struct finding_kind_info *kind = finding_kind_info(finding->kind);
    json_t *evidence = json_array();
    for (size_t i = 0; i < finding->evidence_count; i++)
        put_last(&evidence, json_string(finding->evidence[i]));
    json_t *object =
        json_pack("{s:s, s:s, s:s, s:i, s:I, s:I, s:b, s:b, s:s, s:o, s:s}", "kind", kind->name, "title", kind->title,
                  "service", finding->service, "pid", finding->pid, "since_ms", (json_int_t)finding->since_ms,
                  "until_ms", (json_int_t)finding->until_ms, "is_open", finding->is_open, "is_suspected",
                  finding->is_suspected, "summary", finding->summary, "evidence", evidence, "remedy", finding->remedy);
    struct buffer command = command_of(finding, source);
    put_text(&object, "command", buffer_text(&command));
    buffer_free(&command);
    put_text(&object, "pod", finding->pod);
    put_text(&object, "version", finding->version);
    put_place(&object, finding);
    return object;
}

json_t *diagnosis_json(const struct diagnosis *diagnosis, const struct evidence_source *source) {
    json_t *findings = json_array(), *checked = json_array();
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        put_last(&findings, finding_json(&diagnosis->findings.items[i], source));
    for (size_t i = 0; i < diagnosis->note_count; i++)
        put_last(&checked, json_string(diagnosis->notes[i]));
    return json_pack("{s:o, s:o}", "findings", findings, "checked", checked);
}

/* Text */

static void print_times(FILE *out, const struct finding *finding) {
    struct units_text since = amount_time_text(finding->since_ms * NS_PER_MS);
    struct units_text until = amount_time_text(finding->until_ms * NS_PER_MS);
    fputs(since.text, out);
    if (finding->is_open && finding->kind != FINDING_EXIT)
        fputs(" until now", out);
    else if (strcmp(since.text, until.text) != 0)
        fprintf(out, " to %s", until.text + (strncmp(since.text, until.text, DATE_LENGTH) == 0 ? DATE_LENGTH : 0));
}

static void print_finding(FILE *out, const struct finding *finding, const struct evidence_source *source) {
    print_times(out, finding);
    fprintf(out, ", %s, pid %d", finding->service, finding->pid);
    if (finding->pod[0] != '\0')
        fprintf(out, " in pod %s", finding->pod);
    fprintf(out, ": %s%s.\n  %s\n", finding->is_suspected ? "suspected " : "", finding_kind_info(finding->kind)->title,
            finding->summary);
    for (size_t i = 0; i < finding->evidence_count; i++)
        fprintf(out, "  - %s\n", finding->evidence[i]);
    fprintf(out, "  %s %s\n", finding->is_suspected ? "Next:" : "Fix: ", finding->remedy);
    struct buffer command = command_of(finding, source);
    if (command.size > 0)
        fprintf(out, "  See:  %s\n", buffer_text(&command));
    buffer_free(&command);
    fputc('\n', out);
}

void diagnosis_print(FILE *out, const struct diagnosis *diagnosis, const struct evidence_source *source) {
    if (diagnosis->findings.count == 0)
        fputs("Nothing found.\n", out);
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        print_finding(out, &diagnosis->findings.items[i], source);
    for (size_t i = 0; i < diagnosis->note_count; i++)
        fprintf(out, "%s\n", diagnosis->notes[i]);
}
