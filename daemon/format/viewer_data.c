#include "daemon/format/viewer_data.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/macros.h"
#include "daemon/profile/diff.h"
#include "daemon/profile/flat.h"
#include "daemon/profile/heap_growth.h"
#include "daemon/profile/idle.h"
#include "daemon/profile/inlining.h"
#include "daemon/profile/lines.h"
#include "daemon/profile/sites.h"

#include <inttypes.h>
#include <stdlib.h>

void viewer_data_write_string(FILE *out, const char *text) {
    putc_unlocked('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\' || *at == '<')
            fprintf(out, "\\u%04x", *at);
        else
            putc_unlocked(*at, out);
    }
    putc_unlocked('"', out);
}

static uint32_t frame_from_root(const struct profile_stack *stack, size_t depth) {
    return stack->frames[stack->depth - 1 - depth];
}

static size_t shared_depth(const struct profile_stack *a, const struct profile_stack *b) {
    size_t depth = 0;
    while (depth < a->depth && depth < b->depth && frame_from_root(a, depth) == frame_from_root(b, depth))
        depth++;
    return depth;
}

/* The order of a walk through the call tree: a stack comes before those that extend it. */
static int compare_from_root(const void *left, const void *right) {
    const struct profile_stack *a = left;
    const struct profile_stack *b = right;
    size_t depth = shared_depth(a, b);
    if (depth == a->depth || depth == b->depth)
        return (a->depth > b->depth) - (a->depth < b->depth);
    return frame_from_root(a, depth) < frame_from_root(b, depth) ? -1 : 1;
}

/* For each stack that no method of the user's answers for: its last node, and the handler that does or -1. */
static void write_unowned(FILE *out, const struct sites *sites, const struct profile_stack *stacks, size_t count) {
    fputs(",\"unowned\":[", out);
    const char *separator = "";
    size_t nodes = 0;
    for (size_t i = 0; i < count; i++) {
        nodes += stacks[i].depth - (i == 0 ? 0 : shared_depth(&stacks[i], &stacks[i - 1]));
        uint32_t site = stacks[i].frames[sites_find(sites, &stacks[i])];
        if (!sites_is_own(sites, site)) {
            int64_t handler = profile_frame_is_generated(sites->profile, site) ? (int64_t)site : -1;
            fprintf(out, "%s[%zu,%" PRId64 "]", separator, nodes - 1, handler);
            separator = ",";
        }
    }
    fputc(']', out);
}

/* Each stack adds only the calls that the one before it lacks, so shared callers are written once. */
static int write_nodes(FILE *out, const struct profile *profile, struct error *err) {
    size_t count = profile_stack_count(profile);
    struct profile_stack *stacks = calloc(count + 1, sizeof *stacks);
    struct sites sites;
    if (stacks == NULL || !sites_open(&sites, profile)) {
        free(stacks);
        return error_out_of_memory(err);
    }
    for (size_t i = 0; i < count; i++)
        stacks[i] = profile_stack_at(profile, i);
    qsort(stacks, count, sizeof *stacks, compare_from_root);

    fputs(",\"nodes\":[", out);
    for (size_t i = 0; i < count; i++) {
        const struct profile_stack *stack = &stacks[i];
        size_t depth = i == 0 ? 0 : shared_depth(stack, &stacks[i - 1]);
        for (; depth + 1 < stack->depth; depth++)
            fprintf(out, "%zu,%" PRIu32 ",0,0,", depth, frame_from_root(stack, depth));
        fprintf(out, "%zu,%" PRIu32 ",%" PRId64 ",%" PRId64 "%s", depth, stack->frames[0], stack->count, stack->value,
                i + 1 < count ? "," : "");
    }
    fputc(']', out);
    write_unowned(out, &sites, stacks, count);
    sites_close(&sites);
    free(stacks);
    return 0;
}

static void write_frames(FILE *out, const struct profile *profile) {
    fputs(",\"frames\":[", out);
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++) {
        fputs(frame == 0 ? "[" : ",[", out);
        viewer_data_write_string(out, profile_frame_name(profile, frame));
        fputc(',', out);
        viewer_data_write_string(out, profile_frame_module(profile, frame));
        fputs(profile_frame_is_own(profile, frame) ? ",true]" : ",false]", out);
    }
    fputc(']', out);
}

static void write_sentences(FILE *out, const char *key, const struct profile_warnings *sentences) {
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < sentences->count; i++) {
        fputs(i == 0 ? "" : ",", out);
        viewer_data_write_string(out, sentences->text[i]);
    }
    fputc(']', out);
}

static void write_warnings(FILE *out, const struct profile *profile) {
    struct profile_warnings sentences;
    profile_get_warnings(profile, &sentences);
    write_sentences(out, "warnings", &sentences);
    profile_get_remarks(profile, &sentences);
    write_sentences(out, "remarks", &sentences);
}

static void write_facts(FILE *out, const struct profile *profile) {
    const struct profile_type_info *type = profile_type_info(profile_get_type(profile));
    const struct profile_info *info = profile_get_info(profile);
    const char *unit = type->unit == UNIT_COUNT ? type->counted : type->unit == UNIT_BYTES ? "bytes" : "nanoseconds";
    int64_t start_ms = info->start_ns / NS_PER_MS;
    fprintf(out, "\"type\":\"%s\",\"unit\":\"%s\",\"count_unit\":\"%s\",", type->name, unit, type->counted);
    fprintf(out, "\"is_level\":%s,", type->is_level ? "true" : "false");
    fprintf(out, "\"noise\":{\"value\":%.6g,\"count\":%.6g,\"error\":%.6g},", diff_noise_of(profile, false).sample,
            diff_noise_of(profile, true).sample, diff_noise_of(profile, false).error);
    fprintf(out, "\"unattributed_bytes\":%" PRId64 ",", info->unattributed_bytes);
    fprintf(out, "\"start_ms\":%" PRId64 ",\"end_ms\":%" PRId64 ",\"source\":", start_ms,
            start_ms + info->duration_ns / NS_PER_MS);
    viewer_data_write_string(out, info->source);
}

static void write_type_titles(FILE *out) {
    for (enum profile_type type = 0; type < PROFILE_SNAPSHOT_TYPES_END; type++)
        fprintf(out, "%s\"%s\":\"%s\"", type == 0 ? ",\"type_titles\":{" : ",", profile_type_info(type)->name,
                profile_type_info(type)->short_title);
    fputc('}', out);
}

static void write_file_start(FILE *out, const struct profile *profile, const struct line_row *row) {
    const char *texts[][2] = {{"{\"name\":", profile_frame_name(profile, row->function)},
                              {",\"module\":", profile_frame_module(profile, row->function)},
                              {",\"path\":", row->lines.file->path},
                              {",\"link\":", row->lines.file->link}};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        fputs(texts[i][0], out);
        viewer_data_write_string(out, texts[i][1]);
    }
    fputs(",\"lines\":[", out);
}

static int write_sources(FILE *out, const struct profile *profile, struct error *err) {
    struct line_table table;
    if (line_table_of(profile, &table, err) < 0)
        return err->code;
    fputs(",\"sources\":[", out);
    for (const struct line_row *row = table.rows; row < table.rows + table.count; row++) {
        bool continues = row > table.rows && row->function == row[-1].function && row->lines.file == row[-1].lines.file;
        fputs(continues ? "," : row > table.rows ? "]}," : "", out);
        if (!continues)
            write_file_start(out, profile, row);
        fprintf(out, "[%" PRIu32 ",%" PRIu32 ",%" PRId64 ",%" PRId64 ",", row->lines.first, row->lines.last,
                row->total.count, row->total.value);
        viewer_data_write_string(out, row->lines.text != NULL ? row->lines.text : "");
        fputc(']', out);
    }
    fputs(table.count > 0 ? "]}]" : "]", out);
    free(table.rows);
    return 0;
}

static int write_members(FILE *out, const struct profile *profile, struct error *err) {
    write_facts(out, profile);
    write_type_titles(out);
    write_warnings(out, profile);
    struct flat_profile flat;
    int rc = flat_profile_open(&flat, profile, FLAT_FUNCTIONS, err);
    if (rc == 0) {
        write_frames(out, flat.profile);
        rc = write_nodes(out, flat.profile, err);
    }
    flat_profile_close(&flat);
    return rc < 0 ? rc : write_sources(out, profile, err);
}

/* The factor that brings the base to the profile's length. Where either has no length, it is left as it is. */
static double base_scale(const struct profile *profile, const struct profile *base) {
    if (profile_covered_ns(profile) <= 0 || profile_covered_ns(base) <= 0)
        return 1;
    return diff_scale(base) / diff_scale(profile);
}

static int write_compared(FILE *out, const struct profile *profile, const struct profile *base, struct error *err) {
    int result = write_members(out, profile, err);
    if (result < 0 || base == NULL)
        return result;
    fprintf(out, ",\"base_scale\":%.12g,\"base_per\":\"%s\",\"base\":{", base_scale(profile, base),
            diff_per_name(profile_get_info(profile)->basis.per));
    result = write_members(out, base, err);
    fputc('}', out);
    return result;
}

static int write_without_idle(FILE *out, const struct profile *profile, const struct profile *base, struct error *err) {
    struct profile *rest = NULL, *rest_of_base = NULL;
    int result = profile_without_idle(profile, &rest, err);
    if (result == 0)
        result = profile_without_idle(base, &rest_of_base, err);
    if (result == 0 && (rest != NULL || rest_of_base != NULL)) {
        fputs(",\"without_idle\":{", out);
        result = write_compared(out, rest != NULL ? rest : profile, rest_of_base != NULL ? rest_of_base : base, err);
        fputc('}', out);
    }
    profile_free(rest);
    profile_free(rest_of_base);
    return result;
}

static int write_growth(FILE *out, const struct heap_growth *growth, struct error *err) {
    bool is_judged = heap_growth_window_count(growth) >= HEAP_GROWTH_MIN_WINDOWS;
    fprintf(out, ",\"growth\":{\"is_judged\":%s,\"rates\":{", is_judged ? "true" : "false");
    int result = write_members(out, heap_growth_rates(growth), err);
    fputs("}}", out);
    return result;
}

static bool was_recorded(const struct profile *profile) {
    return profile != NULL && (profile_stack_count(profile) > 0 || profile_get_info(profile)->start_ns > 0 ||
                               profile_get_info(profile)->duration_ns > 0);
}

int viewer_data_write(FILE *out, const struct viewer_subject *subject, struct error *err) {
    struct comparison shown;
    int result = comparison_open(&shown, was_recorded(subject->base) ? subject->base : NULL, subject->profile, err);
    bool lacks_base = shown.base == NULL && (subject->base != NULL || subject->others_have_bases);
    fprintf(out, "{\"lacks_base\":%s,", lacks_base ? "true" : "false");
    if (result == 0)
        result = write_compared(out, shown.profile, shown.base, err);
    if (result == 0)
        result = write_without_idle(out, shown.profile, shown.base, err);
    if (result == 0 && subject->growth != NULL)
        result = write_growth(out, subject->growth, err);
    fputc('}', out);
    comparison_close(&shown);
    return result;
}
