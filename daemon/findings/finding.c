#include "daemon/findings/finding.h"

#include "base/text.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/flat.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct finding_kind_info KINDS[FINDING_KIND_COUNT] = {
    [FINDING_CPU] = {"cpu", "high CPU", 40},
    [FINDING_THROTTLED] = {"throttled", "CPU throttling", 50},
    [FINDING_GC] = {"gc", "GC pauses", 45},
    [FINDING_EXCEPTIONS] = {"exceptions", "exception storm", 35},
    [FINDING_CONTENTION] = {"contention", "lock contention", 45},
    [FINDING_DEADLOCK] = {"deadlock", "deadlock", 90},
    [FINDING_STARVATION] = {"starvation", "thread-pool starvation", 70},
    [FINDING_SLOW_REQUESTS] = {"slow-requests", "slow requests", 30},
    [FINDING_STUCK_REQUESTS] = {"stuck-requests", "stuck requests", 60},
    [FINDING_MANAGED_LEAK] = {"managed-leak", "managed memory leak", 55},
    [FINDING_NATIVE_LEAK] = {"native-leak", "native memory leak", 55},
    [FINDING_EXIT] = {"exit", "abnormal exit", 300},
};

const struct finding_kind_info *finding_kind_info(enum finding_kind kind) {
    return &KINDS[kind];
}

struct site_text site_text(const struct site *site) {
    struct site_text text;
    struct frame_name method = brief_name(site->method);
    struct source_lines lines = {&(struct source_file){.path = site->file}, site->line, site->last_line, NULL};
    if (site->line == 0)
        snprintf(text.text, sizeof text.text, "%.255s", method.text);
    else
        snprintf(text.text, sizeof text.text, "%.255s (%.277s)", method.text, flat_lines_name(lines).text);
    return text;
}

struct finding finding_new(enum finding_kind kind, const struct process_identity *process, int64_t since_ms,
                           int64_t until_ms) {
    struct finding finding = {kind,
                              .pid = process->pid,
                              .instance = process->instance,
                              .since_ms = since_ms,
                              .until_ms = until_ms,
                              .weight = KINDS[kind].weight,
                              .occurrences = 1};
    memcpy(finding.service, process->service, sizeof finding.service);
    const char *pod = process_get_label(process, "pod"), *version = process_get_label(process, PROCESS_LABEL_VERSION);
    text_copy(finding.pod, sizeof finding.pod, pod != NULL ? pod : "");
    text_copy(finding.version, sizeof finding.version, version != NULL ? version : "");
    return finding;
}

PRINTF_LIKE(3, 0) static void append(char *text, size_t size, const char *format, va_list arguments) {
    size_t length = strlen(text);
    vsnprintf(text + length, size - length, format, arguments);
    text_clean(text); /* it may have been cut inside a character */
}

void finding_say(struct finding *finding, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(finding->summary, sizeof finding->summary, format, arguments);
    va_end(arguments);
}

void finding_show(struct finding *finding, const char *format, ...) {
    if (finding->evidence_count == FINDING_MAX_EVIDENCE)
        return;
    va_list arguments;
    va_start(arguments, format);
    append(finding->evidence[finding->evidence_count++], FINDING_SENTENCE_SIZE, format, arguments);
    va_end(arguments);
}

void finding_advise(struct finding *finding, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(finding->remedy, sizeof finding->remedy, format, arguments);
    va_end(arguments);
}

void findings_free(struct findings *findings) {
    free(findings->items);
    *findings = (struct findings){0};
}
