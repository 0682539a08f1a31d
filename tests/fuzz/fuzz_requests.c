/* Any payloads, as events of requests in any order, end in rows. */
#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/collect/requests.h"
#include "nettrace/request_events.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

/* So that the fuzzer need not find the key that makes details ours. */
static size_t put_route_head(uint16_t *units) {
    static const char head[] = "\0\0\1" REQUEST_ROUTE_KEY;
    for (size_t i = 0; i < sizeof head; i++)
        units[i] = (uint16_t)head[i];
    return sizeof head;
}

static void feed_one(struct requests *requests, struct collect_context *context, struct cursor *input,
                     int64_t time_ns) {
    static const char *const providers[] = {NETTRACE_HOSTING_PROVIDER, NETTRACE_HTTP_PROVIDER,
                                            NETTRACE_DIAGNOSTIC_PROVIDER, NETTRACE_DIAGNOSTIC_PROVIDER};
    struct {
        uint8_t provider, id, activity, parent, units;
    } record;
    cursor_copy(input, &record, sizeof record);
    uint16_t units[2 * UINT8_MAX];
    size_t count = record.provider % 4 == 3 ? put_route_head(units) : 0;
    for (size_t i = 0; i < record.units; i++)
        units[count++] = cursor_u8(input);
    struct nettrace_metadata metadata = {.provider_name = providers[record.provider % 4],
                                         .id = record.id % 8,
                                         .name = record.id % 2 ? "PartStart" : "PartStop"};
    const uint8_t ids[2][NETTRACE_ACTIVITY_ID_SIZE] = {{record.activity % 8}, {record.parent % 8}};
    struct event event = {.body = {.metadata = &metadata,
                                   .time_ns = time_ns,
                                   .payload = (const void *)units,
                                   .payload_size = (uint32_t)(2 * count),
                                   .activity_id = ids[0],
                                   .related_activity_id = ids[1]}};
    context->feeds.states[FEED_REQUESTS] = (struct feed_state){.source = record.id<240, .limited = record.parent> 127};
    requests_follow_feeds(requests, context, time_ns);
    requests_feed(requests, context, FEED_REQUESTS, &event);
    (void)requests_route_of(requests, &event);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct window window = {.state = WINDOW_OPEN, .end_ns = INT64_MAX};
    struct collect_context context = {.windows = &window};
    struct requests *requests = requests_new();
    assert(text_decoder_open(&context.decoder, &(struct error){0}) == 0);
    requests_set_cohort(requests, REQUEST_LONG_NS);
    int64_t time_ns = 0;
    for (struct cursor input = cursor_over(data, size); cursor_left(&input) > 0;)
        feed_one(requests, &context, &input, time_ns += REQUEST_LONG_NS / 4);
    requests_reach_edge(requests, &context, time_ns + 1);
    struct request_rows rows;
    assert(request_rows_of(&window.series, &rows));
    free(rows.items);
    series_set_free(&window.series);
    text_decoder_close(&context.decoder);
    requests_free(requests);
    return 0;
}
