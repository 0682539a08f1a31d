/* Discovery in a socket folder of the test's own. The live tests cover /proc. */
#include "daemon/discover/discovery.h"
#include "tests/unit/support/mock_runtime.h"
#include "tests/unit/support/suite.h"

#include <stdio.h>
#include <unistd.h>

#define SOCKET_NAME "dotnet-diagnostic-7-1-socket"

struct scene {
    struct stage stage;
    struct settings settings;
    struct discovery *discovery;
    int listen_fd;
    struct candidate candidate;
    struct unreachable unreachable;
    int found;
    uint64_t gone_id;
    bool settled;
    bool close_when_found;
};

static void on_found(void *context, const struct candidate *candidate) {
    struct scene *scene = context;
    scene->candidate = *candidate;
    scene->found++;
    if (scene->close_when_found) {
        discovery_close(scene->discovery);
        scene->discovery = NULL;
    }
}

static void on_unreachable(void *context, const struct unreachable *process) {
    ((struct scene *)context)->unreachable = *process;
}

static void on_gone(void *context, uint64_t id) {
    ((struct scene *)context)->gone_id = id;
}

static void on_settled(void *context) {
    ((struct scene *)context)->settled = true;
}

static void set(struct scene *scene, const char *key, const char *value) {
    struct error err;
    ck_assert_msg(settings_set(&scene->settings, key, value, &err) == 0, "%s", err.text);
}

static void open_scene(struct scene *scene) {
    *scene = (struct scene){0};
    stage_open(&scene->stage);
    settings_init(&scene->settings, COMMAND_DAEMON);
    set(scene, "scan_proc", "false");
    set(scene, "socket_dirs", scene->stage.folder);
    set(scene, "min_process_age", "0s");
    scene->listen_fd = mock_listen(&scene->stage, SOCKET_NAME);
}

static void start(struct scene *scene) {
    struct discovery_options options = {.settings = &scene->settings};
    struct discovery_listener listener = {on_found, on_unreachable, on_gone, on_settled, .context = scene};
    struct error err;
    scene->discovery = discovery_start(&scene->stage.loop, &options, &listener, &err);
}

static void close_scene(struct scene *scene) {
    discovery_close(scene->discovery);
    stage_close(&scene->stage);
}

static int take_request(struct scene *scene, unsigned expected) {
    int fd = mock_accept(&scene->stage, scene->listen_fd);
    ck_assert_uint_eq(mock_receive(&scene->stage, fd), expected);
    return fd;
}

static void tell_identity(struct scene *scene) {
    struct buffer payload = {0};
    mock_put_process_info(&payload, 1, "Shop", "8.0.15");
    mock_reply(take_request(scene, 0x0404), payload.bytes, payload.size);
    buffer_free(&payload);
}

START_TEST(a_process_is_found_among_stale_sockets_and_followed_through_new_rules) {
    struct scene scene;
    open_scene(&scene);
    for (int i = 0; i < 1000; i++) {
        char name[64];
        (void)snprintf(name, sizeof name, "dotnet-diagnostic-7-%d-socket", i + 2);
        close(mock_listen(&scene.stage, name));
    }
    ck_assert_int_eq(symlink(SOCKET_NAME, stage_path(&scene.stage, "dotnet-diagnostic-8-1-socket").text), 0);
    start(&scene);
    tell_identity(&scene);
    TURN_UNTIL(&scene.stage, scene.settled);
    ck_assert(scene.found == 1 && scene.unreachable.id == 0);
    ck_assert_str_eq(scene.candidate.identity.service, "Shop");
    ck_assert_str_eq(scene.candidate.identity.runtime, "8.0.15");
    ck_assert_int_eq(scene.candidate.proc_pid, getpid()); /* the kernel's word, not the socket's name */

    set(&scene, "exclude", "shop");
    discovery_configure(scene.discovery, &scene.settings);
    TURN_UNTIL(&scene.stage, scene.gone_id == scene.candidate.id);
    set(&scene, "exclude", "other");
    discovery_configure(scene.discovery, &scene.settings);
    TURN_UNTIL(&scene.stage, scene.found == 2);
    ck_assert_uint_ne(scene.gone_id, scene.candidate.id);
    ck_assert_msg(!mock_is_readable(scene.listen_fd), "it is asked only once");

    close(scene.listen_fd);
    TURN_UNTIL(&scene.stage, scene.gone_id == scene.candidate.id);
    close_scene(&scene);
}
END_TEST

START_TEST(failed_identification_backs_off_and_recovers) {
    struct scene scene;
    open_scene(&scene);
    start(&scene);
    for (int64_t pause_ms = 1000; pause_ms <= 2000; pause_ms *= 2) {
        close(take_request(&scene, 0x0404));
        int64_t failed_at = clock_monotonic();
        TURN_UNTIL(&scene.stage, mock_is_readable(scene.listen_fd));
        ck_assert_int_ge(clock_monotonic() - failed_at, (pause_ms - 10) * NS_PER_MS);
    }
    ck_assert_int_eq(scene.unreachable.reason.code, -ECONNRESET);
    tell_identity(&scene);
    TURN_UNTIL(&scene.stage, scene.found == 1);
    ck_assert_uint_eq(scene.gone_id, scene.unreachable.id);
    close_scene(&scene);
}
END_TEST

START_TEST(a_runtime_that_knows_no_process_info_is_found) {
    struct scene scene;
    open_scene(&scene);
    scene.close_when_found = true;
    start(&scene);
    mock_refuse(take_request(&scene, 0x0404), MOCK_UNKNOWN_COMMAND);
    mock_refuse(take_request(&scene, 0x0400), MOCK_UNKNOWN_COMMAND);
    TURN_UNTIL(&scene.stage, scene.found == 1);
    ck_assert_int_eq(scene.candidate.version.major, 0);
    ck_assert_str_eq(scene.candidate.identity.service, "test_discovery");
    close_scene(&scene);
    ck_assert(!scene.settled);
}
END_TEST

START_TEST(it_can_be_closed_at_any_turn_and_any_allocation_may_fail) {
    for (size_t nth = 1; nth <= 24; nth++) {
        struct scene scene;
        open_scene(&scene);
        fail_allocation(nth);
        start(&scene);
        bool failed_at_once = allocation_failed();
        for (size_t turn = 0; turn < nth; turn++)
            stage_turn(&scene.stage);
        fail_allocation(0);
        ck_assert((scene.discovery == NULL) == failed_at_once);
        close_scene(&scene);
    }
}
END_TEST

TEST_MAIN(a_process_is_found_among_stale_sockets_and_followed_through_new_rules,
          failed_identification_backs_off_and_recovers, a_runtime_that_knows_no_process_info_is_found,
          it_can_be_closed_at_any_turn_and_any_allocation_may_fail)
