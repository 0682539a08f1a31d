/* Settings from a file, from the environment and from a command line; rules, conditions, and files of secrets. */
#include "base/macros.h"
#include "base/where.h"
#include "config/rules.h"
#include "config/secret_file.h"
#include "config/settings.h"
#include "config/sources.h"
#include "daemon/cli/command.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

enum { MAX_LINES = 64 };

struct path {
    char text[32];
};

static struct path path_of(int fd) {
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* The caller frees it. */
static char *written(const struct settings *settings) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert(out != NULL && settings_write_file(settings, out, &(struct error){0}) == 0 && fclose(out) == 0);
    return text;
}

/* Whatever was accepted can be written, and reads back the same. */
static void check_round_trip(const struct settings *settings) {
    char *first = written(settings);
    int fd = fuzz_file(first, strlen(first));
    struct settings again;
    settings_init(&again, COMMAND_DAEMON);
    assert(settings_read_file(&again, COMMAND_DAEMON, path_of(fd).text, &(struct error){0}) == 0);
    char *second = written(&again);
    assert(strcmp(first, second) == 0);
    free(first);
    free(second);
    close(fd);
}

static void check_file(const uint8_t *data, size_t size, struct error *err) {
    int fd = fuzz_file(data, size);
    struct settings settings;
    settings_init(&settings, COMMAND_DAEMON);
    if (settings_read_file(&settings, COMMAND_DAEMON, path_of(fd).text, err) == 0 &&
        settings_check(&settings, err) == 0) {
        check_round_trip(&settings);
        (void)rules_allow(&settings, &(struct rule_subject){"shop", "dotnet shop.dll", "7", "0", .user = "root"});
    }
    char secret[SECRET_SIZE];
    if (secret_file_read(path_of(fd).text, secret, &(struct error){0}) == 0)
        assert(secret[0] != '\0' && strpbrk(secret, "\r\n") == NULL);
    close(fd);
}

static bool has_value(const struct where_condition *condition, const void *value) {
    return where_value_fits(condition, value);
}

static void check_conditions(char **lines, struct error *err) {
    struct where where = {0}, base = {0};
    for (char **line = lines; *line != NULL; line++) {
        (void)where_add(&where, *line, err);
        (void)where_add_to_base(&base, *line, err);
    }
    base = where_of_base(&where, &base);
    (void)where_matches(&base, has_value, lines[0]);
    assert(fuzz_is_clean(where_text(&where).text) && fuzz_is_clean(where_text(&base).text));
}

/* --config would make it read any file of this machine. */
static void check_command_line(char **lines, int count, struct error *err) {
    for (int i = 0; i < count; i++)
        if (strcasestr(lines[i], "-con") != NULL)
            return;
    struct invocation invocation;
    (void)invocation_parse(&invocation, count, lines, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = fuzz_text(data, size);
    char *lines[MAX_LINES + 1] = {0};
    int count = 0;
    for (char *rest = text; rest != NULL && count < MAX_LINES;)
        lines[count++] = strsep(&rest, "\n");
    struct error errors[4] = {0};
    check_file(data, size, &errors[0]);
    check_conditions(lines, &errors[1]);
    struct settings settings;
    settings_init(&settings, COMMAND_DAEMON);
    (void)settings_read_environment(&settings, COMMAND_DAEMON, lines, &errors[2]);
    check_command_line(lines, count, &errors[3]);
    for (size_t i = 0; i < ARRAY_LENGTH(errors); i++)
        assert(fuzz_is_clean(errors[i].text));
    free(text);
    return 0;
}
