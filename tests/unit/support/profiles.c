#include "tests/unit/support/profiles.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

enum { MAX_TEST_DEPTH = 64, MAX_LINE = 1024 };

static uint32_t frame_of(struct profile *profile, char *text) {
    const char *name = strsep(&text, "@");
    uint32_t function = profile_frame(profile, name, strsep(&text, "@"));
    if (text == NULL)
        return function;
    struct source_file file = {strsep(&text, ":"), "https://example.test/a", "0a1b"};
    uint32_t first = (uint32_t)strtoul(text, &text, 10);
    uint32_t last = *text == '-' ? (uint32_t)strtoul(text + 1, NULL, 10) : first;
    return profile_locate(profile, function, (struct source_lines){&file, first, last, NULL});
}

void add_stack(struct profile *profile, const char *stack, int64_t count, int64_t value) {
    char text[MAX_LINE];
    snprintf(text, sizeof text, "%s", stack);
    char *pairs = text;
    char *rest = strsep(&pairs, "|");
    uint32_t frames[MAX_TEST_DEPTH];
    size_t leaf = MAX_TEST_DEPTH;
    while (rest != NULL)
        frames[--leaf] = frame_of(profile, strsep(&rest, ";"));
    uint32_t labels[STACK_MAX_LABELS];
    size_t label_count = 0;
    while (pairs != NULL) {
        const char *key = strsep(&pairs, "=");
        labels[label_count++] = profile_stack_label(profile, key, strsep(&pairs, "|"));
    }
    profile_add_stack(profile,
                      &(struct profile_stack){frames + leaf, MAX_TEST_DEPTH - leaf, count, value, labels, label_count});
}

struct profile *profile_of(enum profile_type type, const char *lines) {
    struct profile *profile = profile_new(type, PROFILE_NO_LIMIT);
    while (*lines != '\0') {
        char line[MAX_LINE];
        int length = (int)strcspn(lines, "\n");
        snprintf(line, sizeof line, "%.*s", length, lines);
        char *space = strrchr(line, ' ');
        *space = '\0';
        add_stack(profile, line, 1, strtoll(space + 1, NULL, 10));
        lines += length + (lines[length] == '\n');
    }
    return profile;
}

int64_t value_of(const struct profile *profile, const char *stack) {
    int64_t value = 0;
    struct flat_profile flat;
    ck_assert_int_eq(flat_profile_open(&flat, profile, FLAT_FUNCTIONS, &(struct error){0}), 0);
    profile = flat.profile;
    struct buffer text = {0};
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack found = profile_stack_at(profile, i);
        text.size = 0;
        for (size_t level = found.depth; level-- > 0;)
            buffer_printf(&text, "%s%s", profile_frame_name(profile, found.frames[level]), level > 0 ? ";" : "");
        value += strcmp(buffer_text(&text), stack) == 0 ? found.value : 0;
    }
    buffer_free(&text);
    flat_profile_close(&flat);
    return value;
}

char *written_as(const char *format, const struct profile_set *set) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    struct error err;
    ck_assert_int_eq(profile_format_named(format)->write(out, set, &err), 0);
    ck_assert_int_eq(fclose(out), 0);
    return text;
}

bool has_warning(const struct profile *profile, const char *part) {
    struct profile_warnings warnings;
    profile_get_warnings(profile, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        if (strstr(warnings.text[i], part) != NULL)
            return true;
    return false;
}
