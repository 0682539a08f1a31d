#include "daemon/profile/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/profile/process.h"
#include "intern/stack_table.h"

enum { TAB_WIDTH = 4 };

struct owned_label {
    char *key;
    char *value;
};

struct profile {
    enum profile_type type;
    struct profile_info info;
    struct frame_table frames;
    struct frame_table stack_labels; /* the value as a name, and the key as a module */
    struct stack_table stacks;
    struct stack_sums totals;
    struct text_list own_code;
    struct owned_label *labels;
    size_t label_count;
    size_t label_capacity;
    char *notes[PROFILE_MAX_NOTES];
    size_t note_count;
};

struct profile *profile_new(enum profile_type type, size_t limit_bytes) {
    struct profile *profile = calloc(1, sizeof *profile);
    if (profile == NULL)
        return NULL;
    profile->type = type;
    frame_table_init(&profile->frames, limit_bytes / 2);
    frame_table_init(&profile->stack_labels, limit_bytes / 8);
    stack_table_init(&profile->stacks, limit_bytes);
    /* "new T" alone would not say who allocated it. */
    if (profile_type_info(type)->ends_in_type)
        profile->stacks.kept_leaves = 2;
    return profile;
}

static void label_release(struct owned_label *label) {
    free(label->key);
    free(label->value);
    *label = (struct owned_label){0};
}

void profile_free(struct profile *profile) {
    if (profile == NULL)
        return;
    frame_table_reset(&profile->frames);
    frame_table_reset(&profile->stack_labels);
    stack_table_reset(&profile->stacks);
    for (size_t i = 0; i < profile->label_count; i++)
        label_release(&profile->labels[i]);
    free(profile->labels);
    for (size_t i = 0; i < profile->note_count; i++)
        free(profile->notes[i]);
    free(profile);
}

enum profile_type profile_get_type(const struct profile *profile) {
    return profile->type;
}

size_t profile_memory_bytes(const struct profile *profile) {
    return sizeof *profile + frame_table_bytes(&profile->frames) + frame_table_bytes(&profile->stack_labels) +
           stack_table_bytes(&profile->stacks);
}

const struct profile_info *profile_get_info(const struct profile *profile) {
    return &profile->info;
}

struct profile_info *profile_edit_info(struct profile *profile) {
    return &profile->info;
}

void profile_set_own_code(struct profile *profile, const struct text_list *prefixes) {
    profile->own_code = *prefixes;
}

const struct text_list *profile_own_code(const struct profile *profile) {
    return &profile->own_code;
}

int64_t profile_covered_ns(const struct profile *profile) {
    return profile->info.duration_ns - profile->info.gap_ns - profile->info.ragged_ns;
}

int64_t profile_followed_ns(const struct profile *profile) {
    return profile->info.followed_ns > 0 ? profile->info.followed_ns : profile->info.duration_ns;
}

bool profile_is_unheard(const struct profile *profile) {
    return profile->info.unheard_ns > 0 && profile->info.unheard_ns >= profile_followed_ns(profile) &&
           profile_stack_count(profile) == 0;
}

double profile_observed_fraction(const struct profile *profile) {
    const struct profile_info *info = &profile->info;
    int64_t followed = profile_followed_ns(profile);
    return info->in_bursts && info->observed_ns < followed ? (double)info->observed_ns / (double)followed : 1;
}

uint32_t profile_frame(struct profile *profile, const char *name, const char *module) {
    char clean_name[PROFILE_MAX_NAME_BYTES];
    char clean_module[PROFILE_MAX_NAME_BYTES];
    text_copy(clean_name, sizeof clean_name, name != NULL && name[0] != '\0' ? name : PROFILE_FRAME_UNKNOWN);
    text_copy(clean_module, sizeof clean_module, module);
    return frame_table_intern(&profile->frames, clean_name, clean_module);
}

/* Spreads tabs and joins lines. Returns how many lines there were. */
static uint32_t clean_source_text(char *clean, size_t size, const char *text) {
    char spaced[2 * PROFILE_SOURCE_TEXT_SIZE];
    size_t length = 0;
    uint32_t lines = 1;
    for (; *text != '\0' && length + TAB_WIDTH < sizeof spaced; text++) {
        do
            spaced[length++] = (char)(strchr("\t\r\n", *text) != NULL ? ' ' : *text);
        while (*text == '\t' && length % TAB_WIDTH != 0);
        lines += *text == '\n';
        text += *text == '\n' ? strspn(text + 1, " \t") : 0;
    }
    while (length > 0 && spaced[length - 1] == ' ')
        length--;
    spaced[length] = '\0';
    text_copy(clean, size, spaced);
    return lines;
}

/* The text of a range's first line alone must not pass for the whole range's. */
static const char *text_of_range(char clean[PROFILE_SOURCE_TEXT_SIZE], struct source_lines lines) {
    static const char MORE[] = " ...";
    if (lines.text == NULL)
        return NULL;
    if (clean_source_text(clean, PROFILE_SOURCE_TEXT_SIZE - strlen(MORE), lines.text) <= lines.last - lines.first)
        memcpy(clean + strlen(clean), MORE, sizeof MORE);
    return clean;
}

/* One with a user name in it may hold a secret. */
static bool is_web_link(const char *link) {
    size_t scheme = strncasecmp(link, "https://", 8) == 0 ? 8 : strncasecmp(link, "http://", 7) == 0 ? 7 : 0;
    return scheme > 0 && link[scheme + strcspn(link + scheme, "@/")] != '@';
}

uint32_t profile_locate(struct profile *profile, uint32_t function, struct source_lines lines) {
    if (lines.file == NULL)
        return function;
    char clean[3][PROFILE_MAX_NAME_BYTES];
    char clean_text[PROFILE_SOURCE_TEXT_SIZE];
    text_copy(clean[0], sizeof clean[0], lines.file->path);
    text_copy(clean[1], sizeof clean[1], lines.file->link);
    text_copy(clean[2], sizeof clean[2], lines.file->checksum);
    lines.file = &(struct source_file){clean[0], is_web_link(clean[1]) ? clean[1] : "", clean[2]};
    lines.text = text_of_range(clean_text, lines);
    return frame_table_locate(&profile->frames, function, lines);
}

void profile_set_source_text(struct profile *profile, uint32_t location, const char *text) {
    char clean[PROFILE_SOURCE_TEXT_SIZE];
    clean_source_text(clean, sizeof clean, text);
    frame_table_set_text(&profile->frames, location, clean);
}

void profile_drop_source_text(struct profile *profile) {
    for (uint32_t frame = FRAME_OVERFLOW + 1; frame < profile->frames.count; frame++)
        frame_table_set_text(&profile->frames, frame, NULL);
}

uint32_t profile_find_frame(const struct profile *profile, const char *name, const char *module) {
    return frame_table_find(&profile->frames, name, module);
}

uint32_t profile_copy_frame(struct profile *into, const struct profile *from, uint32_t frame) {
    struct frame original = frame_table_get(&from->frames, frame);
    return frame_table_locate(&into->frames, frame_table_intern(&into->frames, original.name, original.module),
                              original.lines);
}

size_t profile_frame_count(const struct profile *profile) {
    return profile->frames.count;
}

const char *profile_frame_name(const struct profile *profile, uint32_t frame) {
    return frame_table_get(&profile->frames, frame).name;
}

const char *profile_frame_module(const struct profile *profile, uint32_t frame) {
    return frame_table_get(&profile->frames, frame).module;
}

struct source_lines profile_frame_lines(const struct profile *profile, uint32_t frame) {
    return frame_table_get(&profile->frames, frame).lines;
}

uint32_t profile_frame_function(const struct profile *profile, uint32_t frame) {
    return frame_table_get(&profile->frames, frame).function;
}

uint32_t profile_stack_label(struct profile *profile, const char *key, const char *value) {
    char clean[PROFILE_MAX_NAME_BYTES];
    text_copy(clean, sizeof clean, value);
    uint32_t id = frame_table_intern(&profile->stack_labels, clean, key);
    return id != FRAME_OVERFLOW ? id | STACK_TAG_BITS : 0;
}

struct profile_label profile_stack_label_of(const struct profile *profile, uint32_t id) {
    struct frame label = frame_table_get(&profile->stack_labels, id & ~STACK_TAG_BITS);
    return (struct profile_label){label.module, label.name};
}

bool profile_has_stack_labels(const struct profile *profile) {
    return profile->stack_labels.count > 1;
}

static uint32_t intern_odd_stack(struct profile *profile, const struct profile_stack *stack) {
    uint32_t kept[PROFILE_MAX_DEPTH];
    size_t room = PROFILE_MAX_DEPTH - stack->label_count; /* so that they can be shown as frames */
    size_t size = MIN(stack->depth, room);
    if (size > 0)
        memcpy(kept, stack->frames, size * sizeof *kept);
    if (stack->depth > room)
        kept[size - 1] = profile_frame(profile, PROFILE_FRAME_TRUNCATED, NULL);
    for (size_t i = 0; i < stack->label_count; i++)
        if (stack->labels[i] != 0)
            kept[size++] = stack->labels[i];
    if (size == 0)
        kept[size++] = profile_frame(profile, PROFILE_FRAME_UNKNOWN, NULL);
    return stack_table_intern(&profile->stacks, kept, size);
}

void profile_add_stack(struct profile *profile, const struct profile_stack *stack) {
    /* Amounts come from the target. With the totals held in range, no partial sum can overflow anywhere. */
    int64_t count = CLAMP(stack->count, 0, INT64_MAX - profile->totals.count);
    int64_t value = CLAMP(stack->value, 0, INT64_MAX - profile->totals.value);
    if (count == 0 && value == 0)
        return;
    bool is_plain = stack->depth > 0 && stack->depth <= PROFILE_MAX_DEPTH && stack->label_count == 0;
    uint32_t id =
        is_plain ? stack_table_intern(&profile->stacks, stack->frames, stack->depth) : intern_odd_stack(profile, stack);
    stack_table_add(&profile->stacks, id, count, value);
    profile->totals.count += count;
    profile->totals.value += value;
    profile->info.stacks_overflowed += profile->stacks.overflows;
    profile->stacks.overflows = 0;
}

void profile_add(struct profile *profile, const uint32_t *frames, size_t depth, int64_t count, int64_t value) {
    profile_add_stack(profile, &(struct profile_stack){frames, depth, count, .value = value});
}

/* The table always has the stack that is [overflow] alone. Here it comes last, and only if it was needed. */
size_t profile_stack_count(const struct profile *profile) {
    bool needed = profile->stacks.overflow_sums.count > 0 || profile->stacks.overflow_sums.value > 0;
    return profile->stacks.count - 1 + needed;
}

struct profile_stack profile_stack_at(const struct profile *profile, size_t index) {
    uint32_t id = index + 1 < profile->stacks.count ? (uint32_t)index + 1 : STACK_OVERFLOW;
    struct stack stack = stack_table_get(&profile->stacks, id);
    size_t depth = stack.depth;
    while (depth > 0 && stack_is_tag(stack.frames[depth - 1]))
        depth--;
    return (struct profile_stack){stack.frames,       depth, stack.sums.count, stack.sums.value, stack.frames + depth,
                                  stack.depth - depth};
}

int64_t profile_total_count(const struct profile *profile) {
    return profile->totals.count;
}

int64_t profile_total_value(const struct profile *profile) {
    return profile->totals.value;
}

static size_t find_label(const struct profile *profile, const char *key) {
    size_t index = 0;
    while (index < profile->label_count && strcmp(profile->labels[index].key, key) != 0)
        index++;
    return index;
}

static void remove_label(struct profile *profile, size_t index) {
    label_release(&profile->labels[index]);
    profile->labels[index] = profile->labels[--profile->label_count];
}

int profile_set_label(struct profile *profile, const char *key, const char *value, struct error *err) {
    char clean_key[PROFILE_MAX_NAME_BYTES];
    char clean_value[PROFILE_MAX_NAME_BYTES];
    text_copy(clean_key, sizeof clean_key, key);
    text_copy(clean_value, sizeof clean_value, value);
    size_t index = find_label(profile, clean_key);
    if (clean_value[0] == '\0') {
        if (index < profile->label_count)
            remove_label(profile, index);
        return 0;
    }
    if (index == PROFILE_MAX_LABELS)
        return error_set(err, -E2BIG, "a profile holds at most %d labels", PROFILE_MAX_LABELS);
    struct owned_label label = {strdup(clean_key), strdup(clean_value)};
    if (label.key == NULL || label.value == NULL ||
        !ARRAY_RESERVE(profile->labels, profile->label_capacity, index + 1)) {
        label_release(&label);
        return error_out_of_memory(err);
    }
    struct owned_label replaced = index < profile->label_count ? profile->labels[index] : (struct owned_label){0};
    profile->labels[index] = label;
    profile->label_count = MAX(profile->label_count, index + 1);
    label_release(&replaced);
    return 0;
}

const char *profile_get_label(const struct profile *profile, const char *key) {
    size_t index = find_label(profile, key);
    return index < profile->label_count ? profile->labels[index].value : NULL;
}

size_t profile_label_count(const struct profile *profile) {
    return profile->label_count;
}

struct profile_label profile_label_at(const struct profile *profile, size_t index) {
    return (struct profile_label){profile->labels[index].key, profile->labels[index].value};
}

int profile_set_process(struct profile *profile, const struct process_identity *process, struct error *err) {
    char pid[16] = "";
    if (process->pid > 0)
        snprintf(pid, sizeof pid, "%d", process->pid);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < process->label_count; i++)
        rc = profile_set_label(profile, process->labels[i].name, process->labels[i].value, err);
    const struct profile_label own[] = {{"service", process->service}, {"pid", pid}, {"runtime", process->runtime}};
    for (size_t i = 0; rc == 0 && i < ARRAY_LENGTH(own); i++)
        rc = profile_set_label(profile, own[i].key, own[i].value, err);
    return rc;
}

int profile_add_note(struct profile *profile, const char *note, struct error *err) {
    char clean[PROFILE_WARNING_SIZE];
    text_copy(clean, sizeof clean, note);
    for (size_t i = 0; i < profile->note_count; i++)
        if (strcmp(profile->notes[i], clean) == 0)
            return 0;
    if (profile->note_count == PROFILE_MAX_NOTES)
        return 0;
    profile->notes[profile->note_count] = strdup(clean);
    if (profile->notes[profile->note_count] == NULL)
        return error_out_of_memory(err);
    profile->note_count++;
    return 0;
}

size_t profile_note_count(const struct profile *profile) {
    return profile->note_count;
}

const char *profile_note_at(const struct profile *profile, size_t index) {
    return profile->notes[index];
}
