#include "daemon/profile/flat.h"

#include "base/error.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/profile/merge.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct label_form {
    const char *key;
    const char *start; /* of its frame's name */
    const char *module;
};

static const struct label_form FORMS[] = {
    {STACK_LABEL_THREAD, "[" STACK_LABEL_THREAD " ", ""},
    {STACK_LABEL_PROCESS, "[" STACK_LABEL_PROCESS " ", PROFILE_MODULE_PROCESS},
    {STACK_LABEL_ACTIVITY, "[", PROFILE_MODULE_ACTIVITY},
};

static const char *module_of(struct profile_label label) {
    for (size_t i = 0; i < ARRAY_LENGTH(FORMS); i++)
        if (strcmp(label.key, FORMS[i].key) == 0)
            return FORMS[i].module;
    return "";
}

struct frame_name flat_label_name(struct profile_label label) {
    bool is_activity = strcmp(label.key, STACK_LABEL_ACTIVITY) == 0;
    struct frame_name name;
    snprintf(name.text, sizeof name.text, "[%s%s%s]", is_activity ? "" : label.key, is_activity ? "" : " ",
             label.value);
    return name;
}

const char *flat_read_label(const char *name, const char *module, struct frame_name *value) {
    for (const struct label_form *form = FORMS; form < FORMS + ARRAY_LENGTH(FORMS); form++) {
        if (strcmp(module, form->module) != 0 || !text_starts_with(name, form->start) || !text_ends_with(name, "]"))
            continue;
        name += strlen(form->start);
        snprintf(value->text, sizeof value->text, "%.*s", (int)strlen(name) - 1, name);
        return form->key;
    }
    return NULL;
}

uint32_t flat_frame_label(struct profile *into, const char *name, const char *module) {
    struct frame_name value;
    const char *key = flat_read_label(name, module, &value);
    return key != NULL ? profile_stack_label(into, key, value.text) : 0;
}

struct frame_name flat_lines_name(struct source_lines lines) {
    struct frame_name name = {""};
    if (lines.file == NULL)
        return name;
    const char *file = text_base_name(lines.file->path);
    const char *backslash = strrchr(file, '\\'); /* it may have been compiled on Windows */
    int length =
        snprintf(name.text, sizeof name.text, "%.255s:%" PRIu32, backslash != NULL ? backslash + 1 : file, lines.first);
    if (lines.last > lines.first)
        snprintf(name.text + length, sizeof name.text - (size_t)length, "-%" PRIu32, lines.last);
    return name;
}

struct frame_name flat_location_name(const struct profile *profile, uint32_t location) {
    struct frame_name name;
    snprintf(name.text, sizeof name.text, "%.3700s (%.300s)", profile_frame_name(profile, location),
             flat_lines_name(profile_frame_lines(profile, location)).text);
    return name;
}

struct frame_name flat_frame_name(const struct profile *profile, uint32_t frame) {
    if (profile_frame_lines(profile, frame).file != NULL)
        return flat_location_name(profile, frame);
    struct frame_name name;
    text_copy(name.text, sizeof name.text, profile_frame_name(profile, frame));
    return name;
}

static uint32_t flatten_frame(struct profile *into, const struct profile *from, uint32_t frame,
                              enum flat_detail detail) {
    struct source_lines lines = profile_frame_lines(from, frame);
    if (detail != FLAT_LINE_NAMES || lines.file == NULL)
        return profile_copy_frame(into, from, detail == FLAT_LOCATIONS ? frame : profile_frame_function(from, frame));
    return profile_frame(into, flat_location_name(from, frame).text, profile_frame_module(from, frame));
}

static void flatten_stack(struct profile *into, const struct profile *from, struct profile_stack stack,
                          const uint32_t *ids) {
    uint32_t frames[PROFILE_MAX_DEPTH];
    size_t depth = 0;
    for (; depth < stack.depth; depth++)
        frames[depth] = ids[stack.frames[depth]];
    bool is_truncated = depth > 0 && strcmp(profile_frame_name(into, frames[depth - 1]), PROFILE_FRAME_TRUNCATED) == 0;
    for (size_t i = 0; i < stack.label_count; i++, depth++) {
        struct profile_label label = profile_stack_label_of(from, stack.labels[i]);
        frames[depth] = profile_frame(into, flat_label_name(label).text, module_of(label));
        if (is_truncated && module_of(label)[0] == '\0') {
            uint32_t shown = frames[depth];
            frames[depth] = frames[depth - 1];
            frames[depth - 1] = shown;
        }
    }
    profile_add(into, frames, depth, stack.count, stack.value);
}

static bool has_locations(const struct profile *profile) {
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++)
        if (profile_frame_function(profile, frame) != frame)
            return true;
    return false;
}

int flat_profile_open(struct flat_profile *flat, const struct profile *profile, enum flat_detail detail,
                      struct error *err) {
    *flat = (struct flat_profile){profile, NULL};
    if (profile == NULL ||
        (!profile_has_stack_labels(profile) && (detail == FLAT_LOCATIONS || !has_locations(profile))))
        return 0;
    flat->profile = flat->copy = profile_new(profile_get_type(profile), PROFILE_NO_LIMIT);
    uint32_t *ids = flat->copy != NULL ? calloc(profile_frame_count(profile), sizeof *ids) : NULL;
    if (ids == NULL)
        return error_out_of_memory(err);
    int rc = profile_merge_facts(flat->copy, profile, err);
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++)
        ids[frame] = flatten_frame(flat->copy, profile, frame, detail);
    for (size_t i = 0; i < profile_stack_count(profile); i++)
        flatten_stack(flat->copy, profile, profile_stack_at(profile, i), ids);
    free(ids);
    return rc;
}

void flat_profile_close(struct flat_profile *flat) {
    profile_free(flat->copy);
    *flat = (struct flat_profile){0};
}
