/* Throws by type and stack. The runtime reports each throw and rethrow, caught or not. */
#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/collect/collector.h"
#include "daemon/collect/exception_messages.h"
#include "daemon/collect/rethrows.h"
#include "daemon/collect/type_leaf.h"
#include "nettrace/counter_event.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As of the runtime's last count. */
struct count_state {
    int64_t time_ns; /* 0 before the first */
    struct feed_totals totals;
};

struct exceptions {
    struct count_state count;
    struct exception_messages messages; /* since a window last ended */
};

/* When in its interval the throws fell is unknown: at worst, all at one moment. */
static void share_count(struct window *window, double amount, int64_t from_ns, int64_t until_ns) {
    struct counted_total *counted = &window->counted[PROFILE_EXCEPTIONS];
    int64_t overlap_ns = window_overlap_ns(window, from_ns, until_ns);
    double share = (double)overlap_ns / (double)MAX(until_ns - from_ns, 1);
    counted->amount += share * amount;
    counted->variance += share * (1 - share) * amount * amount;
    counted->limited_ns += overlap_ns;
}

/* Bursts can miss a spike, and a process throws more slowly while it is observed. Its own count has neither fault. */
static void on_count(struct count_state *last, struct collect_context *context, const struct event *event) {
    struct counter_event counter;
    if (!counter_event_decode(&event->body, &counter) || strcmp(counter.name, "exception-count") != 0)
        return;
    int64_t now_ns = event->body.time_ns;
    struct feed_totals totals = feeds_totals(&context->feeds, FEED_EXCEPTIONS, now_ns);
    struct feed_totals fresh = feed_totals_since(totals, last->totals);
    bool is_limited = context->feeds.states[FEED_EXCEPTIONS].limited;
    int64_t followed_ns = fresh.listened_ns + fresh.limited_ns - fresh.burst_ns;
    if (last->time_ns == 0 && llabs(followed_ns - counter.interval_ns) < counter.interval_ns / 4)
        last->time_ns = now_ns - counter.interval_ns; /* counting and listening began together */
    bool follows_last =
        last->time_ns != 0 && llabs(now_ns - counter.interval_ns - last->time_ns) < counter.interval_ns / 4;
    int64_t limited_ns = MIN(fresh.limited_ns, follows_last ? now_ns - last->time_ns : counter.interval_ns);
    double unheard = counter.value - (follows_last ? (double)(fresh.events - fresh.burst_events) : 0);
    int64_t from_ns = is_limited ? now_ns - limited_ns : last->time_ns;
    for (struct window *window = context->windows; window != NULL; window = window->next) {
        window->counted[PROFILE_EXCEPTIONS].until_ns = now_ns;
        if (follows_last || (is_limited && limited_ns == counter.interval_ns))
            share_count(window, MAX(unheard, 0), from_ns, from_ns + limited_ns);
    }
    *last = (struct count_state){now_ns, totals};
}

struct throw_site {
    uint64_t address;
    bool is_rethrow;
};

static struct throw_site site_of(const struct runtime_payload *payload) {
    enum { FLAG_RETHROWN = 0x4 };
    struct cursor cursor = cursor_over(payload->bytes, payload->size);
    (void)cursor_utf16(&cursor); /* the type */
    (void)cursor_utf16(&cursor); /* the message */
    uint64_t address = cursor_pointer(&cursor, payload->pointer_size);
    cursor_skip(&cursor, sizeof(uint32_t)); /* the HRESULT */
    return (struct throw_site){address, (cursor_u16(&cursor) & FLAG_RETHROWN) != 0};
}

static void on_event(void *state, struct collect_context *context, enum feed feed, const struct event *event) {
    struct exceptions *exceptions = state;
    if (feed == FEED_COUNTERS) {
        on_count(&exceptions->count, context, event);
        return;
    }
    struct runtime_payload payload = event_payload(event);
    struct runtime_exception exception;
    if (!runtime_exception_decode(&payload, &exception))
        return;
    struct type_leaf leaf = type_leaf(&context->decoder, "throw", exception.type_name);
    struct throw_site site = site_of(&payload);
    struct sample sample = {raw_stack_of(event), site.is_rethrow ? MARK_RETHROWN : 0, .count = 1, .value = 1};
    sample.stack.leaf = leaf.name;
    if (sample.stack.depth == 0 && site.address != 0) { /* as from Native AOT */
        sample.stack.addresses = &site.address;
        sample.stack.depth = 1;
        sample.stack.key = 0;
    }
    char message[MESSAGE_SIZE], detailed[sizeof leaf.name + sizeof LEAF_MESSAGE_MARK + sizeof message];
    if (context->keeps_exception_details && exception.message.units > 0) {
        text_decode(&context->decoder, exception.message, message, sizeof message);
        exception_messages_admit(&exceptions->messages, leaf.name, message);
        snprintf(detailed, sizeof detailed, "%s" LEAF_MESSAGE_MARK "%s", leaf.name, message);
        sample.stack.leaf = detailed;
    }
    collect_sample(context, PROFILE_EXCEPTIONS, feed, &sample);
}

static void release(void *state) {
    exception_messages_free(&((struct exceptions *)state)->messages);
}

static void on_window_end(void *state, struct collect_context *context, struct window *window) {
    (void)context;
    (void)window;
    release(state);
}

const struct collector EXCEPTIONS_COLLECTOR = {
    .feeds = FEED_BIT(FEED_EXCEPTIONS),
    .helpful_feeds = FEED_BIT(FEED_COUNTERS),
    .state_size = sizeof(struct exceptions),
    .on_event = on_event,
    .on_window_end = on_window_end,
    .finish = rethrows_finish,
    .release = release,
};
