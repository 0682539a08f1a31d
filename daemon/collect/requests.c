#include "daemon/collect/requests.h"

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/collect/activity_id.h"
#include "daemon/collect/open_requests.h"
#include "daemon/collect/request_tally.h"
#include "daemon/collect/route_template.h"
#include "nettrace/counter_event.h"
#include "nettrace/request_events.h"

#include <stdlib.h>
#include <string.h>

enum { STATUS_NOT_FOUND = 404, STATUS_WRONG_METHOD = 405, STATUS_WRONG_MEDIA = 415, STATUS_FIRST_ERROR = 500 };

struct requests {
    struct request_names names;
    struct open_requests open;
    struct request_tally tally;
    struct request_signs signs;
    struct long_requests long_ones; /* at the end of the latest burst */
    int64_t cohort_ns;
    int64_t details_since_ns; /* 0 while they are not listened for */
    int64_t ages_ns;          /* when they were last read at an edge */
    bool is_limited;
};

struct requests *requests_new(void) {
    return calloc(1, sizeof(struct requests));
}

void requests_free(struct requests *requests) {
    if (requests == NULL)
        return;
    open_requests_free(&requests->open);
    request_tally_free(&requests->tally);
    request_names_free(&requests->names);
    free(requests);
}

size_t requests_bytes(const struct requests *requests) {
    return open_requests_bytes(&requests->open) + request_tally_bytes(&requests->tally) +
           requests->names.count * REQUEST_NAME_SIZE;
}

const struct request_signs *requests_signs(const struct requests *requests) {
    return &requests->signs;
}

/* Names */

static void set_name(struct requests *requests, struct open_request *request, uint32_t key) {
    request->key = key;
    open_requests_drop_path(&requests->open, request);
}

/* Until a request has ended, routing may yet tell more of it, so the name is not final. */
static uint32_t name_so_far(struct requests *requests, const struct open_request *request, bool may_add) {
    if (request->key != REQUEST_KEY_NONE || request->path == NULL)
        return request->key != REQUEST_KEY_NONE ? request->key : REQUEST_KEY_OTHER_ROUTES;
    return request->is_routed ? request_name_of_template(&requests->names, request->method, request->path)
                              : request_name_guess(&requests->names, request->method, request->path, may_add);
}

/* The endpoints that refuse a method or a media type have no route values, whatever the path holds. */
static uint32_t final_name(struct requests *requests, const struct open_request *request) {
    bool is_refused = request->status == STATUS_WRONG_METHOD || request->status == STATUS_WRONG_MEDIA;
    bool has_no_route = request->is_routed ? is_refused : request->status == STATUS_NOT_FOUND;
    return request->key == REQUEST_KEY_NONE && has_no_route ? REQUEST_KEY_NO_ROUTE
                                                            : name_so_far(requests, request, true);
}

/* An error page routes the request again, and does not rename it. */
static void take_route(struct requests *requests, struct text_decoder *decoder, struct open_request *request,
                       struct utf16 text) {
    if (request->is_routed || request->path == NULL)
        return;
    request->is_routed = true;
    if (text.units == 0)
        return;
    char values[2 * ROUTE_PATH_SIZE], route[ROUTE_PATH_SIZE];
    text_decode(decoder, text, values, sizeof values);
    memcpy(route, request->path, strlen(request->path) + 1);
    set_name(requests, request,
             route_template_recover(route, values)
                 ? request_name_of_template(&requests->names, request->method, route)
                 : request_name_guess(&requests->names, request->method, route, true));
}

const char *requests_route_of(struct requests *requests, const struct event *event) {
    if (requests->open.count == 0)
        return NULL;
    struct open_request *request = open_requests_find(&requests->open, activity_id_hash(event->body.activity_id));
    if (request != NULL && request->is_outbound)
        request = open_requests_find(&requests->open, request->parent_id);
    if (request == NULL || request->is_outbound)
        return NULL;
    return request_name_text(&requests->names, name_so_far(requests, request, requests->details_since_ns == 0));
}

/* Events */

static void begin(struct requests *requests, struct text_decoder *decoder, const struct nettrace_event *body,
                  const struct request_event *event) {
    struct open_request request = {activity_id_hash(body->activity_id), activity_id_hash(body->related_activity_id),
                                   body->time_ns, .is_outbound = event->is_outbound};
    if (!event->is_outbound)
        requests->signs.inbound_ns = body->time_ns;
    if (request.id == 0) {
        requests->signs.without_id_ns = body->time_ns;
        return;
    }
    char method[16], text[ROUTE_PATH_SIZE];
    bool is_cut = text_decode(decoder, event->text, text, sizeof text) + 4 >= sizeof text;
    if (event->is_outbound) {
        request.key = request_name_of_host(&requests->names, text, event->port);
    } else {
        text_decode(decoder, event->method, method, sizeof method);
        request.method = request_method(method);
        route_path_normalize(text);
    }
    (void)open_requests_add(&requests->open, request, event->is_outbound || is_cut ? NULL : text);
}

static bool is_in_burst(const struct requests *requests, const struct open_request *request) {
    return requests->signs.burst_ns != 0 && request->start_ns >= requests->signs.burst_ns;
}

static void end(struct requests *requests, struct open_request *request, int64_t time_ns) {
    bool lacks_status = !request->is_outbound && request->status == 0 && !request->has_failed;
    if (lacks_status && requests->details_since_ns != 0 && request->start_ns > requests->details_since_ns)
        requests->signs.without_details_ns = time_ns;
    unsigned marks = request->has_failed || request->status >= STATUS_FIRST_ERROR ? MARK_ERROR
                     : lacks_status                                               ? MARK_NO_STATUS
                                                                                  : 0;
    request_tally_add(&requests->tally, is_in_burst(requests, request), final_name(requests, request),
                      (request->answered_ns != 0 ? request->answered_ns : time_ns) - request->start_ns, marks);
    open_requests_remove(&requests->open, request);
}

static struct open_request *owner_of(const struct requests *requests, uint64_t id, bool is_outbound) {
    struct open_request *request = open_requests_find(&requests->open, id);
    if (request != NULL && request->is_outbound == is_outbound)
        return request;
    return is_outbound ? open_requests_find_displaced(&requests->open, id) : NULL;
}

static void go_on(struct requests *requests, struct text_decoder *decoder, const struct nettrace_event *body,
                  const struct request_event *event) {
    struct open_request *request = owner_of(requests, activity_id_hash(body->activity_id), event->is_outbound);
    if (request == NULL)
        return;
    request->status = event->status != 0 ? event->status : request->status;
    request->answered_ns = event->step == REQUEST_HAS_STATUS ? body->time_ns : request->answered_ns;
    request->has_failed |= event->step == REQUEST_FAILS;
    if (event->step == REQUEST_IS_ROUTED)
        take_route(requests, decoder, request, event->text);
    else if (event->step == REQUEST_ENDS)
        end(requests, request, body->time_ns);
}

static void take_count(struct request_signs *signs, const struct nettrace_event *body) {
    struct counter_event counter;
    if (!counter_event_decode(body, &counter) || strcmp(counter.name, "requests-per-second") != 0)
        return;
    signs->counted_ns = body->time_ns;
    signs->counted_per_second = MAX(counter.value, 0) / clock_seconds(counter.interval_ns);
}

void requests_feed(struct requests *requests, struct collect_context *context, enum feed feed,
                   const struct event *event) {
    const struct nettrace_event *body = &event->body;
    struct request_event step;
    if (feed == FEED_REQUEST_COUNTERS)
        take_count(&requests->signs, body);
    if (feed == FEED_REQUEST_COUNTERS || !request_event_decode(body, &step))
        return;
    if (feed == FEED_REQUEST_DETAILS)
        requests->signs.details_ns = body->time_ns;
    if (step.step == REQUEST_BEGINS)
        begin(requests, &context->decoder, body, &step);
    else if (step.step == REQUEST_PART_BEGINS)
        open_requests_add_part(&requests->open, activity_id_hash(body->activity_id),
                               activity_id_hash(body->related_activity_id));
    else if (step.step == REQUEST_PART_ENDS)
        map_remove(&requests->open.parts, activity_id_hash(body->activity_id));
    else
        go_on(requests, &context->decoder, body, &step);
}

void requests_lose(struct requests *requests) {
    open_requests_free(&requests->open);
}

/* Those in flight for long */

static void insert_by_age(struct long_requests *list, const struct long_request *item) {
    size_t place = MIN(list->count, ARRAY_LENGTH(list->items) - 1);
    if (place < list->count && list->items[place].oldest_ns >= item->oldest_ns)
        return;
    for (; place > 0 && list->items[place - 1].oldest_ns < item->oldest_ns; place--)
        list->items[place] = list->items[place - 1];
    list->items[place] = *item;
    list->count = MIN(list->count + 1, ARRAY_LENGTH(list->items));
}

void requests_list_long(struct requests *requests, int64_t time_ns, struct long_requests *list) {
    struct {
        uint32_t count;
        int64_t oldest_ns;
    } by_name[REQUEST_KEY_LIMIT] = {0};
    for (size_t i = 0; i < requests->open.count; i++) {
        int64_t age_ns = time_ns - requests->open.items[i].start_ns;
        uint32_t key =
            age_ns >= REQUEST_LONG_NS ? name_so_far(requests, &requests->open.items[i], true) : REQUEST_KEY_NONE;
        by_name[key].count++;
        by_name[key].oldest_ns = MAX(by_name[key].oldest_ns, age_ns);
    }
    list->count = 0;
    for (uint32_t key = REQUEST_KEY_NONE + 1; key < REQUEST_KEY_LIMIT; key++) {
        if (by_name[key].count == 0)
            continue;
        struct long_request item = {request_name_is_outbound(&requests->names, key), "", by_name[key].count,
                                    by_name[key].oldest_ns};
        text_copy(item.name, sizeof item.name, request_name_text(&requests->names, key));
        insert_by_age(list, &item);
    }
    if (list->count == 0 && requests->is_limited)
        *list = requests->long_ones;
}

static void read_ages(const struct long_requests *list, const struct collect_context *context, int64_t time_ns) {
    for (const struct long_request *item = list->items; item < list->items + list->count; item++) {
        char labels[REQUEST_LABELS_SIZE];
        request_labels(item->is_outbound, item->name, labels);
        collect_labelled_reading(context, SERIES_REQUEST_OLDEST, labels, time_ns, clock_seconds(item->oldest_ns));
    }
}

void requests_reach_edge(struct requests *requests, struct collect_context *context, int64_t time_ns) {
    request_tally_flush(&requests->tally, &requests->names, context->windows, time_ns);
    /* Windows that touch have two edges at one moment, and readings at one moment add up. */
    if (requests->is_limited || time_ns - requests->ages_ns < 2 * NS_PER_MS)
        return;
    struct long_requests list;
    requests->ages_ns = time_ns;
    requests_list_long(requests, time_ns, &list);
    read_ages(&list, context, time_ns - 1);
}

/* Bursts */

void requests_set_cohort(struct requests *requests, int64_t length_ns) {
    requests->cohort_ns = length_ns;
}

static bool is_awaited(const struct requests *requests, const struct open_request *request) {
    return request->start_ns < requests->signs.burst_ns + requests->cohort_ns;
}

bool requests_cohort_is_open(const struct requests *requests) {
    for (size_t i = 0; i < requests->open.count; i++)
        if (is_awaited(requests, &requests->open.items[i]))
            return true;
    return false;
}

static void end_burst(struct requests *requests, struct collect_context *context, int64_t time_ns) {
    requests->long_ones.count = 0;
    requests_list_long(requests, time_ns, &requests->long_ones);
    read_ages(&requests->long_ones, context, time_ns);
    for (size_t i = 0; i < requests->open.count; i++) {
        const struct open_request *request = &requests->open.items[i];
        if (is_awaited(requests, request))
            request_tally_add(&requests->tally, is_in_burst(requests, request), name_so_far(requests, request, true),
                              time_ns - request->start_ns, MARK_UNFINISHED);
    }
    int64_t length_ns = time_ns - requests->signs.burst_ns;
    if (length_ns >= requests->cohort_ns && requests->cohort_ns > 0)
        request_tally_end_burst(&requests->tally, length_ns, requests->cohort_ns);
    map_free(&requests->tally.burst);
    request_tally_flush(&requests->tally, &requests->names, context->windows, time_ns);
}

void requests_follow_feeds(struct requests *requests, struct collect_context *context, int64_t time_ns) {
    const struct feed_state *feed = &context->feeds.states[FEED_REQUESTS];
    bool is_listening = feed->source != 0;
    bool is_bursting = is_listening && feed->limited;
    if (context->feeds.states[FEED_REQUEST_DETAILS].source == 0)
        requests->details_since_ns = 0;
    else if (requests->details_since_ns == 0)
        requests->details_since_ns = time_ns;
    if (requests->signs.burst_ns != 0 && !is_bursting)
        end_burst(requests, context, time_ns);
    if (!is_listening || (requests->signs.burst_ns != 0 && !is_bursting))
        open_requests_free(&requests->open);
    requests->signs.burst_ns = !is_bursting ? 0 : requests->signs.burst_ns != 0 ? requests->signs.burst_ns : time_ns;
    if (feed->limited == requests->is_limited)
        return;
    request_tally_flush(&requests->tally, &requests->names, context->windows, time_ns);
    request_tally_free(&requests->tally);
    requests->tally.estimated_ns = feed->limited ? time_ns : 0;
    requests->is_limited = feed->limited;
    requests->long_ones.count = 0;
}
