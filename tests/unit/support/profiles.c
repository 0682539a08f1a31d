#include "tests/unit/support/profiles.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

enum { MAX_TEST_DEPTH = 64, MAX_LINE = 1024 };

void add_stack(struct profile *profile, const char *stack, int64_t count, int64_t value) {
    char text[MAX_LINE];
    snprintf(text, sizeof text, "%s", stack);
    uint32_t frames[MAX_TEST_DEPTH];
    size_t leaf = MAX_TEST_DEPTH;
    for (char *rest = text; rest != NULL;) {
        char *module = strsep(&rest, ";");
        const char *name = strsep(&module, "@");
        frames[--leaf] = profile_frame(profile, name, module);
    }
    profile_add(profile, frames + leaf, MAX_TEST_DEPTH - leaf, count, value);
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
    struct buffer text = {0};
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack found = profile_stack_at(profile, i);
        text.size = 0;
        for (size_t level = found.depth; level-- > 0;)
            buffer_printf(&text, "%s%s", profile_frame_name(profile, found.frames[level]), level > 0 ? ";" : "");
        value += strcmp(buffer_text(&text), stack) == 0 ? found.value : 0;
    }
    buffer_free(&text);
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
