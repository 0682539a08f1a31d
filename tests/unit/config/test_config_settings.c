#include "base/clock.h"
#include "config/rules.h"
#include "config/sources.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct settings defaults(void) {
    struct settings settings;
    settings_init(&settings, COMMAND_DAEMON);
    return settings;
}

static int read_bytes(struct settings *settings, const char *bytes, size_t size, struct error *err) {
    int fd = memfd_create("config", 0);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    ck_assert_int_eq(write(fd, bytes, size), size);
    int result = settings_read_file(settings, COMMAND_DAEMON, path, err);
    close(fd);
    return result;
}

static struct settings read_file(const char *text) {
    struct settings settings = defaults();
    struct error err;
    ck_assert_msg(read_bytes(&settings, text, strlen(text), &err) == 0, "%s", err.text);
    return settings;
}

static void assert_file_refused(const char *text, const char *message) {
    struct settings settings = defaults();
    struct error err;
    ck_assert_int_eq(read_bytes(&settings, text, strlen(text), &err), -EINVAL);
    ck_assert_msg(strstr(err.text, message) != NULL, "%s", err.text);
}

START_TEST(every_default_and_bound_parses) {
    for (const struct setting *setting = SETTINGS_TABLE; setting->key != NULL; setting++) {
        const char *texts[] = {setting->fallback, setting->one_off_fallback, setting->least, setting->most};
        struct settings settings = defaults();
        struct error err;
        for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
            ck_assert_msg(texts[i] == NULL || settings_set(&settings, setting->key, texts[i], &err) == 0, "%s",
                          err.text);
        ck_assert_ptr_eq(setting_find(setting->key), setting);
    }
}
END_TEST

START_TEST(the_daemon_has_defaults_of_its_own) {
    struct settings daemon = defaults();
    struct settings record;
    settings_init(&record, COMMAND_RECORD);
    ck_assert_str_eq(profile_type_list(daemon.types).text, "cpu,alloc,exceptions,locks");
    ck_assert_str_eq(profile_type_list(record.types).text, "cpu");
    ck_assert(daemon.overhead == 0.005 && record.overhead == 1);
    ck_assert(daemon.stack_table_size == 8 * MIB && record.stack_table_size == 256 * MIB);
    ck_assert(!settings_was_given(&daemon, "types"));
}
END_TEST

START_TEST(a_bad_value_changes_nothing) {
    static const char *const bad[][2] = {
        {"window", "0"},
        {"overhead", "101%"},
        {"overhead", "5"},
        {"include", "a,usr:b"},
        {"include", "user:"},
        {"labels", "a=1,2b=2"},
        {"labels", "__name__=x"},
        {"labels", "a="},
        {"listen", "localhost"},
        {"listen", "::1:80"},
        {"listen", "a:65536"},
        {"push", "pyroscope:4040"},
        {"push_tenant", "a\r\nb: c"},
        {"buffer_size", "16"},
        {"exclude", "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17"},
        {"windw", "1s"},
    };
    struct settings before = read_file("{\"include\": [\"kept\"], \"labels\": {\"kept\": 1}}");
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++) {
        struct settings settings = before;
        struct error err;
        ck_assert_msg(settings_set(&settings, bad[i][0], bad[i][1], &err) == -EINVAL, "took %s", bad[i][1]);
        ck_assert_ptr_nonnull(strstr(err.text, bad[i][0]));
        ck_assert_mem_eq(&settings, &before, sizeof settings);
    }
}
END_TEST

START_TEST(a_password_in_the_url_is_refused_unquoted) {
    struct settings settings = defaults();
    struct error err;
    ck_assert_int_eq(settings_set(&settings, "push", "https://me:hunter2@example.com", &err), -EINVAL);
    ck_assert_ptr_null(strstr(err.text, "hunter2"));
    ck_assert_ptr_nonnull(strstr(err.text, "push_basic_auth_file"));
}
END_TEST

START_TEST(only_loopback_needs_no_token) {
    static const struct {
        const char *text;
        const char *host;
        int checked;
    } samples[] = {{"6060", "127.0.0.1", 0},
                   {"[::1]:6060", "::1", 0},
                   {"http://localhost:6060/", "localhost", 0},
                   {":6060", "0.0.0.0", -EINVAL},
                   {"127.example.com:6060", "127.example.com", -EINVAL}};
    for (size_t i = 0; i < ARRAY_LENGTH(samples); i++) {
        struct settings settings = defaults();
        struct error err;
        ck_assert_int_eq(settings_set(&settings, "listen", samples[i].text, &err), 0);
        ck_assert_str_eq(settings.listen.host, samples[i].host);
        ck_assert_uint_eq(settings.listen.port, 6060);
        ck_assert_int_eq(settings_check(&settings, &err), samples[i].checked);
    }
}
END_TEST

START_TEST(set_and_reload_change_only_what_they_may) {
    struct settings running = read_file("{\"window\": 5, \"state_dir\": \"/a\"}");
    struct settings fresh = read_file("{\"history_age\": \"1d\", \"state_dir\": \"/b\"}");
    struct error err;
    ck_assert_int_eq(settings_set_for_process(&running, "overhead", "5%", &err), 0);
    ck_assert_int_eq(settings_set_for_process(&running, "history_age", "2d", &err), -EINVAL);
    settings_adopt(&running, &fresh);
    ck_assert_int_eq(running.window_ns, 30 * NS_PER_SECOND);
    ck_assert(!settings_was_given(&running, "window"));
    ck_assert_int_eq(running.history_age_ns, NS_PER_DAY);
    ck_assert_str_eq(running.state_dir, "/a");
}
END_TEST

START_TEST(a_file_may_look_like_appsettings) {
    struct settings settings = read_file(
        "\xEF\xBB\xBF// top\r\n{\r\n \"HistoryAge\": \"1.00:00:00\", /* \"window\": 1 */\r\n"
        " \"push\": \"http://a/*b*/\", \"Types\": [\"CPU\", \"Heap\",], \"max-processes\": \"7\", \"listen\": null,\r\n"
        " \"include\": [\"command:*a,b\\\"*\"], \"wait_handles\": \"True\", // end\r\n}\r\n");
    ck_assert_int_eq(settings.history_age_ns, NS_PER_DAY);
    ck_assert_int_eq(settings.window_ns, 30 * NS_PER_SECOND);
    ck_assert_str_eq(settings.push, "http://a/*b*/");
    ck_assert_str_eq(profile_type_list(settings.types).text, "cpu,heap");
    ck_assert_uint_eq(settings.max_processes, 7);
    ck_assert_str_eq(settings.include.items[0], "command:*a,b\"*");
    ck_assert(settings.wait_handles);
}
END_TEST

START_TEST(a_fault_in_a_file_is_named_with_its_line) {
    assert_file_refused("{\n\"labels\": {\n\"windw\": \"x\"},\n/*\n*/\"windw\": 1}",
                        ":5: unknown setting 'windw'; did you mean 'window'?");
    assert_file_refused("{\"window\": 1,\n\"overhead\": 2}", ":2: overhead: '2' is not a percentage");
    assert_file_refused("{\"window\": 1,\n\n\"Window\": 2}", ":3: window is set twice");
    assert_file_refused("{\"window\": 1\n\"types\": 2}", ":2: not valid JSON");
    assert_file_refused("{\"push\": {\"url\": \"x\"}}", ":1: push: this setting does not take an object");
    assert_file_refused("{\"state_dir\": false}", "false is no DIR");
    assert_file_refused("{} /* open", "not valid JSON");
    assert_file_refused("{\"a\\", "not valid JSON");
    assert_file_refused("window: 30s\n", "does not start with '{'");
    assert_file_refused("", "does not start with '{'");
}
END_TEST

START_TEST(what_is_no_text_is_refused_by_name) {
    struct settings settings = defaults();
    struct error err;
    ck_assert_int_eq(read_bytes(&settings, "\xFF\xFE{\0}\0", 6, &err), -EINVAL);
    ck_assert_ptr_nonnull(strstr(err.text, "UTF-16"));
    ck_assert_int_eq(settings_read_file(&settings, COMMAND_DAEMON, "/dev/zero", &err), -EINVAL);
    ck_assert_ptr_nonnull(strstr(err.text, "larger than 1 MiB"));
    ck_assert_int_eq(settings_read_file(&settings, COMMAND_DAEMON, "/", &err), -EISDIR);
}
END_TEST

START_TEST(written_settings_read_back) {
    struct settings original =
        read_file("{\"listen\": \"[::1]:80\", \"overhead\": \"0.35%\", \"types\": [], \"window\": \"1h1ms\","
                  "\"labels\": {\"team\": \"caf\xC3\xA9, bar\"}, \"exclude\": [\"a\", \"uid:0\"]}");
    char *text;
    size_t size;
    struct error err;
    FILE *out = open_memstream(&text, &size);
    ck_assert_int_eq(settings_write_file(&original, out, &err), 0);
    fclose(out);
    struct settings copy = read_file(text);
    free(text);
    copy.given = original.given;
    ck_assert_mem_eq(&copy, &original, sizeof copy);
}
END_TEST

START_TEST(variables_reach_only_their_commands) {
    char *environment[] = {"PATH=/bin",         "DOTPROF_WINDOW=soon",  "DOTPROF_TYPES=heap",
                           "DOTPROF_OVERHEAD=", "DOTPROF_PORT=tcp://a", NULL};
    struct settings settings = defaults();
    struct error err;
    ck_assert_int_eq(settings_read_environment(&settings, COMMAND_RECORD, environment, &err), 0);
    ck_assert_uint_eq(settings.types, PROFILE_BIT(PROFILE_HEAP));
    ck_assert_int_eq(settings_read_environment(&settings, COMMAND_DAEMON, environment, &err), -EINVAL);
    ck_assert_ptr_nonnull(strstr(err.text, "DOTPROF_WINDOW: 'soon'"));
}
END_TEST

START_TEST(exclude_wins_over_include) {
    struct settings none = defaults();
    struct settings rules = read_file("{\"include\": [\"shop*\", \"unit:*\"], \"exclude\": [\"User: root\"]}");
    ck_assert(rules_allow(&none, &(struct rule_subject){0}));
    ck_assert(rules_allow(&rules, &(struct rule_subject){.service = "Shop.Api", .user = "www-data"}));
    ck_assert(rules_allow(&rules, &(struct rule_subject){.service = "mail", .unit = "mail.service"}));
    ck_assert(!rules_allow(&rules, &(struct rule_subject){.service = "shop", .user = "root"}));
    ck_assert(!rules_allow(&rules, &(struct rule_subject){.service = "workshop", .unit = ""}));
}
END_TEST

TEST_MAIN(every_default_and_bound_parses, the_daemon_has_defaults_of_its_own, a_bad_value_changes_nothing,
          a_password_in_the_url_is_refused_unquoted, only_loopback_needs_no_token,
          set_and_reload_change_only_what_they_may, a_file_may_look_like_appsettings,
          a_fault_in_a_file_is_named_with_its_line, what_is_no_text_is_refused_by_name, written_settings_read_back,
          variables_reach_only_their_commands, exclude_wins_over_include)
