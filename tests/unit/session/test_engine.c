#include "daemon/session/engine.h"
#include "daemon/target/limits.h"
#include "tests/unit/support/fake_runtime.h"
#include "tests/unit/support/suite.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct bench {
    struct stage stage;
    struct fake_runtime runtime;
    struct settings settings;
    struct pipeline *pipeline;
    struct engine *engine;
    struct plan plan;
    int64_t ahead_ns; /* of the real clock */
};

static void ignore(void *context) {
    (void)context;
}

static void open_bench(struct bench *bench) {
    *bench = (struct bench){0};
    stage_open(&bench->stage);
    fake_runtime_start(&bench->runtime, &bench->stage, 7, "Shop");
    settings_init(&bench->settings, COMMAND_DAEMON);
    struct collect_limits limits = collect_limits_of(&bench->settings);
    bench->pipeline = pipeline_new(&limits, false, &(struct error){0});
    ipc_endpoint_ref(bench->runtime.candidate.endpoint);
    bench->engine = engine_new(&(struct session_context){&bench->stage.loop, &bench->runtime.candidate,
                                                         &bench->settings, bench->pipeline, .wake = ignore});
}

static bool step(struct bench *bench) {
    int64_t now_ns = clock_monotonic() + bench->ahead_ns;
    fake_runtime_serve(&bench->runtime);
    engine_note_silence(bench->engine, now_ns);
    merger_advance(pipeline_merger(bench->pipeline), now_ns);
    engine_step(bench->engine, &bench->plan, NEVER, now_ns);
    return true;
}

#define STEP_UNTIL(bench, condition) TURN_UNTIL(&(bench)->stage, step(bench) && (condition))

static void plan_main(struct bench *bench, enum feed feed) {
    bench->plan = (struct plan){1, {{ROLE_MAIN, .feeds = FEED_BIT(feed)}}};
}

static void close_bench(struct bench *bench) {
    bench->plan.count = 0;
    STEP_UNTIL(bench, engine_is_idle(bench->engine));
    engine_free(bench->engine);
    pipeline_free(bench->pipeline);
    fake_runtime_kill(&bench->runtime);
    ipc_endpoint_unref(bench->runtime.candidate.endpoint);
    stage_close(&bench->stage);
}

START_TEST(a_successor_starts_before_the_old_session_stops_and_a_reset_follows) {
    struct bench bench;
    open_bench(&bench);
    plan_main(&bench, FEED_SURVIVAL);
    STEP_UNTIL(&bench, engine_state(bench.engine)->is_as_planned);
    int64_t names_lost_ns = engine_state(bench.engine)->names_lost_ns;
    plan_main(&bench, FEED_EXCEPTIONS);
    const struct fake_session *sessions = bench.runtime.sessions;
    STEP_UNTIL(&bench, bench.runtime.session_count == 2);
    ck_assert(!sessions[0].was_stopped);
    STEP_UNTIL(&bench, bench.runtime.session_count == 3);
    ck_assert(sessions[0].was_stopped && sessions[2].keywords == 0);
    STEP_UNTIL(&bench, sessions[2].was_stopped && engine_is_quiet(bench.engine));
    ck_assert(!sessions[1].was_stopped);
    ck_assert_int_eq(engine_state(bench.engine)->names_lost_ns, names_lost_ns);
    close_bench(&bench);
    ck_assert(bench.runtime.session_count == 4 && sessions[1].was_stopped && sessions[3].was_stopped);
}
END_TEST

START_TEST(a_successor_that_fails_leaves_the_old_session_and_is_tried_again) {
    struct bench bench;
    open_bench(&bench);
    plan_main(&bench, FEED_LOCKS);
    STEP_UNTIL(&bench, engine_state(bench.engine)->is_as_planned);
    bench.runtime.refuses_sessions = true;
    bench.plan.sessions[0].feeds |= FEED_BIT(FEED_EXCEPTIONS);
    const struct engine_state *state = engine_state(bench.engine);
    STEP_UNTIL(&bench, state->problem.code != 0);
    ck_assert(state->failure.code == 0 && state->hears_names && !bench.runtime.sessions[0].was_stopped);
    bench.runtime.refuses_sessions = false;
    bench.ahead_ns = NS_PER_SECOND;
    STEP_UNTIL(&bench, state->is_as_planned && bench.runtime.sessions[0].was_stopped);
    ck_assert_int_eq(state->problem.code, 0);
    close_bench(&bench);
}
END_TEST

START_TEST(no_session_stops_while_one_of_a_newer_plan_is_starting) {
    struct bench bench;
    open_bench(&bench);
    const struct engine_state *state = engine_state(bench.engine);
    const struct fake_session *sessions = bench.runtime.sessions;
    plan_main(&bench, FEED_LOCKS);
    STEP_UNTIL(&bench, state->is_as_planned);
    plan_main(&bench, FEED_EXCEPTIONS);
    STEP_UNTIL(&bench, state->is_as_planned);
    bench.runtime.sends_no_header = true;
    bench.ahead_ns = NS_PER_SECOND;
    plan_main(&bench, FEED_SURVIVAL);
    STEP_UNTIL(&bench, engine_totals(bench.engine).sessions_started == 3);
    ck_assert(!sessions[0].was_stopped && !sessions[1].was_stopped && engine_totals(bench.engine).sessions_open == 3);
    bench.runtime.sends_no_header = false;
    bench.ahead_ns = NS_PER_MINUTE;
    STEP_UNTIL(&bench, sessions[0].was_stopped);
    close_bench(&bench);
}
END_TEST

START_TEST(a_standstill_ends_the_burst_and_then_no_session_starts_or_stops) {
    struct bench bench;
    open_bench(&bench);
    const struct engine_state *state = engine_state(bench.engine);
    const struct fake_session *sessions = bench.runtime.sessions;
    plan_main(&bench, FEED_LOCKS);
    STEP_UNTIL(&bench, engine_is_quiet(bench.engine));
    engine_start_burst(bench.engine, (struct session_spec){ROLE_BURST, .feeds = FEED_BIT(FEED_EXCEPTIONS)}, NS_PER_HOUR,
                       clock_monotonic());
    STEP_UNTIL(&bench, bench.runtime.session_count == 2);
    engine_stand_still(bench.engine, clock_monotonic() + 2 * NS_PER_MINUTE);
    STEP_UNTIL(&bench, state->stands_still);
    ck_assert(bench.runtime.session_count == 3 && sessions[1].was_stopped && sessions[2].was_stopped);
    ck_assert(!engine_is_quiet(bench.engine));
    for (size_t planned = 0; planned <= 1; planned++) {
        plan_main(&bench, FEED_SURVIVAL);
        bench.plan.count = planned;
        bench.ahead_ns += 10 * NS_PER_SECOND;
        ck_assert(step(&bench) && step(&bench));
        ck_assert_int_eq(engine_steady_sessions(bench.engine), 1);
    }
    bench.ahead_ns = 2 * NS_PER_MINUTE;
    ck_assert(step(&bench) && !state->stands_still);
    bench.ahead_ns = 0;
    engine_stand_still(bench.engine, 0);
    STEP_UNTIL(&bench, state->is_as_planned && sessions[0].was_stopped);
    close_bench(&bench);
}
END_TEST

START_TEST(a_session_without_a_header_fails_and_is_not_stopped) {
    struct bench bench;
    open_bench(&bench);
    bench.runtime.sends_no_header = true;
    plan_main(&bench, FEED_LOCKS);
    STEP_UNTIL(&bench, engine_totals(bench.engine).sessions_started == 1);
    ck_assert(!engine_state(bench.engine)->is_settled);
    bench.ahead_ns = NS_PER_MINUTE;
    STEP_UNTIL(&bench, engine_state(bench.engine)->failure.code == -ETIMEDOUT);
    close_bench(&bench);
    ck_assert(bench.runtime.session_count == 1 && !bench.runtime.sessions[0].was_stopped);
}
END_TEST

START_TEST(nothing_is_sent_to_a_process_without_room) {
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    struct bench bench;
    open_bench(&bench);
    bench.runtime.candidate.proc_pid = child;
    struct rlimit limit;
    ck_assert_int_eq(prlimit(child, RLIMIT_NOFILE, NULL, &limit), 0);
    ck_assert_int_eq(prlimit(child, RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}, NULL), 0);
    plan_main(&bench, FEED_LOCKS);
    STEP_UNTIL(&bench, engine_state(bench.engine)->is_held_back);
    ck_assert(bench.runtime.session_count == 0 && engine_state(bench.engine)->failure.code == 0);
    ck_assert_int_eq(prlimit(child, RLIMIT_NOFILE, &limit, NULL), 0);
    bench.ahead_ns = NS_PER_SECOND;
    STEP_UNTIL(&bench, engine_state(bench.engine)->is_as_planned);
    ck_assert_uint_eq(bench.runtime.sessions[0].buffer_mb, 16);
    close_bench(&bench);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}
END_TEST

START_TEST(a_stream_without_its_end_has_broken_off) {
    struct bench bench;
    open_bench(&bench);
    plan_main(&bench, FEED_LOCKS);
    STEP_UNTIL(&bench, engine_state(bench.engine)->is_as_planned);
    fake_runtime_kill(&bench.runtime);
    STEP_UNTIL(&bench, engine_state(bench.engine)->has_process_ended);
    ck_assert(engine_state(bench.engine)->has_broken_off && engine_state(bench.engine)->failure.code == 0);
    close_bench(&bench);
}
END_TEST

TEST_MAIN(a_standstill_ends_the_burst_and_then_no_session_starts_or_stops,
          a_successor_starts_before_the_old_session_stops_and_a_reset_follows,
          a_successor_that_fails_leaves_the_old_session_and_is_tried_again,
          no_session_stops_while_one_of_a_newer_plan_is_starting, a_session_without_a_header_fails_and_is_not_stopped,
          nothing_is_sent_to_a_process_without_room, a_stream_without_its_end_has_broken_off)
