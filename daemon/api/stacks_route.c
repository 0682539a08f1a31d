/* /api/stacks: where every managed thread of one process is now. */
#include "daemon/api/api.h"
#include "daemon/api/process_choice.h"
#include "daemon/format/thread_dump_json.h"
#include "daemon/profile/window_result.h"

#include <stdlib.h>

static void encode_stacks(const struct slice_results *results, struct http_reply *reply) {
    const struct window_result *result = results->items[0];
    struct error err;
    if (thread_dump_check(result->threads, &err) < 0)
        http_reply_error(reply, 503, "%s", err.text);
    else
        http_reply_json(reply, thread_dump_to_json(result->threads));
}

static int start_stacks(struct api *api, struct http_request *request, struct error *err) {
    struct selector selector;
    struct process_choice choice = {0};
    if (selector_parse(request, &selector, err) < 0)
        return err->code;
    int code = process_choice_find(&api->backend, &selector, CHOOSE_PROCESS, &choice, err);
    if (code == 0) {
        struct slice_order order = {
            .processes = &choice,
            .types = PROFILE_BIT(PROFILE_WALL) | (choice.items[0].types & PROFILE_BIT(PROFILE_LOCKS)),
            .duration_ns = THREAD_DUMP_PATIENCE_NS,
            .encode = encode_stacks,
            .takes_stacks = true,
        };
        code = slices_start(&api->slices, request, &order, err);
    }
    free(choice.items);
    return code;
}

void api_handle_stacks(struct http_request *request, void *context) {
    struct error err;
    if (start_stacks(context, request, &err) < 0)
        http_send_failure(request, &err);
}
