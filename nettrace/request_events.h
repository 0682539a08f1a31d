/* The events in which ASP.NET Core and HttpClient tell of requests. */
#ifndef DOTPROF_NETTRACE_REQUEST_EVENTS_H
#define DOTPROF_NETTRACE_REQUEST_EVENTS_H

#include "base/text_decoder.h"
#include "nettrace/parser.h"

#define NETTRACE_HTTP_PROVIDER "System.Net.Http"
#define NETTRACE_DIAGNOSTIC_PROVIDER "Microsoft-Diagnostics-DiagnosticSource"

/* No plain event has a request's route or status. DiagnosticSource copies these two properties into one for us. */
#define REQUEST_ROUTE_KEY "dotprof_route"
#define REQUEST_STATUS_KEY "dotprof_status"
#define REQUEST_DETAILS_ARGUMENTS                                                           \
    "FilterAndPayloadSpecs=\""                                                              \
    "Microsoft.AspNetCore/Microsoft.AspNetCore.Routing.EndpointMatched:-" REQUEST_ROUTE_KEY \
    "=Request.RouteValues.*Enumerate\n"                                                     \
    "Microsoft.AspNetCore/Microsoft.AspNetCore.Hosting.EndRequest:-" REQUEST_STATUS_KEY     \
    "=httpContext.Response.StatusCode\""

enum { HOSTING_EVENT_START = 3, HOSTING_EVENT_STOP = 4, HOSTING_EVENT_UNHANDLED = 5 };

enum request_step {
    REQUEST_BEGINS,
    REQUEST_IS_ROUTED,
    REQUEST_HAS_STATUS,
    REQUEST_FAILS,
    REQUEST_ENDS,
    REQUEST_PART_BEGINS, /* an activity within an outbound call, which has an id of its own */
    REQUEST_PART_ENDS,
};

/* The texts are borrowed from the event. */
struct request_event {
    enum request_step step;
    bool is_outbound;
    struct utf16 method;
    struct utf16 text; /* at the beginning the path, or the host called; once routed, "[key, value],[key, value]" */
    uint32_t port;
    int status; /* 0 if the event has none */
};

/* False for any other event. */
bool request_event_decode(const struct nettrace_event *event, struct request_event *request);

#endif
