#include "daemon/cli/vitals_table.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "daemon/cli/paragraph.h"
#include "daemon/cli/requests_table.h"
#include "daemon/profile/amount.h"

#include <langinfo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define YOUNG_NS NS_PER_MINUTE

enum { MAX_LIVES = 12, MAX_TABLES = 6, CRASH_LOOP = 3 };

/* The time of day, or with `has_day` the day and the minute. */
static struct units_text clock_text(int64_t unix_ms, bool has_day) {
    struct units_text out = {""};
    struct tm local;
    if (localtime_r(&(time_t){unix_ms / 1000}, &local) != NULL)
        strftime(out.text, sizeof out.text, has_day ? "%m-%d %H:%M" : "%T", &local);
    return out;
}

/* Lives */

static void print_life(FILE *out, const struct process_vitals *process) {
    const struct process_life *life = &process->life;
    struct buffer line = {0};
    buffer_printf(&line, "pid %d", life->process.pid);
    if (life->version.number[0] != '\0')
        buffer_printf(&line, ", version %s", assembly_version_text(&life->version));
    if (life->started_unix_ns != 0)
        buffer_printf(&line, ", started %s", amount_time_text(life->started_unix_ns).text);
    if (life->exit.kind == EXIT_KIND_NONE) {
        buffer_printf(&line, ", last seen %s", amount_time_text(MAX(process->until_ns, life->seen_unix_ns)).text);
    } else {
        if (life->started_unix_ns != 0)
            buffer_printf(&line, ", ran %s", units_duration(life->exit.at_unix_ns - life->started_unix_ns).text);
        if (life->was_found)
            buffer_printf(&line, ", and at %s", amount_time_text(life->exit.at_unix_ns).text);
        buffer_printf(&line, "%s %s", life->was_found ? "" : ",", process_exit_text(&life->exit).text);
    }
    print_paragraph(out, 2, "%s", buffer_text(&line));
    buffer_free(&line);
}

static void print_lives(FILE *out, const struct service_vitals *service) {
    size_t young = 0, unprofiled = 0;
    for (size_t i = 0; i < service->process_count; i++) {
        const struct process_life *life = &service->processes[i].life;
        young += process_exit_is_failure(&life->exit) && life->exit.at_unix_ns - life->started_unix_ns < YOUNG_NS;
        unprofiled += !life->was_found;
    }
    size_t all = service->process_count + service->omitted;
    fprintf(out, "%s: %s process%s", service->name, units_count((int64_t)all).text, amount_plural(all, "es"));
    if (service->ended > 0)
        fprintf(out, ", %s ended, %s in failure", units_count((int64_t)service->ended).text,
                units_count((int64_t)service->failed).text);
    fputc('\n', out);
    if (young >= CRASH_LOOP)
        print_paragraph(out, 2, "A crash loop: %s%zu failed within a minute of their start.%s",
                        service->omitted > 0 ? "at least " : "", young,
                        unprofiled > 0 ? " Some were too young to profile, and such a process can go unseen." : "");
    size_t shown = MIN(service->process_count, MAX_LIVES);
    if (shown < all)
        fprintf(out, "  The last %zu:\n", shown);
    for (size_t i = service->process_count - shown; i < service->process_count; i++)
        print_life(out, &service->processes[i]);
}

/* Vitals */

static void print_trend(FILE *out, const struct vital_summary *summary) {
    static const char *const BARS[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const SIGNS[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    const char *const *levels = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? BARS : SIGNS;
    enum { TOP = ARRAY_LENGTH(BARS) - 1 };
    for (unsigned step = 0; summary->trend_known >> step != 0; step++) {
        double level = summary->max > 0 ? CLAMP(round(TOP * summary->trend[step] / summary->max), 0, TOP) : 0;
        fputs((summary->trend_known >> step & 1) != 0 ? levels[(size_t)level] : " ", out);
    }
}

#define VITAL_ROW "  %-24s %11s %11s %11s %11s  %-*s  "

static void print_vital(FILE *out, enum vital vital, const struct vital_summary *summary, bool has_day) {
    struct units_text max_at = clock_text(summary->max_at_ms, has_day);
    fprintf(out, VITAL_ROW, vital_info(vital)->title, vital_text(vital, summary->min).text,
            vital_text(vital, vital_summary_mean(summary)).text, vital_text(vital, summary->max).text,
            vital_text(vital, summary->last).text, 0, max_at.text);
    print_trend(out, summary);
    fputc('\n', out);
}

static const struct {
    enum vital limit;
    enum vital used;
    const char *name;
} LIMITS[] = {
    {VITAL_CPU_LIMIT, VITAL_CPU, "CPU"},
    {VITAL_MEMORY_LIMIT, VITAL_GROUP_MEMORY, "memory"},
    {VITAL_DESCRIPTOR_LIMIT, VITAL_DESCRIPTORS, "descriptors"},
};

/* A limit that has changed is shown as a row too. */
static bool is_steady_limit(enum vital vital, const struct vital_summary *summary) {
    for (size_t i = 0; i < ARRAY_LENGTH(LIMITS); i++)
        if (LIMITS[i].limit == vital)
            return summary->min == summary->max;
    return false;
}

static void print_limits(FILE *out, const struct vital_summary summaries[VITAL_COUNT]) {
    struct buffer line = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(LIMITS); i++) {
        const struct vital_summary *limit = &summaries[LIMITS[i].limit], *used = &summaries[LIMITS[i].used];
        if (limit->count == 0 || limit->min != limit->max)
            continue;
        buffer_printf(&line, "%s%s %s", line.size > 0 ? "; " : "", LIMITS[i].name,
                      vital_text(LIMITS[i].limit, limit->last).text);
        if (used->count > 0 && limit->last > 0)
            buffer_printf(&line, ", up to %.0f%% used", 100 * used->max / limit->last);
    }
    if (line.size > 0)
        print_paragraph(out, 2, "Limits: %s", buffer_text(&line));
    buffer_free(&line);
}

static void print_heading(FILE *out, const struct process_vitals *process) {
    const struct process_identity *identity = &process->life.process;
    struct buffer line = {0};
    buffer_printf(&line, "%s, pid %d", identity->service, identity->pid);
    if (identity->runtime[0] != '\0')
        buffer_printf(&line, ", .NET %s", identity->runtime);
    buffer_printf(&line, ", %s from %s", units_duration(process->until_ns - process->since_ns).text,
                  amount_time_text(process->since_ns).text);
    for (size_t i = 0; i < identity->label_count; i++)
        buffer_printf(&line, ", %s=%s", identity->labels[i].name, identity->labels[i].value);
    fputc('\n', out);
    print_paragraph(out, 0, "%s", buffer_text(&line));
    buffer_free(&line);
}

static void print_table(FILE *out, const struct process_vitals *process) {
    bool has_day = process->until_ns - process->since_ns > NS_PER_DAY;
    print_heading(out, process);
    fprintf(out, VITAL_ROW "TREND\n", "", "MIN", "MEAN", "MAX", "LAST", (int)strlen(clock_text(0, has_day).text),
            "MAX AT");
    struct buffer zeros = {0};
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++) {
        const struct vital_summary *summary = &process->summaries[vital];
        const char *title = vital_info(vital)->title;
        if (summary->max > 0 && !is_steady_limit(vital, summary))
            print_vital(out, vital, summary, has_day);
        else if (summary->count > 0 && summary->max == 0 && title[0] != ' ') /* those are parts of the row above */
            buffer_printf(&zeros, "%s%s", zeros.size > 0 ? ", " : "", title);
    }
    if (zeros.size > 0)
        print_paragraph(out, 2, "Always 0: %s", buffer_text(&zeros));
    buffer_free(&zeros);
    print_limits(out, process->summaries);
}

static bool has_readings(const struct process_vitals *process) {
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++)
        if (process->summaries[vital].count > 0)
            return true;
    return false;
}

static void print_tables(FILE *out, const struct service_vitals *service) {
    size_t left = 0;
    for (size_t i = 0; i < service->process_count; i++)
        left += has_readings(&service->processes[i]);
    if (left == 0)
        fputs("  No vitals: they were off, or no window has closed.\n", out);
    if (left > MAX_TABLES)
        fprintf(out, "  The vitals of the last %d follow. --by pid or --json has those of %zu more.\n", MAX_TABLES,
                left - MAX_TABLES);
    for (size_t i = 0; i < service->process_count; i++)
        if (has_readings(&service->processes[i]) && left-- <= MAX_TABLES)
            print_table(out, &service->processes[i]);
}

int vitals_print(FILE *out, const struct vitals_report *report, struct error *err) {
    fprintf(out, "From %s to %s\n", amount_time_text(report->since_ns).text, amount_time_text(report->until_ns).text);
    for (size_t i = 0; i < report->service_count; i++) {
        fputc('\n', out);
        print_lives(out, &report->services[i]);
        print_tables(out, &report->services[i]);
        if (!requests_print(out, report, &report->services[i]))
            return error_out_of_memory(err);
    }
    return 0;
}
