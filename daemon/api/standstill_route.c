/* /api/standstill: keeps the sessions of one process as they are while a client takes its heap dump. */
#include "base/clock.h"
#include "config/values.h"
#include "daemon/api/api.h"
#include "daemon/api/process_choice.h"

#include <string.h>
#include <xxhash.h>

#define LONGEST_NS NS_PER_HOUR

static int stand_still(const struct api *api, const struct http_request *request, struct error *err) {
    const char *key = http_query(request, "key");
    const char *seconds = http_query(request, "seconds");
    int64_t duration_ns = 0;
    uint64_t id = 0;
    if (key == NULL || seconds == NULL)
        return error_set(err, -EINVAL, "a standstill needs key= and seconds=");
    if (value_parse_duration(seconds, &duration_ns, err) < 0)
        return error_prefix(err, "seconds");
    if (duration_ns > LONGEST_NS)
        return error_set(err, -EINVAL, "a standstill lasts at most an hour");
    if (process_choice_find_one(&api->backend, request, &id, err) < 0)
        return err->code;
    return api->backend.stand_still(api->backend.context, id, XXH3_64bits(key, strlen(key)), duration_ns, err);
}

void api_handle_standstill(struct http_request *request, void *context) {
    struct error err;
    int code = stand_still(context, request, &err);
    if (code < 0)
        http_send_failure(request, &err);
    else
        http_send_json(request, json_pack("{s:b}", "at_rest", code > 0));
}
