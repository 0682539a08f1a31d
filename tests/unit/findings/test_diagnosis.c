/* Made-up lives of a service, stored as the daemon would store them, and what is said of them. */
#include "base/random.h"
#include "daemon/findings/report.h"
#include "daemon/profile/thread_dump.h"
#include "daemon/store/scratch.h"
#include "tests/unit/support/history.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define POOL "System.Threading.ThreadPoolWorkQueue.Dispatch;"
#define SERVE POOL "Shop.Api.Serve@shop@Api.cs:10"

enum { WINDOW_S = HISTORY_WINDOW_SECONDS, STEP_S = 5 };

/* What each window from now on is like. */
struct story {
    struct store *store;
    struct settings settings;
    struct process_life life;
    int64_t now_s;
    double vitals[VITAL_COUNT];
    double growth[VITAL_COUNT];             /* at each reading */
    const char *stacks[PROFILE_TYPE_COUNT]; /* one more for each type, with this much a second */
    double rates[PROFILE_TYPE_COUNT];
    double unsampled_cores;
    int route_ms;
    struct thread_dump *dump; /* for the next window */
    struct diagnosis diagnosis;
};

static void begin_process(struct story *story, int pid) {
    int64_t now_ns = HISTORY_EPOCH_NS + story->now_s * NS_PER_SECOND;
    story->life = (struct process_life){{(uint64_t)pid, pid, .service = "shop"}, true, now_ns, now_ns, .exit.code = -1};
}

static void be_healthy(struct story *story) {
    const double healthy[VITAL_COUNT] = {
        [VITAL_CPU] = 0.1,        [VITAL_RESIDENT] = 200 * MIB, [VITAL_COMMITTED] = 100 * MIB,
        [VITAL_HEAP] = 60 * MIB,  [VITAL_COLLECTIONS] = 0.4,    [VITAL_PAUSE] = 0.002,
        [VITAL_POOL_THREADS] = 4, [VITAL_POOL_ITEMS] = 300,     [VITAL_REQUESTS] = 100,
        [VITAL_IN_FLIGHT] = 1,    [VITAL_EXCEPTIONS] = 1};
    memcpy(story->vitals, healthy, sizeof healthy);
    memset(story->growth, 0, sizeof story->growth);
    memset(story->stacks, 0, sizeof story->stacks);
    story->route_ms = 8;
}

static void add_profiles(const struct story *story, struct window_result *window) {
    const double usual[PROFILE_TYPE_COUNT] = {
        [PROFILE_CPU] = 1e6 * story->vitals[VITAL_REQUESTS], [PROFILE_ALLOC] = 1e6, [PROFILE_LOCKS] = 1e6};
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (usual[type] == 0 && story->stacks[type] == NULL)
            continue;
        window->profiles[type] = profile_new(type, PROFILE_NO_LIMIT);
        int64_t value = llround(story->rates[type] * WINDOW_S);
        if (usual[type] > 0)
            add_stack(window->profiles[type], SERVE, 300, llround(usual[type] * WINDOW_S));
        if (story->stacks[type] != NULL)
            add_stack(window->profiles[type], story->stacks[type], type == PROFILE_EXCEPTIONS ? value : 300, value);
    }
    if (story->unsampled_cores > 0)
        add_stack(window->profiles[PROFILE_CPU], PROFILE_FRAME_NOT_SAMPLED, 0,
                  llround(story->unsampled_cores * 1e9 * WINDOW_S));
}

static void add_series(struct story *story, struct window_result *window) {
    for (int64_t at_s = STEP_S; at_s <= WINDOW_S; at_s += STEP_S) {
        for (enum vital vital = 0; vital < VITAL_COUNT; vital++) {
            story->vitals[vital] += story->growth[vital];
            struct series_point reading = {window->start_unix_ns / NS_PER_MS + 1000 * at_s - 1, story->vitals[vital]};
            ck_assert(series_set_add(&window->series, (struct series_key){vital_info(vital)->name, "", SERIES_READINGS},
                                     reading));
        }
    }
    char labels[REQUEST_LABELS_SIZE];
    request_labels(false, "GET /quotes", labels);
    ck_assert(series_set_add(&window->series, (struct series_key){SERIES_REQUEST_TIMES, labels, SERIES_DISTRIBUTION},
                             (struct series_point){request_bucket(story->route_ms * NS_PER_MS), 3000}));
}

static void pass(struct story *story, int seconds) {
    for (int64_t end_s = story->now_s + seconds; story->now_s < end_s; story->now_s += WINDOW_S) {
        struct window_result *window = calloc(1, sizeof *window);
        *window = (struct window_result){story->life.process, HISTORY_EPOCH_NS + story->now_s * NS_PER_SECOND,
                                         .duration_ns = WINDOW_S * NS_PER_SECOND};
        add_profiles(story, window);
        add_series(story, window);
        if (story->dump != NULL)
            profile_edit_info(story->dump->names)->start_ns = window->start_unix_ns + window->duration_ns / 2;
        window_result_add_dump(window, DUMP_ALL_THREADS, story->dump);
        story->dump = NULL;
        struct error err;
        ck_assert_msg(store_add_window(story->store, window, &err) == 0, "%s", err.text);
    }
}

static void begin(struct story *story) {
    *story = (struct story){0};
    ck_assert_int_eq(store_open_scratch(&story->store, &(struct error){0}), 0);
    settings_init(&story->settings, COMMAND_DIAGNOSE);
    begin_process(story, 4242);
    be_healthy(story);
    pass(story, 300);
}

static void end_process(struct story *story, enum exit_kind kind, int signal) {
    story->life.exit = (struct process_exit){kind, HISTORY_EPOCH_NS + story->now_s * NS_PER_SECOND, -1, signal};
    ck_assert_int_eq(store_add_life(story->store, &story->life, &(struct error){0}), 0);
}

static void add_threads(struct story *story, int count, const char *stack, struct dumped_thread thread) {
    story->dump = story->dump != NULL ? story->dump : thread_dump_new();
    struct profile *one = profile_new(PROFILE_WALL, PROFILE_NO_LIMIT);
    add_stack(one, stack, 1, 1);
    uint32_t frames[16];
    thread.frames = frames;
    thread.depth = profile_stack_at(one, 0).depth;
    for (size_t i = 0; i < thread.depth; i++)
        frames[i] = profile_copy_frame(story->dump->names, one, profile_stack_at(one, 0).frames[i]);
    for (int i = 0; i < count; i++, thread.id++)
        ck_assert(thread_dump_add(story->dump, &thread));
    profile_free(one);
}

static size_t diagnose(struct story *story) {
    struct error err;
    struct diagnosis_order order = {history_range(0, story->now_s + 1), &story->settings, PROFILE_NO_LIMIT,
                                    .now_ns = HISTORY_EPOCH_NS + story->now_s * NS_PER_SECOND};
    order.range.service = NULL;
    diagnosis_free(&story->diagnosis);
    ck_assert_msg(diagnosis_make(story->store, &order, &story->diagnosis, &err) == 0, "%s", err.text);
    return story->diagnosis.findings.count;
}

static const struct finding *only_finding(struct story *story, enum finding_kind kind, const char *site) {
    ck_assert_uint_eq(diagnose(story), 1);
    const struct finding *finding = &story->diagnosis.findings.items[0];
    ck_assert_str_eq(finding_kind_info(finding->kind)->name, finding_kind_info(kind)->name);
    ck_assert_str_eq(site_text(&finding->site).text, site);
    return finding;
}

static int64_t seconds_of(int64_t time_ms) {
    return (time_ms - HISTORY_EPOCH_NS / NS_PER_MS) / 1000;
}

static void finish(struct story *story) {
    diagnosis_free(&story->diagnosis);
    store_close(story->store);
}

START_TEST(more_of_everything_is_load_and_no_finding) {
    struct story story;
    begin(&story);
    story.vitals[VITAL_REQUESTS] = 1500;
    story.vitals[VITAL_CPU] = 1.5;
    story.vitals[VITAL_POOL_THREADS] = 9;
    story.vitals[VITAL_POOL_ITEMS] = 4500;
    story.vitals[VITAL_EXCEPTIONS] = 25;
    pass(&story, 600);
    ck_assert_uint_eq(diagnose(&story), 0);
    assert_contains(story.diagnosis.notes[0], "thread-pool starvation");
    finish(&story);
}

START_TEST(cpu_is_laid_on_the_line_that_grew_and_closes_when_it_is_over) {
    struct story story;
    begin(&story);
    story.vitals[VITAL_CPU] = 0.7;
    story.stacks[PROFILE_CPU] = SERVE ";Shop.Rules.Match@shop@Rules.cs:77;System.Text.RegularExpressions.Regex.IsMatch";
    story.rates[PROFILE_CPU] = 0.6e9;
    pass(&story, 60);
    ck_assert(only_finding(&story, FINDING_CPU, "Shop.Rules.Match (Rules.cs:77)")->is_open);
    be_healthy(&story);
    pass(&story, 60);
    const struct finding *finding = only_finding(&story, FINDING_CPU, "Shop.Rules.Match (Rules.cs:77)");
    ck_assert(!finding->is_open);
    ck_assert_int_eq(seconds_of(finding->since_ms), 300);
    ck_assert_int_eq(seconds_of(finding->until_ms), 360);
    finish(&story);
}

static void rise_mostly_between_bursts(struct story *story, double sampled_cores) {
    begin(story);
    story->vitals[VITAL_CPU] = 0.7;
    story->stacks[PROFILE_CPU] = SERVE ";Shop.Rules.Match@shop@Rules.cs:77";
    story->rates[PROFILE_CPU] = sampled_cores * 1e9;
    story->unsampled_cores = 0.6 - sampled_cores;
    pass(story, 60);
}

START_TEST(a_rise_that_bursts_saw_only_in_part_is_suspected) {
    struct story story;
    rise_mostly_between_bursts(&story, 0.2);
    ck_assert(only_finding(&story, FINDING_CPU, "Shop.Rules.Match (Rules.cs:77)")->is_suspected);
    finish(&story);
    rise_mostly_between_bursts(&story, 0.02);
    ck_assert_uint_eq(diagnose(&story), 0);
    finish(&story);
}
END_TEST

#define STORE "StoreFunctions<GarnetKeyComparer, GarnetRecordTriggers>"
#define CONTEXT "Context<Key, " STORE ", Allocator<" STORE ">>"
#define GET "Garnet.Api<" CONTEXT ", " CONTEXT ">.GET"

START_TEST(a_method_of_a_type_with_many_arguments_keeps_its_name) {
    struct story story;
    begin(&story);
    story.vitals[VITAL_CPU] = 0.7;
    story.stacks[PROFILE_CPU] = SERVE ";" GET "@garnet@Api.cs:77";
    story.rates[PROFILE_CPU] = 0.6e9;
    pass(&story, 60);
    const struct finding *finding =
        only_finding(&story, FINDING_CPU, "Garnet.Api<Context<...>, Context<...>>.GET (Api.cs:77)");
    ck_assert_str_eq(finding->site.method, GET);
    finish(&story);
}

static void starve(struct story *story) {
    story->vitals[VITAL_POOL_THREADS] = 80;
    story->vitals[VITAL_POOL_QUEUE] = 200;
    story->route_ms = 4000;
}

START_TEST(starvation_that_slows_the_routes_is_one_finding) {
    struct story story;
    begin(&story);
    starve(&story);
    add_threads(&story, 77, SERVE ";Shop.Quotes.Load@shop@Quotes.cs:41;System.Threading.Tasks.Task.InternalWaitCore",
                (struct dumped_thread){.id = 100});
    pass(&story, 60);
    const struct finding *finding = only_finding(&story, FINDING_STARVATION, "Shop.Quotes.Load (Quotes.cs:41)");
    assert_contains(finding->summary, "77 threads");
    assert_contains(finding->remedy, "Await");
    assert_contains(finding->evidence[finding->evidence_count - 1], "GET /quotes");
    ck_assert(!finding->is_suspected);
    finish(&story);
}

START_TEST(starvation_names_a_second_place_where_many_threads_block) {
    struct story story;
    begin(&story);
    starve(&story);
    add_threads(&story, 30, SERVE ";Shop.Mail.Retry@shop@Mail.cs:22;System.Threading.Thread.Sleep",
                (struct dumped_thread){.id = 100});
    add_threads(&story, 45, SERVE ";Shop.Mail.Post@shop@Mail.cs:9;System.Threading.Tasks.Task.InternalWaitCore",
                (struct dumped_thread){.id = 200});
    add_threads(&story, 5, SERVE ";Shop.Log.Add@shop@Log.cs:3;System.Threading.Monitor.Enter",
                (struct dumped_thread){.id = 300});
    pass(&story, 60);
    const struct finding *finding = only_finding(&story, FINDING_STARVATION, "Shop.Mail.Post (Mail.cs:9)");
    ck_assert_str_eq(finding->evidence[finding->evidence_count - 2],
                     "Another 30 were blocked in Shop.Mail.Retry (Mail.cs:22), in Thread.Sleep.");
    finish(&story);
}

START_TEST(starvation_without_stacks_is_only_suspected) {
    struct story story;
    begin(&story);
    starve(&story);
    pass(&story, 60);
    ck_assert(only_finding(&story, FINDING_STARVATION, "")->is_suspected);
    finish(&story);
}

START_TEST(a_cycle_of_owners_is_a_deadlock_and_explains_the_waiting) {
    struct story story;
    begin(&story);
    story.stacks[PROFILE_LOCKS] = "Shop.Bank.Pay@shop@Bank.cs:20";
    story.rates[PROFILE_LOCKS] = 2e9;
    struct dumped_thread waiter = {1, .blocked_ns = 15 * NS_PER_SECOND, .waits_for = 2, .stays_blocked = true};
    add_threads(&story, 1, "Shop.Bank.Pay@shop@Bank.cs:20", waiter);
    waiter.id = 2;
    waiter.waits_for = 1;
    add_threads(&story, 1, "Shop.Bank.Refund@shop@Bank.cs:35", waiter);
    pass(&story, 120);
    const struct finding *finding = only_finding(&story, FINDING_DEADLOCK, "Shop.Bank.Pay (Bank.cs:20)");
    assert_contains(finding->summary, "Shop.Bank.Refund (Bank.cs:35)");
    ck_assert_int_eq(seconds_of(finding->since_ms), 300);
    finish(&story);
}

START_TEST(a_storm_goes_by_the_threshold) {
    struct story story;
    begin(&story);
    story.vitals[VITAL_EXCEPTIONS] = 90;
    story.stacks[PROFILE_EXCEPTIONS] = SERVE ";Shop.Feed.Parse@shop@Feed.cs:9;throw System.FormatException";
    story.rates[PROFILE_EXCEPTIONS] = 90;
    pass(&story, 60);
    assert_contains(only_finding(&story, FINDING_EXCEPTIONS, "Shop.Feed.Parse (Feed.cs:9)")->summary,
                    "FormatException");
    story.settings.thresholds.exceptions_per_second = 100;
    ck_assert_uint_eq(diagnose(&story), 0);
    finish(&story);
}

static void grow_heap(struct story *story, double bytes_per_step) {
    story->growth[VITAL_HEAP] = story->growth[VITAL_COMMITTED] = story->growth[VITAL_RESIDENT] = bytes_per_step;
    story->vitals[VITAL_FULL_COLLECTIONS] = 0.02;
}

START_TEST(a_heap_that_has_stopped_growing_was_a_cache) {
    struct story story;
    begin(&story);
    grow_heap(&story, 2 * MIB);
    pass(&story, 240);
    ck_assert(only_finding(&story, FINDING_MANAGED_LEAK, "")->is_suspected);
    grow_heap(&story, 0);
    pass(&story, 90);
    ck_assert_uint_eq(diagnose(&story), 0);
    finish(&story);
}

START_TEST(a_heap_that_grew_before_the_pool_starved_is_not_its_effect) {
    struct story story;
    begin(&story);
    grow_heap(&story, 20 * MIB);
    pass(&story, 60);
    grow_heap(&story, 0);
    story.vitals[VITAL_COLLECTIONS] = story.vitals[VITAL_FULL_COLLECTIONS] = 0;
    starve(&story);
    add_threads(&story, 77, SERVE ";System.Threading.Tasks.Task.InternalWaitCore", (struct dumped_thread){.id = 100});
    pass(&story, 60);
    ck_assert_uint_eq(diagnose(&story), 2);
    ck_assert_int_eq(story.diagnosis.findings.items[0].kind, FINDING_STARVATION);
    ck_assert_int_eq(story.diagnosis.findings.items[1].kind, FINDING_MANAGED_LEAK);
    finish(&story);
}

static bool has_evidence(const struct finding *finding, const char *part) {
    for (size_t i = 0; i < finding->evidence_count; i++)
        if (strstr(finding->evidence[i], part) != NULL)
            return true;
    return false;
}

START_TEST(a_helper_that_throws_is_told_with_its_caller) {
    struct story story;
    begin(&story);
    story.vitals[VITAL_EXCEPTIONS] = story.rates[PROFILE_EXCEPTIONS] = 90;
    story.stacks[PROFILE_EXCEPTIONS] = SERVE ";Shop.Feed.Parse@shop@Feed.cs:9;Shop.Bad.ThrowToken@shop@Bad.cs:3;"
                                             "Shop.Bad.Throw@shop@Bad.cs:7;throw Shop.Bad";
    pass(&story, 60);
    ck_assert(has_evidence(only_finding(&story, FINDING_EXCEPTIONS, "Shop.Bad.Throw (Bad.cs:7)"),
                           "come from Shop.Feed.Parse (Feed.cs:9)."));
    finish(&story);
}

#define BLOCK ";Shop.Tasks.BlockingWait@shop@Tasks.cs:4;System.Threading.Tasks.Task.InternalWaitCore"

START_TEST(a_helper_that_blocks_is_told_with_its_caller_if_one_has_most_of_it) {
    for (int pops = 30; pops <= 40; pops += 10) {
        struct story story;
        begin(&story);
        starve(&story);
        add_threads(&story, 30, SERVE ";Shop.Lists.Move@shop@Lists.cs:50" BLOCK, (struct dumped_thread){.id = 100});
        add_threads(&story, pops, SERVE ";Shop.Lists.Pop@shop@Lists.cs:28" BLOCK, (struct dumped_thread){.id = 200});
        pass(&story, 60);
        const struct finding *finding =
            only_finding(&story, FINDING_STARVATION, "Shop.Tasks.BlockingWait (Tasks.cs:4)");
        ck_assert(has_evidence(finding, "come from") == (pops > 30));
        ck_assert(has_evidence(finding, "come from Shop.Lists.Pop (Lists.cs:28).") == (pops > 30));
        finish(&story);
    }
}

/* A server without requests, all of whose work is in one method. */
static void serve_sockets(struct story *story, double items, double cores) {
    story->vitals[VITAL_REQUESTS] = story->vitals[VITAL_IN_FLIGHT] = 0;
    story->vitals[VITAL_POOL_ITEMS] = items;
    story->vitals[VITAL_CPU] = cores;
    story->stacks[PROFILE_CPU] = POOL "Cache.Sender.Send@cache@Sender.cs:25;System.Net.Sockets.Socket.Send";
    story->rates[PROFILE_CPU] = cores * 1e9;
}

START_TEST(the_work_items_of_the_pool_tell_the_load_where_there_are_no_requests) {
    static const struct {
        double calm_items, calm_cores, items;
        bool is_found, is_suspected;
    } cases[] = {{5000, 0.3, 50000, false, false},
                 {0, 0.005, 50000, true, true},
                 {5000, 0.3, 5000, true, false},
                 {0, 0.005, 0, true, false}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct story story;
        begin(&story);
        begin_process(&story, 4243);
        serve_sockets(&story, cases[i].calm_items, cases[i].calm_cores);
        pass(&story, 300);
        serve_sockets(&story, cases[i].items, 3);
        pass(&story, 60);
        ck_assert_msg(diagnose(&story) == cases[i].is_found, "case %zu", i);
        if (cases[i].is_found)
            ck_assert_msg(story.diagnosis.findings.items[0].is_suspected == cases[i].is_suspected, "case %zu", i);
        finish(&story);
    }
}

START_TEST(a_cache_that_fills_ever_more_slowly_is_no_leak) {
    struct story story;
    begin(&story);
    for (int window = 0; window < 8; window++) {
        grow_heap(&story, 8e6 / pow(2, window));
        pass(&story, WINDOW_S);
    }
    ck_assert_uint_eq(diagnose(&story), 0);
    finish(&story);
}

START_TEST(garbage_that_comes_and_goes_is_no_leak) {
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct story story;
        struct random random = {seed};
        begin(&story);
        for (int window = 0; window < 20; window++) {
            story.vitals[VITAL_HEAP] = (60 + 50 * random_fraction(&random)) * MIB;
            story.vitals[VITAL_FULL_COLLECTIONS] = 0.02;
            pass(&story, WINDOW_S);
        }
        ck_assert_msg(diagnose(&story) == 0, "seed %d", (int)seed);
        finish(&story);
    }
}

START_TEST(a_leak_that_ends_in_a_kill_for_memory_is_told_with_the_exit) {
    struct story story;
    begin(&story);
    grow_heap(&story, 2 * MIB);
    pass(&story, 900);
    ck_assert(!only_finding(&story, FINDING_MANAGED_LEAK, "")->is_suspected);
    end_process(&story, EXIT_KIND_OUT_OF_MEMORY, SIGKILL);
    assert_contains(only_finding(&story, FINDING_EXIT, "")->summary, "The heap grew");
    finish(&story);
}

START_TEST(a_stop_is_no_finding_and_kills_are_one_only_in_a_loop) {
    struct story story;
    begin(&story);
    end_process(&story, EXIT_KIND_KILLED, SIGTERM);
    for (int pid = 1; pid <= 3; pid++) {
        ck_assert_uint_eq(diagnose(&story), 0);
        begin_process(&story, pid);
        pass(&story, 60);
        end_process(&story, EXIT_KIND_KILLED, SIGKILL);
    }
    assert_contains(only_finding(&story, FINDING_EXIT, "")->summary, "restart loop: 3 processes");
    finish(&story);
}

START_TEST(an_end_that_the_kernel_did_not_explain_is_a_suspected_crash) {
    struct story story;
    begin(&story);
    end_process(&story, EXIT_KIND_BROKE_OFF, 0);
    ck_assert(only_finding(&story, FINDING_EXIT, "")->is_suspected);
    finish(&story);
}

START_TEST(a_slow_route_is_only_suspected_on_an_overloaded_machine) {
    for (int waiting = 0; waiting <= 3; waiting += 3) {
        struct story story;
        begin(&story);
        story.route_ms = 400;
        story.vitals[VITAL_CPU_WAIT] = waiting;
        pass(&story, 60);
        const struct finding *finding = only_finding(&story, FINDING_SLOW_REQUESTS, "");
        ck_assert_int_eq(finding->is_suspected, waiting > 0);
        ck_assert_int_eq(strstr(finding->remedy, "overloaded") != NULL, waiting > 0);
        finish(&story);
    }
}

START_TEST(a_name_cannot_run_as_part_of_the_command) {
    struct finding finding =
        finding_new(FINDING_EXIT, &(struct process_identity){.pid = 7, .service = "a'; rm -r $HOME"}, 0, 0);
    struct diagnosis diagnosis = {.findings = {&finding, 1, 1}};
    json_t *document = diagnosis_json(&diagnosis, &(struct evidence_source){.has_history = true});
    const char *command = NULL;
    ck_assert_int_eq(json_unpack(document, "{s:[{s:s}]}", "findings", "command", &command), 0);
    assert_contains(command, "dotprof vitals 'a'\\''; rm -r $HOME' --where");
    json_decref(document);
}

START_TEST(want_of_memory_is_an_error_or_costs_only_detail) {
    struct story story;
    begin(&story);
    starve(&story);
    add_threads(&story, 50, SERVE ";System.Threading.Thread.Sleep", (struct dumped_thread){.id = 100});
    pass(&story, 60);
    struct diagnosis_order order = {history_range(0, story.now_s), &story.settings, .limit_bytes = PROFILE_NO_LIMIT};
    for (size_t nth = 1; nth == 1 || allocation_failed(); nth += 1 + nth / 16) {
        fail_allocation(nth);
        int code = diagnosis_make(story.store, &order, &story.diagnosis, &(struct error){0});
        ck_assert(code == -ENOMEM || (code == 0 && story.diagnosis.findings.count > 0));
        diagnosis_free(&story.diagnosis);
    }
    fail_allocation(0);
    finish(&story);
}

TEST_MAIN(more_of_everything_is_load_and_no_finding, a_rise_that_bursts_saw_only_in_part_is_suspected,
          cpu_is_laid_on_the_line_that_grew_and_closes_when_it_is_over,
          a_method_of_a_type_with_many_arguments_keeps_its_name, starvation_that_slows_the_routes_is_one_finding,
          starvation_names_a_second_place_where_many_threads_block, starvation_without_stacks_is_only_suspected,
          a_cycle_of_owners_is_a_deadlock_and_explains_the_waiting, a_storm_goes_by_the_threshold,
          a_heap_that_has_stopped_growing_was_a_cache, a_cache_that_fills_ever_more_slowly_is_no_leak,
          garbage_that_comes_and_goes_is_no_leak, a_leak_that_ends_in_a_kill_for_memory_is_told_with_the_exit,
          a_stop_is_no_finding_and_kills_are_one_only_in_a_loop,
          an_end_that_the_kernel_did_not_explain_is_a_suspected_crash,
          a_slow_route_is_only_suspected_on_an_overloaded_machine, a_name_cannot_run_as_part_of_the_command,
          want_of_memory_is_an_error_or_costs_only_detail, a_heap_that_grew_before_the_pool_starved_is_not_its_effect,
          a_helper_that_throws_is_told_with_its_caller,
          a_helper_that_blocks_is_told_with_its_caller_if_one_has_most_of_it,
          the_work_items_of_the_pool_tell_the_load_where_there_are_no_requests)
