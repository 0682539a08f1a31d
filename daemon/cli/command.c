#include "daemon/cli/command.h"

#include "base/clock.h"
#include "base/log.h"
#include "config/grafana.h"
#include "config/sources.h"
#include "config/state_dir.h"
#include "daemon/cli/command_words.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct word_reader read_words(const struct invocation *invocation, const struct command *command) {
    return (struct word_reader){command, invocation->argv + 1, invocation->argv + invocation->argc};
}

static int add_argument(struct invocation *invocation, const char *text, struct error *err) {
    if (text[0] == '\0')
        return error_set(err, -EINVAL, "an argument is empty; is a shell variable not set?");
    if (invocation->argument_count == INVOCATION_MAX_ARGUMENTS)
        return error_set(err, -EINVAL, "at most %d targets can be named", INVOCATION_MAX_ARGUMENTS);
    invocation->arguments[invocation->argument_count++] = text;
    return 0;
}

static int add_assignment(struct invocation *invocation, const char *text, struct error *err) {
    char key[VALUE_TEXT_SIZE];
    size_t length = strcspn(text, "=");
    snprintf(key, sizeof key, "%.*s", (int)length, text);
    if (invocation->assignment_count == SETTINGS_MAX_ITEMS)
        return error_set(err, -EINVAL, "at most %d settings can be changed at once", SETTINGS_MAX_ITEMS);
    invocation->assignments[invocation->assignment_count++] = text;
    struct settings trial = invocation->settings;
    return settings_set_for_process(&trial, key, text + length + 1, err);
}

static int take_duration(const char *text, int64_t *ns, struct error *err) {
    if (value_parse_duration(text, ns, err) < 0)
        return -EINVAL;
    /* The upper limit lets a caller add it to a clock. */
    if (*ns < NS_PER_MS || *ns > INT64_MAX / 8)
        return error_set(err, -EINVAL, "'%.40s' is out of range; leave the option out to run until Ctrl-C", text);
    return 0;
}

static int take_flag(struct invocation *invocation, const struct word *word, int64_t now_ns, struct error *err) {
    void *field = (char *)invocation + word->flag.offset;
    if (word->value[0] == '\0' && word->flag.kind != FLAG_SETTING)
        return error_set(err, -EINVAL, "the value is empty; is a shell variable not set?");
    switch (word->flag.kind) {
    case FLAG_SWITCH:
        return value_parse_bool(word->value, field, err);
    case FLAG_TEXT:
        if (*(const char **)field != NULL)
            return error_set(err, -EINVAL, "it is given twice; join the values into one");
        *(const char **)field = word->value;
        return 0;
    case FLAG_DURATION:
        return take_duration(word->value, field, err);
    case FLAG_WHEN:
        return value_parse_when(word->value, now_ns, field, err);
    case FLAG_WHERE:
        return where_add(field, word->value, err);
    case FLAG_BASE_WHERE:
        return where_add_to_base(field, word->value, err);
    case FLAG_OUTPUT:
        if (invocation->output_count == INVOCATION_MAX_OUTPUTS)
            return error_set(err, -EINVAL, "at most %d files can be written", INVOCATION_MAX_OUTPUTS);
        invocation->outputs[invocation->output_count++] = word->value;
        return 0;
    case FLAG_PID:
    case FLAG_NAME:
        if (word->flag.kind == FLAG_PID && word->value[strspn(word->value, "0123456789")] != '\0')
            return error_set(err, -EINVAL, "'%.40s' is not a pid; give a name with -n", word->value);
        invocation->target_is_process = true;
        return add_argument(invocation, word->value, err);
    case FLAG_SETTING: /* applied later, on top of the file and the environment */
        break;
    }
    return 0;
}

/* What follows `--` is a command to start, or for commands that start none, more arguments. */
static int take_rest(struct invocation *invocation, struct word_reader *reader, struct error *err) {
    if (invocation->id & (COMMAND_RECORD | COMMAND_EVENTS)) {
        if (reader->next < reader->end)
            invocation->command = reader->next;
        else if (strcmp(reader->next[-1], "--") == 0)
            return error_set(err, -EINVAL, "no command follows '--'");
        return 0;
    }
    if (reader->next < reader->end && (invocation->id & (COMMAND_DAEMON | COMMAND_TOP)))
        return error_set(err, -EINVAL, "'%s' does not start commands; 'record' and 'events' do", reader->command->name);
    for (; reader->next < reader->end; reader->next++)
        if (add_argument(invocation, *reader->next, err) < 0)
            return -EINVAL;
    return 0;
}

static int take_words(struct invocation *invocation, const struct command *command, struct error *err) {
    int64_t now_ns = clock_unix();
    struct word_reader reader = read_words(invocation, command);
    struct word word;
    const char *until = NULL;
    int result;
    while ((result = word_next(&reader, &word, err)) > 0) {
        if (word.is_flag && strcmp(word.flag.name, "until") == 0)
            until = word.value;
        if (!word.is_flag && invocation->id == COMMAND_SET && strchr(word.value, '=') != NULL)
            result = add_assignment(invocation, word.value, err);
        else if (!word.is_flag)
            result = add_argument(invocation, word.value, err);
        else if (take_flag(invocation, &word, now_ns, err) < 0)
            result = error_prefix(err, "--%s", word.flag.name);
        if (result < 0 || invocation->help || invocation->help_all)
            return result < 0 ? result : 0;
    }
    value_fit_until(until, now_ns, invocation->since_ns, &invocation->until_ns);
    return result < 0 ? result : take_rest(invocation, &reader, err);
}

/* The first flag for a list or for the types replaces what the file or the environment gave; later ones add to it. */
static int apply_setting_flags(const struct invocation *invocation, const struct command *command,
                               struct settings *settings, struct error *err) {
    struct word_reader reader = read_words(invocation, command);
    struct word word;
    struct setting_marks seen = {0};
    while (word_next(&reader, &word, err) > 0) {
        const struct setting *setting = word.is_flag ? word.flag.setting : NULL;
        if (setting == NULL)
            continue;
        bool repeated = seen.rows[setting_row(setting)];
        unsigned earlier_types = settings->types;
        if ((repeated && setting_is_list(setting) ? setting_append : setting_assign)(setting, settings, word.value,
                                                                                     err) < 0)
            return error_prefix(err, "--%s", word.flag.name);
        if (repeated && setting->kind == SETTING_TYPES)
            settings->types |= earlier_types;
        seen.rows[setting_row(setting)] = true;
    }
    return 0;
}

int invocation_reload_settings(const struct invocation *invocation, struct settings *fresh, struct error *err) {
    const struct command *command = command_find(invocation->argv[0], err);
    if (command == NULL)
        return -EINVAL;
    struct settings settings;
    settings_init(&settings, command->id);
    int result = 0;
    if (invocation->config_path != NULL)
        result = settings_read_file(&settings, command->id, invocation->config_path, err);
    if (result < 0)
        return result;
    if (settings_read_environment(&settings, command->id, environ, err) < 0 ||
        apply_setting_flags(invocation, command, &settings, err) < 0 || settings_check(&settings, err) < 0 ||
        state_dir_resolve(&settings, command->id, err) < 0)
        return -EINVAL;
    grafana_fit_window(&settings);
    *fresh = settings;
    return 0;
}

static int check_arguments(const struct invocation *invocation, const struct command *command, struct error *err) {
    if (invocation->id == COMMAND_SET && invocation->assignment_count == 0)
        return error_set(err, -EINVAL, "'set' needs a KEY=VALUE, such as types=cpu,heap");
    if (invocation->argument_count > command->max_arguments)
        return error_set(err, -EINVAL, "unexpected argument '%.60s'; the usage is: dotprof %s %s",
                         invocation->arguments[command->max_arguments], command->name, command->usage);
    if (invocation->id == COMMAND_CONVERT && invocation->argument_count == 0)
        return error_set(err, -EINVAL,
                         "'convert' needs a .nettrace file or a saved profile, or '-' for standard input");
    if (invocation->id == COMMAND_DIFF && invocation->argument_count < 2)
        return error_set(err, -EINVAL, "'diff' needs two files, as in: dotprof diff old.pb.gz new.pb.gz");
    if (invocation->command != NULL && invocation->argument_count > 0)
        return error_set(err, -EINVAL, "both the target '%.60s' and a command are given; leave one of them out",
                         invocation->arguments[0]);
    return 0;
}

static bool runs_backwards(int64_t since_ns, int64_t until_ns) {
    return since_ns != 0 && until_ns != 0 && since_ns >= until_ns;
}

static int check_diagnosis(const struct invocation *invocation, struct error *err) {
    bool has_range = invocation->since_ns != 0 || invocation->until_ns != 0 || !where_is_empty(&invocation->where);
    if (invocation->duration_ns != 0 && has_range)
        return error_set(err, -EINVAL,
                         "-d looks at a running process, and --since, --until and --where at the history; choose one");
    if (invocation->duration_ns == 0 && (invocation->snapshot || invocation->target_is_process))
        return error_set(err, -EINVAL, "%s is for a running process, so it needs -d, as in -d 15s",
                         invocation->snapshot ? "--snapshot" : "-p or -n");
    return 0;
}

static int check_flags(const struct invocation *invocation, struct error *err) {
    if (invocation->id == COMMAND_DIAGNOSE && check_diagnosis(invocation, err) < 0)
        return -EINVAL;
    if (invocation->every_allocation && invocation->command == NULL)
        return error_set(
            err, -EINVAL,
            "--every-allocation cannot work on a running process, because the runtime chooses its allocator "
            "at start-up; use 'dotprof record --every-allocation -- COMMAND', or sample with -t alloc");
    if (invocation->no_children && invocation->command == NULL)
        return error_set(err, -EINVAL, "--no-children needs `-- COMMAND`; a running process is always profiled alone");
    if (invocation->use_daemon && invocation->command != NULL)
        return error_set(err, -EINVAL, "--daemon records a process that the daemon follows; it cannot start a command");
    if (invocation->use_daemon && invocation->activities)
        return error_set(err, -EINVAL, "the daemon does not follow activities; leave out --daemon or --activities");
    if (invocation->id == COMMAND_RECORD && invocation->providers != NULL && !invocation->activities)
        return error_set(err, -EINVAL, "--providers needs --activities; to see the events, use 'dotprof events'");
    if (invocation->supervise && invocation->duration_ns != 0)
        return error_set(err, -EINVAL, "--supervise keeps the daemon running for ever; leave out --supervise or -d");
    if (invocation->summary && invocation->stacks)
        return error_set(err, -EINVAL, "--summary prints no stacks; leave out --summary or --stacks");
    if (invocation->base_until_ns != 0 && invocation->base_since_ns == 0)
        return error_set(err, -EINVAL, "--base-until needs --base-since");
    if (runs_backwards(invocation->since_ns, invocation->until_ns))
        return error_set(err, -EINVAL, "--since must be earlier than --until, as in --since 2h --until 1h");
    if (runs_backwards(invocation->base_since_ns, invocation->base_until_ns))
        return error_set(err, -EINVAL, "--base-since must be earlier than --base-until");
    return 0;
}

static int settle_types(struct invocation *invocation, struct error *err) {
    struct settings *settings = &invocation->settings;
    if (invocation->every_allocation)
        settings->types = settings_was_given(settings, "types") ? settings->types | PROFILE_BIT(PROFILE_ALLOC)
                                                                : PROFILE_BIT(PROFILE_ALLOC);
    if (settings->types == 0 && invocation->id != COMMAND_DAEMON)
        return error_set(err, -EINVAL, "the types are 'none', so there is nothing to show; name one, as in -t cpu");
    return 0;
}

int invocation_parse(struct invocation *invocation, int argc, char **argv, struct error *err) {
    const struct command *command = command_find(argv[0], err);
    if (command == NULL)
        return -EINVAL;
    *invocation = (struct invocation){.id = command->id, .argc = argc, .argv = argv};
    if (take_words(invocation, command, err) < 0)
        return -EINVAL;
    if (invocation->help || invocation->help_all)
        return 0;
    if (check_arguments(invocation, command, err) < 0 || check_flags(invocation, err) < 0)
        return -EINVAL;
    const char *inherited_path = getenv(CONFIG_VARIABLE_PREFIX "CONFIG");
    if (invocation->config_path == NULL && inherited_path != NULL && inherited_path[0] != '\0')
        invocation->config_path = inherited_path;
    int result = invocation_reload_settings(invocation, &invocation->settings, err);
    return result < 0 ? result : settle_types(invocation, err);
}

int command_conclude(int code, const struct error *err) {
    if (code >= 0)
        return EXIT_STATUS_DONE;
    log_error("%s", err->text);
    return code == -EINVAL ? EXIT_STATUS_USAGE : EXIT_STATUS_FAILED;
}
