#include "nettrace/request_events.h"

#include "base/cursor.h"
#include "base/text.h"

#include <string.h>

enum { HTTP_EVENT_START = 1, HTTP_EVENT_STOP = 2, HTTP_EVENT_FAILED = 3 };

static bool is_text(struct utf16 text, const char *ascii) {
    struct cursor units = cursor_over(text.bytes, 2 * text.units);
    bool is_equal = text.units == strlen(ascii);
    for (size_t i = 0; is_equal && i < text.units; i++)
        is_equal = cursor_u16(&units) == ascii[i];
    return is_equal;
}

/* 0 unless it has three digits. */
static int status_of(struct utf16 text) {
    struct cursor units = cursor_over(text.bytes, 2 * text.units);
    int status = 0;
    for (size_t i = 0; text.units == 3 && i < text.units; i++) {
        uint16_t unit = cursor_u16(&units);
        if (unit < '0' || unit > '9')
            return 0;
        status = 10 * status + (unit - '0');
    }
    return status;
}

static bool decode_inbound(uint32_t id, struct cursor *payload, struct request_event *request) {
    request->step = id == HOSTING_EVENT_START  ? REQUEST_BEGINS
                    : id == HOSTING_EVENT_STOP ? REQUEST_ENDS
                                               : REQUEST_FAILS;
    if (id == HOSTING_EVENT_START) {
        request->method = cursor_utf16(payload);
        request->text = cursor_utf16(payload);
    }
    return id == HOSTING_EVENT_START || id == HOSTING_EVENT_STOP || id == HOSTING_EVENT_UNHANDLED;
}

static bool decode_outbound(const struct nettrace_metadata *metadata, struct cursor *payload,
                            struct request_event *request) {
    request->is_outbound = true;
    switch (metadata->id) {
    case HTTP_EVENT_START:
        request->step = REQUEST_BEGINS;
        (void)cursor_utf16(payload); /* the scheme */
        request->text = cursor_utf16(payload);
        request->port = cursor_u32(payload);
        return true;
    case HTTP_EVENT_STOP:
        request->step = REQUEST_ENDS;
        request->status = (int32_t)cursor_u32(payload);
        return true;
    case HTTP_EVENT_FAILED:
        request->step = REQUEST_FAILS;
        return true;
    default:
        request->step = text_ends_with(metadata->name, "Start") ? REQUEST_PART_BEGINS : REQUEST_PART_ENDS;
        return request->step == REQUEST_PART_BEGINS || text_ends_with(metadata->name, "Stop");
    }
}

/* The source's name, the event's name, and a counted list of keys and values. */
static bool decode_details(struct cursor *payload, struct request_event *request) {
    (void)cursor_utf16(payload);
    (void)cursor_utf16(payload);
    if (cursor_u16(payload) != 1)
        return false;
    struct utf16 key = cursor_utf16(payload);
    request->text = cursor_utf16(payload);
    request->step = is_text(key, REQUEST_ROUTE_KEY) ? REQUEST_IS_ROUTED : REQUEST_HAS_STATUS;
    request->status = is_text(key, REQUEST_STATUS_KEY) ? status_of(request->text) : 0;
    return request->step == REQUEST_IS_ROUTED || request->status != 0;
}

bool request_event_decode(const struct nettrace_event *event, struct request_event *request) {
    const struct nettrace_metadata *metadata = event->metadata;
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    *request = (struct request_event){0};
    bool is_known = false;
    if (strcmp(metadata->provider_name, NETTRACE_HOSTING_PROVIDER) == 0)
        is_known = decode_inbound(metadata->id, &payload, request);
    else if (strcmp(metadata->provider_name, NETTRACE_HTTP_PROVIDER) == 0)
        is_known = decode_outbound(metadata, &payload, request);
    else if (strcmp(metadata->provider_name, NETTRACE_DIAGNOSTIC_PROVIDER) == 0)
        is_known = decode_details(&payload, request);
    return is_known && !payload.failed;
}
