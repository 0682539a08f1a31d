#include "daemon/collect/activities.h"
#include "daemon/collect/activity_route.h"
#include "tests/unit/support/suite.h"
#include "tests/unit/support/trace_writer.h"

#include <string.h>

#define TASKS "System.Threading.Tasks.TplEventSource"
#define HOSTING "Microsoft.AspNetCore.Hosting"
#define KIND(provider, number, event_name) \
    (&(struct nettrace_metadata){.provider_name = (provider), .id = (number), .name = (event_name)})

/* Activities are numbers here; 0 is none. */
static void write_event(struct activities *activities, const struct nettrace_metadata *metadata, uint64_t thread,
                        uint64_t activity, uint64_t parent, const void *payload, size_t size) {
    uint64_t ids[4] = {activity, 0, parent, 0};
    struct event event = {.body = {.metadata = metadata,
                                   .thread_id = thread,
                                   .activity_id = (const uint8_t *)ids,
                                   .related_activity_id = (const uint8_t *)&ids[2],
                                   .payload = payload,
                                   .payload_size = (uint32_t)size}};
    if (activities_wants(metadata))
        activities_feed(activities, &event);
}

static void start_request(struct activities *activities, uint64_t thread, uint64_t activity, const char *path) {
    uint8_t room[256];
    struct bytes payload = {room, 0, sizeof room};
    bytes_add_text(&payload, "GET");
    bytes_add_text(&payload, path);
    write_event(activities, KIND(HOSTING, 3, "RequestStart"), thread, activity, 0, payload.data, payload.size);
}

static void switch_to(struct activities *activities, uint64_t thread, uint64_t activity) {
    write_event(activities, KIND(TASKS, 25, "SetActivityId"), thread, 0, 0, (uint64_t[]){activity, 0}, 16);
}

static void task_event(struct activities *activities, uint32_t id, uint64_t thread, uint64_t activity, uint32_t task) {
    write_event(activities, KIND(TASKS, id, ""), thread, activity, 0, (uint32_t[]){1, 0, task}, 12);
}

static const char *sampled(struct activities *activities, uint64_t thread) {
    struct event sample = {.kind = EVENT_KERNEL_SAMPLE, .body.thread_id = thread};
    activities_feed(activities, &sample);
    uint32_t key = activities_of(activities, &sample);
    ck_assert_uint_lt(key, ACTIVITY_KEY_LIMIT);
    return key != ACTIVITY_NONE ? activities_name(activities, key) : "";
}

START_TEST(paths_fold_into_routes) {
    static const char *const cases[][2] = {
        {"/", "/"},
        {"/orders/7?token=1#top", "/orders/{id}"},
        {"/api/v2/oauth2/", "/api/v2/oauth2/"},
        {"/u/6f9619ff-8b86-d011-b42d-00c04fc964ff/cart", "/u/{id}/cart"},
        {"/a/ORD-1234/1.5/deadbe3f/ada@example.org", "/a/{id}/{id}/{id}/{id}"},
        {"/reset/xKqPzLmWvBnRtYuIoAsD4", "/reset/{id}"},
        {"/facade/feedback", "/facade/feedback"},
        {"/alpha/bravo/charlie/delta/echo/foxtrot", "/alpha/bravo/charlie/delta/..."},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char route[32];
        activity_route_from_path(cases[i][0], route, sizeof route);
        ck_assert_str_eq(route, cases[i][1]);
    }
}
END_TEST

START_TEST(a_request_follows_its_threads_until_it_stops) {
    struct activities *activities = activities_new();
    write_event(activities, KIND(HOSTING, 1, "HostStart"), 1, 9, 0, NULL, 0);
    ck_assert_ptr_nonnull(strstr(activities_note(activities), "No activity"));
    start_request(activities, 1, 100, "/orders/1\033");
    ck_assert_str_eq(sampled(activities, 1), "GET /orders/1?");
    start_request(activities, 1, 101, "/orders/2");
    switch_to(activities, 1, 0);
    switch_to(activities, 2, 101);
    ck_assert_str_eq(sampled(activities, 1), "");
    ck_assert_str_eq(sampled(activities, 2), "GET /orders/{id}");

    write_event(activities, KIND("Shop", 2, "EarlierStop"), 2, 101, 0, NULL, 0);
    write_event(activities, KIND("Shop", 5, "PayStart"), 2, 102, 101, NULL, 0);
    ck_assert_str_eq(sampled(activities, 2), "GET /orders/{id} > Pay");
    write_event(activities, KIND("Shop", 6, "PayStop"), 2, 102, 0, NULL, 0);
    ck_assert_str_eq(sampled(activities, 2), "GET /orders/{id}");
    write_event(activities, KIND(HOSTING, 4, "RequestStop"), 2, 101, 0, NULL, 0);
    switch_to(activities, 3, 101);
    ck_assert_str_eq(sampled(activities, 2), "");
    ck_assert_str_eq(sampled(activities, 3), "");

    switch_to(activities, 3, 100);
    activities_feed(activities, &(struct event){.kind = EVENT_LOST});
    ck_assert_str_eq(sampled(activities, 3), "");
    ck_assert_ptr_null(activities_note(activities));
    activities_free(activities);
}
END_TEST

START_TEST(task_events_serve_where_changes_are_not_reported) {
    struct activities *activities = activities_new();
    start_request(activities, 1, 100, "/a");
    task_event(activities, 7, 1, 100, 55);
    start_request(activities, 1, 101, "/b");
    task_event(activities, 10, 1, 101, 55);
    task_event(activities, 8, 2, 0, 55);
    ck_assert_str_eq(sampled(activities, 2), "GET /a");
    task_event(activities, 11, 2, 100, 55);
    ck_assert_str_eq(sampled(activities, 2), "GET /b");
    task_event(activities, 13, 2, 101, 55);
    ck_assert_str_eq(sampled(activities, 2), "");
    activities_free(activities);
}
END_TEST

START_TEST(names_and_open_activities_are_bounded) {
    struct activities *activities = activities_new();
    for (uint64_t i = 1; i <= 100000; i++) {
        char path[] = {'/', (char)('g' + i % 20), (char)('g' + i / 20 % 20), (char)('g' + i / 400 % 20), '\0'};
        start_request(activities, 1, i, path);
    }
    start_request(activities, 1, 100001, "/new");
    start_request(activities, 2, 100002, "/hgg");
    switch_to(activities, 3, 1);
    ck_assert_str_eq(sampled(activities, 1), "other activities");
    ck_assert_str_eq(sampled(activities, 2), "GET /hgg");
    ck_assert_str_eq(sampled(activities, 3), "");
    ck_assert_ptr_nonnull(strstr(activities_note(activities), "too many"));
    activities_free(activities);
}
END_TEST

START_TEST(recursion_stops_lengthening_the_name) {
    struct activities *activities = activities_new();
    for (uint64_t i = 1; i < 50; i++)
        write_event(activities, KIND("Shop", 1, "WalkStart"), 1, i, i - 1, NULL, 0);
    ck_assert_str_eq(sampled(activities, 1), "Walk > Walk > Walk > Walk");
    activities_free(activities);
}
END_TEST

START_TEST(a_failed_allocation_is_noted) {
    for (size_t nth = 1; nth == 1 || allocation_failed(); nth++) {
        fail_allocation(nth);
        struct activities *activities = activities_new();
        if (activities != NULL) {
            start_request(activities, 1, 100, "/a");
            fail_allocation(0);
            ck_assert(allocation_failed() == (activities_note(activities) != NULL));
        }
        activities_free(activities);
    }
}
END_TEST

TEST_MAIN(paths_fold_into_routes, a_request_follows_its_threads_until_it_stops,
          task_events_serve_where_changes_are_not_reported, names_and_open_activities_are_bounded,
          recursion_stops_lengthening_the_name, a_failed_allocation_is_noted)
