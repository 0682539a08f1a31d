/* The fleet and whole targets, with their names and CPU feeds, on runtimes that send no event. */
#include "daemon/target/fleet.h"
#include "nettrace/runtime_events.h"
#include "tests/unit/support/fake_runtime.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

struct scene {
    struct stage stage;
    struct fake_runtime runtimes[2];
    struct settings settings;
    struct fleet *fleet;
    struct process_status statuses[2];
    size_t listed;
    struct window_result *last; /* the latest */
    bool is_closed;
};

static void on_window(void *context, struct window_result *result) {
    struct scene *scene = context;
    window_result_free(scene->last);
    scene->last = result;
}

static void on_closed(void *context) {
    ((struct scene *)context)->is_closed = true;
}

static void take_status(void *context, const struct process_status *status) {
    struct scene *scene = context;
    scene->statuses[strcmp(status->identity.service, "Shop") != 0] = *status;
    scene->listed++;
}

static bool look(struct scene *scene) {
    scene->listed = 0;
    if (scene->fleet != NULL)
        fleet_visit(scene->fleet, take_status, scene);
    return fake_runtime_serve(&scene->runtimes[0]) && fake_runtime_serve(&scene->runtimes[1]);
}

#define LOOK_UNTIL(scene, condition) TURN_UNTIL(&(scene)->stage, look(scene) && (condition))

static void open_scene(struct scene *scene, const char *key, const char *value) {
    *scene = (struct scene){0};
    stage_open(&scene->stage);
    fake_runtime_start(&scene->runtimes[0], &scene->stage, 7, "Shop");
    fake_runtime_start(&scene->runtimes[1], &scene->stage, 8, "Mail");
    settings_init(&scene->settings, COMMAND_DAEMON);
    const char *settings[][2] = {{"scan_proc", "false"},
                                 {"socket_dirs", scene->stage.folder},
                                 {"types", "exceptions"},
                                 {"min_process_age", "0s"},
                                 {key, value}};
    struct error err;
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++)
        ck_assert_msg(settings_set(&scene->settings, settings[i][0], settings[i][1], &err) == 0, "%s", err.text);
    struct fleet_options options = {&scene->settings, .on_window = on_window, .context = scene};
    scene->fleet = fleet_start(&scene->stage.loop, &options, &err);
}

static void close_scene(struct scene *scene) {
    fleet_close(scene->fleet, 2 * NS_PER_SECOND, on_closed);
    scene->fleet = NULL;
    LOOK_UNTIL(scene, scene->is_closed);
    for (size_t i = 0; i < 2; i++) {
        ck_assert_uint_eq(fake_runtime_open_sessions(&scene->runtimes[i]), 0);
        fake_runtime_kill(&scene->runtimes[i]);
    }
    window_result_free(scene->last);
    stage_close(&scene->stage);
}

static size_t count_in(const struct scene *scene, enum process_state state) {
    return scene->listed == 2 ? (size_t)(scene->statuses[0].state == state) + (scene->statuses[1].state == state) : 0;
}

START_TEST(a_waiting_process_gets_the_place_of_one_that_dies) {
    struct scene scene;
    open_scene(&scene, "max_processes", "1");
    LOOK_UNTIL(&scene, count_in(&scene, PROCESS_PROFILING) == 1 && count_in(&scene, PROCESS_WAITING) == 1);
    size_t first = scene.statuses[0].state != PROCESS_PROFILING;
    ck_assert_uint_eq(scene.runtimes[!first].session_count, 0);
    fake_runtime_kill(&scene.runtimes[first]);
    LOOK_UNTIL(&scene, scene.listed == 1 && scene.statuses[!first].state == PROCESS_PROFILING);
    ck_assert(scene.last->process_exited && has_warning(scene.last->profiles[PROFILE_EXCEPTIONS], "broke off"));
    close_scene(&scene);
}
END_TEST

START_TEST(settings_hold_for_one_process_and_through_a_reload) {
    struct scene scene;
    open_scene(&scene, "window", "1h");
    LOOK_UNTIL(&scene, count_in(&scene, PROCESS_PROFILING) == 2);
    struct error err;
    const char *const assignments[] = {"types=none", "overhead=much"};
    ck_assert_int_eq(fleet_set(scene.fleet, scene.statuses[0].id, assignments, 2, &err), -EINVAL);
    ck_assert_int_eq(fleet_set(scene.fleet, 99, assignments, 1, &err), -ESRCH);
    ck_assert_int_eq(fleet_set(scene.fleet, scene.statuses[0].id, assignments, 1, &err), 0);
    scene.settings.types = PROFILE_BIT(PROFILE_LOCKS);
    fleet_configure(scene.fleet, &scene.settings);
    LOOK_UNTIL(&scene, scene.statuses[0].state == PROCESS_IDLE && scene.statuses[0].sessions_open == 0);
    ck_assert_uint_eq(scene.statuses[1].types, PROFILE_BIT(PROFILE_LOCKS));
    close_scene(&scene);
}
END_TEST

START_TEST(past_the_memory_limit_processes_are_left_and_say_why) {
    struct scene scene;
    open_scene(&scene, "window", "1h");
    LOOK_UNTIL(&scene, count_in(&scene, PROCESS_PROFILING) == 2);
    fleet_set_memory_limit(scene.fleet, 1);
    LOOK_UNTIL(&scene, count_in(&scene, PROCESS_RETRYING) == 2);
    assert_contains(scene.statuses[0].reason, "memory_limit");
    fleet_set_memory_limit(scene.fleet, GIB);
    LOOK_UNTIL(&scene, count_in(&scene, PROCESS_PROFILING) == 2);
    close_scene(&scene);
}
END_TEST

/* These runtimes' rundowns never complete, so nothing proves that they have no collectible assembly. */
START_TEST(a_process_out_of_sight_has_its_compiled_methods_listed_only_on_proof_or_request) {
    struct scene scene;
    open_scene(&scene, "types", "cpu");
    LOOK_UNTIL(&scene, count_in(&scene, PROCESS_PROFILING) == 2 && scene.statuses[0].note_count == 3);
    ck_assert_str_eq(scene.statuses[0].cpu_source, "runtime");
    const struct fake_runtime *shop = &scene.runtimes[0];
    for (size_t i = 0; i < shop->session_count; i++)
        ck_assert_uint_eq(shop->sessions[i].rundown_keywords & RUNDOWN_KEYWORD_JIT_METHODS, 0);
    const char *const assignment = "unsafe_rundown=true";
    ck_assert_int_eq(fleet_set(scene.fleet, scene.statuses[0].id, &assignment, 1, &(struct error){0}), 0);
    LOOK_UNTIL(&scene, (shop->sessions[shop->session_count - 1].rundown_keywords & RUNDOWN_KEYWORD_JIT_METHODS) != 0);
    close_scene(&scene);
}
END_TEST

TEST_MAIN(a_waiting_process_gets_the_place_of_one_that_dies, settings_hold_for_one_process_and_through_a_reload,
          past_the_memory_limit_processes_are_left_and_say_why,
          a_process_out_of_sight_has_its_compiled_methods_listed_only_on_proof_or_request)
