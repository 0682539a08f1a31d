/* The routes and the commands' client, on made-up processes. */
#include "base/clock.h"
#include "base/text.h"
#include "daemon/api/client.h"
#include "daemon/api/slice_message.h"
#include "daemon/cli/status_table.h"
#include "daemon/format/pprof.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/serve_fixture.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct profile *decode_answer(const struct answer *answer) {
    struct profile *profile;
    struct error err = {0};
    ck_assert_msg(answer->status == 200, "%s", answer->text);
    assert_contains(answer->text, "Content-Type: application/octet-stream\r\n");
    ck_assert_msg(pprof_decode(answer->body, answer->body_size, MIB, &profile, &err) == 0, "%s", err.text);
    return profile;
}

static int64_t fetch_total(const struct serve_fixture *fixture, const char *line) {
    struct answer answer;
    client_ask(fixture, VIA_TCP, line, NULL, &answer);
    struct profile *profile = decode_answer(&answer);
    int64_t total = profile_total_value(profile);
    profile_free(profile);
    return total;
}

static void expect_refusal(const struct serve_fixture *fixture, const char *line, int status, const char *reason) {
    struct answer answer;
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, line, NULL, &answer), status);
    assert_contains(answer.body, reason);
    assert_contains(answer.text, "X-Go-Pprof: 1");
}

START_TEST(profiles_are_chosen_by_pid_service_or_instance) {
    struct serve_fixture *fixture = fixture_new();
    fixture_add_process(fixture, 20, "shop");
    fixture_add_process(fixture, 20, "mail");
    fixture_add_process(fixture, 3, "shop")->state = PROCESS_WAITING;
    fixture_start(fixture);
    ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/profile?seconds=0.01&pid=100"), 100);
    ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/allocs?seconds=0.01&service=shop"), 120);
    ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/heap?pid=20&instance=a2"), 20);
    expect_refusal(fixture, "GET /debug/pprof/heap", 409, "shop (pid 100), shop (pid 20), mail (pid 20)");
    expect_refusal(fixture, "GET /debug/pprof/heap?pid=20", 409, "?instance=");
    expect_refusal(fixture, "GET /debug/pprof/heap?service=%1b%5b2J%0a%ff", 404, "named \"?[2J??\"");
    expect_refusal(fixture, "GET /debug/pprof/heap?pid=3", 503, "no session");
    expect_refusal(fixture, "GET /debug/pprof/heap?pid=99999999999", 400, "not a pid");
    fixture_free(fixture);
}
END_TEST

START_TEST(what_cannot_be_served_is_explained) {
    struct serve_fixture *fixture = fixture_new();
    fixture_start(fixture);
    expect_refusal(fixture, "GET /debug/pprof/allocs", 400, "delta_heap");
    expect_refusal(fixture, "GET /debug/pprof/mutex", 400, "delta_mutex");
    expect_refusal(fixture, "GET /debug/pprof/goroutine", 404, "no goroutines");
    expect_refusal(fixture, "GET /debug/pprof/profile?seconds=3601", 400, "max_slice_duration");
    expect_refusal(fixture, "GET /debug/pprof/profile?seconds=0", 400, "more than 0");
    expect_refusal(fixture, "GET /debug/pprof/profile?seconds=-1", 400, "seconds");
    expect_refusal(fixture, "GET /debug/pprof/wall?seconds=1", 403, "wall is off");
    ck_assert_int_eq(fixture->slices_started, 0);
    struct answer answer;
    ck_assert_int_eq(client_ask(fixture, VIA_CONTROL, "GET /debug/pprof/wall?seconds=0.01", NULL, &answer), 200);
    ck_assert_int_eq(fixture->slices_enabling, 1);
    fixture_free(fixture);
}
END_TEST

START_TEST(only_a_rate_has_a_duration) {
    struct serve_fixture *fixture = fixture_new();
    fixture_start(fixture);
    const char *const lines[] = {"GET /debug/pprof/heap?seconds=0.02", "GET /debug/pprof/mutex?seconds=0.02"};
    for (int i = 0; i < 2; i++) {
        struct answer answer;
        client_ask(fixture, VIA_TCP, lines[i], NULL, &answer);
        struct profile *profile = decode_answer(&answer);
        ck_assert_int_eq(profile_get_info(profile)->duration_ns, 20 * NS_PER_MS * i);
        profile_free(profile);
    }
    fixture_free(fixture);
}
END_TEST

START_TEST(each_client_has_its_own_delta) {
    struct serve_fixture *fixture = fixture_new();
    fixture_start(fixture);
    ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/delta_heap"), 0);
    ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/delta_heap"), 100);
    ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/delta_heap?pid=100"), 100);
    ck_assert_int_eq(fixture->slices_running, 1);
    ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/delta_heap?client=other"), 0);
    ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/delta_mutex"), 0);
    ck_assert_int_eq(fixture->slices_running, 3);
    fixture_free(fixture);
}
END_TEST

START_TEST(an_unclaimed_delta_is_dropped) {
    struct serve_fixture *fixture = fixture_new();
    fixture->settings.max_slice_duration_ns = 20 * NS_PER_MS;
    fixture->settings.max_slices = 1;
    fixture_start(fixture);
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/delta_heap"), 0);
        fixture_await(&fixture->slices_running, 0);
    }
    fixture_free(fixture);
}
END_TEST

START_TEST(a_client_that_leaves_frees_its_slice) {
    struct serve_fixture *fixture = fixture_new();
    fixture->settings.max_slices = 1;
    fixture_start(fixture);
    int fd = client_connect(fixture, VIA_TCP);
    client_send(fd, "GET /debug/pprof/profile?seconds=3600", NULL, NULL);
    fixture_await(&fixture->slices_running, 1);
    expect_refusal(fixture, "GET /debug/pprof/heap", 429, "max_slices");
    close(fd);
    fixture_await(&fixture->slices_running, 0);
    ck_assert_int_eq(fetch_total(fixture, "GET /debug/pprof/heap"), 100);
    fixture_free(fixture);
}
END_TEST

START_TEST(metrics_and_targets_keep_processes_apart) {
    struct serve_fixture *fixture = fixture_new();
    fixture->processes[0].gc = (struct gc_summary){.collections = {7, 2, 1}, .pause_ns = 1500 * NS_PER_MS};
    fixture_add_process(fixture, 1, "a\"b\\c")->events_lost = 123456789012;
    fixture_add_process(fixture, 1, "a\"b\\c")->observed[PROFILE_ALLOC] = 0.125;
    fixture_start(fixture);
    struct answer answer;
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /metrics", NULL, &answer), 200);
    assert_contains(answer.body,
                    "\ndotprof_gc_collections_total{service=\"shop\",pid=\"100\",generation=\"gen1\"} 2\n");
    assert_contains(answer.body, "\ndotprof_gc_pause_seconds_total{service=\"shop\",pid=\"100\"} 1.5\n");
    assert_contains(answer.body, "{service=\"a\\\"b\\\\c\",pid=\"1\",process=\"00000000000000a1\"} 123456789012\n");
    assert_contains(answer.body, "a2\",type=\"alloc\"} 0.125\n");
    ck_assert_ptr_null(strstr(answer.body, "dotprof_exceptions_total"));
    client_ask(fixture, VIA_TCP, "GET /metrics?pid=100", NULL, &answer);
    ck_assert_ptr_null(strstr(answer.body, "pid=\"1\""));
    ck_assert_ptr_null(strstr(answer.body, "dotprof_history"));
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /api/targets", "Host: localhost:9\r\n", &answer), 200);
    assert_contains(answer.body, "{\"targets\":[\"localhost:9\"],\"labels\":{\"service_name\":\"shop\",\"pid\":\"100\","
                                 "\"__delta__\":\"false\",\"__param_pid\":\"100\"}}");
    assert_contains(answer.body, "\"__param_instance\":\"00000000000000a2\"");
    fixture_free(fixture);
}
END_TEST

static struct control_client *open_client(const struct serve_fixture *fixture) {
    struct control_client *client;
    struct error err = {0};
    ck_assert_msg(control_client_open(&fixture->settings, &client, &err) == 0, "%s", err.text);
    return client;
}

START_TEST(the_client_sets_by_any_name) {
    struct serve_fixture *fixture = fixture_new();
    struct control_client *client;
    struct error err;
    json_t *process;
    ck_assert_int_eq(control_client_open(&fixture->settings, &client, &err), -ENOENT);
    assert_contains(err.text, "dotprof daemon");
    text_copy(fixture_add_process(fixture, 7, "a&b=c d")->assembly, 16, "Mailer");
    fixture_start(fixture);
    client = open_client(fixture);
    const char *const names[] = {"7", "a&b=c d", "mailer.DLL"}, *const good = "types=wall", *const bad = "types=wal";
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        ck_assert_int_eq(control_client_set(client, names[i], &good, 1, &process, &err), 0);
        ck_assert_int_eq(json_integer_value(json_object_get(process, "pid")), 7);
        ck_assert_str_eq(json_string_value(json_array_get(json_object_get(process, "types"), 0)), "wall");
        json_decref(process);
    }
    ck_assert_int_eq(control_client_set(client, "7", &bad, 1, &process, &err), -EINVAL);
    ck_assert_int_eq(control_client_set(client, NULL, &good, 1, &process, &err), -ENOTUNIQ);
    ck_assert_int_eq(control_client_process(client, "8", &process, &err), -ESRCH);
    const char *const bodies[] = {"", "[]", "{", "{\"types\": 1}"};
    for (size_t i = 0; i < ARRAY_LENGTH(bodies); i++) {
        struct answer answer;
        int fd = client_connect(fixture, VIA_CONTROL);
        client_send(fd, "POST /api/set?pid=7", NULL, bodies[i]);
        ck_assert_int_eq(client_receive(fd, &answer), 400);
    }
    control_client_close(client);
    fixture_free(fixture);
}
END_TEST

static enum control_wait finish_at_once(void *user) {
    (void)user;
    return CONTROL_FINISH;
}

static enum control_wait abandon_once_running(void *fixture) {
    return ((struct serve_fixture *)fixture)->slices_running > 0 ? CONTROL_ABANDON : CONTROL_WAIT;
}

START_TEST(the_client_finishes_or_abandons_a_slice) {
    struct serve_fixture *fixture = fixture_new();
    fixture_start(fixture);
    struct control_client *client = open_client(fixture);
    struct control_slice slice = {.types = PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_LOCKS),
                                  .tick = finish_at_once};
    struct window_result *result;
    struct error err;
    ck_assert_int_eq(control_client_slice(client, &slice, &result, &err), 0);
    ck_assert_str_eq(result->process.service, "shop");
    ck_assert_int_eq(profile_total_value(result->profiles[PROFILE_LOCKS]), 100);
    ck_assert_ptr_null(result->profiles[PROFILE_ALLOC]);

    struct buffer message = {0};
    ck_assert_int_eq(slice_message_encode(result, &message, &err), 0);
    window_result_free(result);
    while (message.size-- > 0)
        ck_assert_int_eq(slice_message_decode(&message, &result, &err), -EPROTO);
    buffer_free(&message);

    slice.tick = abandon_once_running;
    slice.user = fixture;
    ck_assert_int_eq(control_client_slice(client, &slice, &result, &err), -ECANCELED);
    fixture_await(&fixture->slices_running, 0);
    control_client_close(client);
    fixture_free(fixture);
}
END_TEST

static void describe_a_busy_day(struct serve_fixture *fixture) {
    struct process_status *shop = &fixture->processes[0], *mail = fixture_add_process(fixture, 4194304, "caf\xc3\xa9");
    text_copy(shop->identity.runtime, sizeof shop->identity.runtime, "8.0.15");
    shop->windows = 1;
    shop->followed_ns = 45 * NS_PER_SECOND;
    shop->events_lost = 1200;
    shop->overhead_percent = 1.26;
    shop->memory_bytes = 1500000;
    shop->allocated_bytes_per_second = 250e6;
    shop->gc = (struct gc_summary){{12, 3, 1}, 16, 250 * NS_PER_MS, 100 * NS_PER_MS, 0, {0, 0, 1000000, 500000}};
    process_status_note(shop, "%s %060d %s", "A note that is longer than one line", 0, "is wrapped.");
    process_status_note(shop, "Both have this one.");
    process_status_note(mail, "Both have this one.");
    mail->state = PROCESS_RETRYING;
    mail->sessions_started = 0;
    text_copy(mail->reason, sizeof mail->reason, "its socket is gone");
    fixture->health.store = (struct store_health){.oldest_ns = NS_PER_DAY, .size_bytes = 2500000};
    fixture->health.push = (struct push_health){.enabled = true, .sent = 5, .backlog = 2, .problem = "down"};
}

START_TEST(the_table_shows_rows_with_their_details) {
    setenv("TZ", "UTC", 1);
    struct serve_fixture *fixture = fixture_new();
    describe_a_busy_day(fixture);
    fixture_start(fixture);
    struct control_client *client = open_client(fixture);
    json_t *status;
    struct error err;
    ck_assert_int_eq(control_client_status(client, &status, &err), 0);
    char text[4096] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    status_print(out, status, NS_PER_DAY + 185 * NS_PER_MINUTE);
    fclose(out);
    ck_assert_str_eq(text,
                     "    PID  SERVICE  RUNTIME  STATE      TYPES                 COST   MEMORY   LOST\n"
                     "4194304  caf\xc3\xa9     -        retrying   -                        -        -      -\n"
                     "         Reason: its socket is gone\n"
                     "    100  shop     8.0.15   profiling  cpu,alloc,heap,locks  1.3%  1.50 MB  1,200\n"
                     "         1 window in 45.0 s, 2 sessions started, budget 2%, CPU samples from the kernel\n"
                     "         Collections: 12 gen 0, 3 gen 1, 1 gen 2; paused for 250 ms, at most 100 ms at once\n"
                     "         Heap: 1.50 MB, allocating 250 MB/s\n"
                     "         Note: A note that is longer than one line\n"
                     "           000000000000000000000000000000000000000000000000000000000000 is wrapped.\n"
                     "\n"
                     "Note for all: Both have this one.\n"
                     "History reaches back 3h 05m, to 1970-01-02 00:00:00, and takes 2.50 MB.\n"
                     "Push: 5 sent, 2 waiting, 0 refused, 0 expired.\n"
                     "  The last request failed: down\n");

    json_t *process;
    size_t index;
    json_array_foreach(json_object_get(status, "processes"), index, process)
        json_object_set_new(json_object_get(process, "gc"), "allocated_bytes_per_second", json_real(0));
    out = fmemopen(text, sizeof text, "w");
    status_print(out, status, NS_PER_DAY);
    fclose(out);
    ck_assert_ptr_nonnull(strstr(text, " Heap: 1.50 MB at the last collection\n"));
    json_decref(status);
    control_client_close(client);
    fixture_free(fixture);
}
END_TEST

TEST_MAIN(profiles_are_chosen_by_pid_service_or_instance, what_cannot_be_served_is_explained,
          only_a_rate_has_a_duration, each_client_has_its_own_delta, an_unclaimed_delta_is_dropped,
          a_client_that_leaves_frees_its_slice, metrics_and_targets_keep_processes_apart, the_client_sets_by_any_name,
          the_client_finishes_or_abandons_a_slice, the_table_shows_rows_with_their_details)
