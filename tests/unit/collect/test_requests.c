#include "base/clock.h"
#include "base/macros.h"
#include "daemon/collect/requests.h"
#include "nettrace/request_events.h"
#include "tests/unit/support/suite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct scene {
    struct collect_context context;
    struct window window;
    struct requests *requests;
    struct request_rows rows;
};

static void open_scene(struct scene *scene) {
    *scene = (struct scene){.window = {.state = WINDOW_OPEN, .end_ns = INT64_MAX}, .requests = requests_new()};
    scene->context.windows = &scene->window;
    ck_assert_int_eq(text_decoder_open(&scene->context.decoder, &(struct error){0}), 0);
}

static void close_scene(struct scene *scene) {
    free(scene->rows.items);
    series_set_free(&scene->window.series);
    requests_free(scene->requests);
    text_decoder_close(&scene->context.decoder);
}

static void set_feed(struct scene *scene, int64_t time_ms, bool is_on, bool is_limited) {
    scene->context.feeds.states[FEED_REQUESTS] = (struct feed_state){.source = is_on, .limited = is_limited};
    requests_follow_feeds(scene->requests, &scene->context, time_ms * NS_PER_MS);
}

/* Without a path, it is the request's end. */
static void hear(struct scene *scene, int64_t time_ms, uint64_t id, const char *path) {
    uint16_t payload[32] = {'G', 'E', 'T'};
    for (size_t i = 0; path != NULL && path[i] != '\0'; i++)
        payload[4 + i] = (uint16_t)path[i];
    const uint64_t activity[2] = {id, 1};
    struct nettrace_metadata metadata = {.provider_name = NETTRACE_HOSTING_PROVIDER,
                                         .name = "",
                                         .id = path != NULL ? HOSTING_EVENT_START : HOSTING_EVENT_STOP};
    struct event event = {.body = {.metadata = &metadata,
                                   .time_ns = time_ms * NS_PER_MS,
                                   .payload = (const void *)payload,
                                   .payload_size = sizeof payload,
                                   .activity_id = (const void *)activity}};
    requests_feed(scene->requests, &scene->context, FEED_REQUESTS, &event);
}

static void take_rows(struct scene *scene, int64_t time_ms) {
    requests_reach_edge(scene->requests, &scene->context, time_ms * NS_PER_MS);
    ck_assert(request_rows_of(&scene->window.series, &scene->rows));
}

static const struct request_row *row_of(const struct scene *scene, const char *name) {
    for (size_t i = 0; i < scene->rows.count; i++)
        if (strcmp(scene->rows.items[i].name, name) == 0)
            return &scene->rows.items[i];
    ck_abort_msg("there is no row %s", name);
    return NULL;
}

START_TEST(any_time_reads_within_six_percent) {
    for (int64_t time_ms = 1; time_ms < 100000000; time_ms += 1 + time_ms / 50) {
        struct scene scene;
        open_scene(&scene);
        set_feed(&scene, 1, true, false);
        hear(&scene, 10, 1, "/a");
        hear(&scene, 10 + time_ms, 1, NULL);
        take_rows(&scene, 20 + time_ms);
        const struct request_row *row = row_of(&scene, "GET /a");
        ck_assert(row->count == 1 && row->no_status == 1 && row->estimated == 0);
        ck_assert(fabs(row->p50_ms / (double)time_ms - 1) < 0.036 && fabs(row->p99_ms / (double)time_ms - 1) < 0.06);
        close_scene(&scene);
    }
}
END_TEST

/* One request of each route begins every 10 ms. The burst has a cohort of 200 ms, and is cut after 6 s. */
START_TEST(a_burst_gives_slow_and_fast_requests_their_true_rate) {
    static const struct {
        const char *name;
        int64_t ms;
    } routes[] = {{"GET /fast", 10}, {"GET /slow", 3000}, {"GET /hung", 100000}};
    struct scene scene;
    open_scene(&scene);
    requests_set_cohort(scene.requests, 200 * NS_PER_MS);
    set_feed(&scene, 1000, true, true);
    for (int64_t now_ms = 1000; now_ms < 7000; now_ms += 10) {
        for (size_t i = 0; i < ARRAY_LENGTH(routes); i++) {
            hear(&scene, now_ms, (uint64_t)now_ms + i, routes[i].name + strlen("GET "));
            hear(&scene, now_ms, (uint64_t)(now_ms - routes[i].ms) + i, NULL);
        }
    }
    ck_assert(requests_cohort_is_open(scene.requests));
    set_feed(&scene, 7000, false, true);
    take_rows(&scene, 61000);
    for (size_t i = 0; i < ARRAY_LENGTH(routes); i++) {
        const struct request_row *row = row_of(&scene, routes[i].name);
        ck_assert_double_eq_tol(row->count, 6000, 0.04 * 6000);
        ck_assert_double_eq_tol(row->estimated, row->count, 1e-6);
        ck_assert_double_eq_tol(row->p50_ms / (double)MIN(routes[i].ms, 5900), 1, 0.05);
        ck_assert_double_eq_tol(row->unfinished, routes[i].ms > 6000 ? row->count : 0, 1e-6);
    }
    struct long_requests list;
    requests_list_long(scene.requests, 61 * NS_PER_SECOND, &list);
    ck_assert(list.count == 1 && strcmp(list.items[0].name, "GET /hung") == 0 && list.items[0].count == 101);
    ck_assert_double_eq(row_of(&scene, "GET /hung")->oldest_seconds, 6);
    close_scene(&scene);
}
END_TEST

START_TEST(a_lost_end_does_not_make_a_request_hang) {
    struct scene scene;
    open_scene(&scene);
    set_feed(&scene, 1, true, false);
    hear(&scene, 10, 1, "/lost");
    requests_lose(scene.requests);
    hear(&scene, 1000, 2, "/hung");
    take_rows(&scene, 9000);
    requests_reach_edge(scene.requests, &scene.context, 9000 * NS_PER_MS);
    ck_assert(scene.rows.count == 1 && isnan(row_of(&scene, "GET /hung")->p50_ms));
    ck_assert_double_eq(scene.window.series.items[0].points[0].value, 8);
    close_scene(&scene);
}
END_TEST

TEST_MAIN(any_time_reads_within_six_percent, a_burst_gives_slow_and_fast_requests_their_true_rate,
          a_lost_end_does_not_make_a_request_hang)
