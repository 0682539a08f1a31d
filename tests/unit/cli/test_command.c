#include "base/clock.h"
#include "daemon/cli/command.h"
#include "daemon/cli/command_table.h"
#include "tests/unit/support/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A command line with the storage that its invocation borrows. */
struct parsed {
    char text[256];
    char *words[32];
    struct invocation invocation;
    struct error err;
};

static int parse(struct parsed *parsed, const char *line) {
    snprintf(parsed->text, sizeof parsed->text, "%s", line);
    int count = 0;
    for (char *rest = parsed->text; rest != NULL;)
        parsed->words[count++] = strsep(&rest, " ");
    parsed->words[count] = NULL;
    setenv("HOME", "/nonexistent", 1);
    return invocation_parse(&parsed->invocation, count, parsed->words, &parsed->err);
}

static const struct invocation *accepted(struct parsed *parsed, const char *line) {
    ck_assert_msg(parse(parsed, line) == 0, "%s: %s", line, parsed->err.text);
    return &parsed->invocation;
}

START_TEST(flags_take_every_usual_form) {
    struct parsed parsed;
    const struct invocation *record = accepted(
        &parsed,
        "record -d5s -o a.html --output=b.txt shop -t cpu --types heap --count --cpu_source Kernel --no-scan-proc");
    ck_assert_int_eq(record->duration_ns, 5 * NS_PER_SECOND);
    ck_assert_uint_eq(record->output_count, 2);
    ck_assert_str_eq(record->outputs[1], "b.txt");
    ck_assert_uint_eq(record->argument_count, 1);
    ck_assert_str_eq(record->arguments[0], "shop");
    ck_assert_str_eq(profile_type_list(record->settings.types).text, "cpu,heap");
    ck_assert(record->count && record->settings.cpu_source == CPU_SOURCE_KERNEL && !record->settings.scan_proc);
    ck_assert(accepted(&parsed, "events -p 42")->target_is_process);
    ck_assert_str_eq(accepted(&parsed, "convert -")->arguments[0], "-");
    ck_assert_str_eq(accepted(&parsed, "convert -- -odd.nettrace")->arguments[0], "-odd.nettrace");
}
END_TEST

START_TEST(a_command_keeps_its_own_flags) {
    struct parsed parsed;
    const struct invocation *record = accepted(&parsed, "record --every-allocation -- dotnet a.dll --help -t wall");
    ck_assert_str_eq(record->command[2], "--help");
    ck_assert_ptr_null(record->command[5]);
    ck_assert(!record->help);
    ck_assert_str_eq(profile_type_list(record->settings.types).text, "alloc");
}
END_TEST

START_TEST(flags_override_variables_also_after_a_reload) {
    struct parsed parsed;
    setenv("DOTPROF_INCLUDE", "a,b", 1);
    setenv("DOTPROF_WINDOW", "7s", 1);
    const struct invocation *daemon = accepted(&parsed, "daemon --include c --include d,e");
    struct settings fresh;
    ck_assert_int_eq(invocation_reload_settings(daemon, &fresh, &parsed.err), 0);
    ck_assert_uint_eq(fresh.include.count, 3);
    ck_assert_str_eq(fresh.include.items[0], "c");
    ck_assert_int_eq(fresh.window_ns, 7 * NS_PER_SECOND);
    ck_assert_mem_eq(&fresh, &daemon->settings, sizeof fresh);
}
END_TEST

START_TEST(set_tells_its_target_from_its_assignments) {
    struct parsed parsed;
    const struct invocation *set = accepted(&parsed, "set types=none shop overhead=5%");
    ck_assert_str_eq(set->arguments[0], "shop");
    ck_assert_uint_eq(set->assignment_count, 2);
    ck_assert_str_eq(set->assignments[1], "overhead=5%");
}
END_TEST

START_TEST(wrong_usage_is_explained) {
    static const char *const samples[][2] = {
        {"recrod", "did you mean 'record'?"},
        {"record --duraton 5s", "did you mean --duration?"},
        {"record -duration 5s", "did you mean --duration?"},
        {"record -Z", "unknown option -Z"},
        {"record -d", "-d needs a value"},
        {"record -o --count", "-o needs a value"},
        {"record -d 0", "out of range"},
        {"record --since 5m", "an option of 'diagnose'"},
        {"record a b", "unexpected argument 'b'"},
        {"record -p shop", "not a pid"},
        {"record ", "an argument is empty"},
        {"record --", "no command follows"},
        {"record 1 -- dotnet", "leave one of them out"},
        {"record 1 --every-allocation", "cannot work on a running process"},
        {"record --daemon --activities", "does not follow activities"},
        {"record --providers A", "needs --activities"},
        {"record -t none", "nothing to show"},
        {"record --focus a --focus b", "given twice"},
        {"daemon -- dotnet", "does not start commands"},
        {"daemon --listen 0.0.0.0:1", "--listen-token-file"},
        {"convert", "needs a .nettrace file"},
        {"set shop", "needs a KEY=VALUE"},
        {"set shop listen=:1", "restart the daemon"},
        {"report --since 1h --until 2h", "must be earlier"},
        {"report --base-until 1h", "needs --base-since"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(samples); i++) {
        struct parsed parsed;
        ck_assert_msg(parse(&parsed, samples[i][0]) == -EINVAL, "took %s", samples[i][0]);
        ck_assert_msg(strstr(parsed.err.text, samples[i][1]) != NULL, "%s: %s", samples[i][0], parsed.err.text);
    }
}
END_TEST

START_TEST(every_example_in_the_help_parses) {
    for (const struct command *command = COMMANDS; command->name != NULL; command++) {
        for (const struct example *example = command->examples; example->command_line != NULL; example++) {
            struct parsed parsed;
            int result = parse(&parsed, example->command_line + strlen("dotprof "));
            ck_assert_msg(result == 0 || result == -ENOENT, "%s", parsed.err.text); /* one names a configuration file */
            ck_assert_int_eq(parsed.invocation.id, command->id);
        }
    }
}
END_TEST

TEST_MAIN(flags_take_every_usual_form, a_command_keeps_its_own_flags, flags_override_variables_also_after_a_reload,
          set_tells_its_target_from_its_assignments, wrong_usage_is_explained, every_example_in_the_help_parses)
