/* /api/capture: has the daemon record into the history, for a while, all that a diagnosis could need of one process. */
#include "base/clock.h"
#include "config/values.h"
#include "daemon/api/api.h"
#include "daemon/api/process_choice.h"

static int capture(const struct api *api, const struct http_request *request, int64_t *duration_ns, struct error *err) {
    const char *seconds = http_query(request, "seconds");
    uint64_t id = 0;
    if (seconds == NULL)
        return error_set(err, -EINVAL, "a capture needs seconds=");
    if (value_parse_duration(seconds, duration_ns, err) < 0)
        return error_prefix(err, "seconds");
    if (*duration_ns < NS_PER_SECOND || *duration_ns > NS_PER_HOUR)
        return error_set(err, -EINVAL, "a capture lasts from a second to an hour");
    if (process_choice_find_one(&api->backend, request, &id, err) < 0)
        return err->code;
    return api->backend.capture(api->backend.context, id, *duration_ns, err);
}

void api_handle_capture(struct http_request *request, void *context) {
    struct error err;
    int64_t now_ns = clock_unix();
    int64_t duration_ns = 0;
    if (capture(context, request, &duration_ns, &err) < 0)
        http_send_failure(request, &err);
    else
        http_send_json(request, json_pack("{s:I, s:I}", "since_ms", (json_int_t)(now_ns / NS_PER_MS), "until_ms",
                                          (json_int_t)((now_ns + duration_ns) / NS_PER_MS)));
}
