/* /api/slice: several types of one process at once, for `record --daemon` and `top`. */
#include "config/values.h"
#include "daemon/api/api.h"
#include "daemon/api/process_choice.h"
#include "daemon/api/slice_message.h"

#include <stdio.h>
#include <stdlib.h>

/* The peer is part of it, so that one user cannot finish another's slice. */
static void read_key(const struct http_request *request, char key[SLICE_KEY_SIZE]) {
    const char *given = http_query(request, "key");
    key[0] = '\0';
    if (given != NULL)
        snprintf(key, SLICE_KEY_SIZE, "slice\n%s\n%s", http_peer(request), slice_key_part(given).text);
}

static void encode_message(const struct slice_results *results, struct http_reply *reply) {
    struct buffer message = {0};
    struct error err;
    if (slice_message_encode(results->items[0], &message, &err) < 0)
        http_reply_error(reply, 500, "%s", err.text);
    else
        http_reply_buffer(reply, CONTENT_TYPE_BINARY, &message);
    buffer_free(&message);
}

static int read_types(const struct http_request *request, unsigned *types, struct error *err) {
    const char *text = http_query(request, "types");
    if (value_parse_types(text != NULL ? text : "cpu", types, err) < 0)
        return error_prefix(err, "types");
    return *types != 0 ? 0 : error_set(err, -EINVAL, "a slice needs at least one type");
}

static int start_slice(struct api *api, struct http_request *request, struct error *err) {
    struct selector selector;
    struct process_choice choice = {0};
    struct slice_order order = {
        .processes = &choice, .duration_ns = api->slices.max_duration_ns, .encode = encode_message};
    read_key(request, order.key);
    if (read_types(request, &order.types, err) < 0 || selector_parse(request, &selector, err) < 0 ||
        slices_parse_duration(&api->slices, request, &order.duration_ns, err) < 0)
        return err->code;
    int code = process_choice_find(&api->backend, &selector, CHOOSE_PROCESS, &choice, err);
    if (code == 0)
        code = slices_start(&api->slices, request, &order, err);
    free(choice.items);
    return code;
}

void api_handle_slice(struct http_request *request, void *context) {
    struct error err;
    if (start_slice(context, request, &err) < 0)
        http_send_failure(request, &err);
}

void api_handle_slice_finish(struct http_request *request, void *context) {
    struct api *api = context;
    char key[SLICE_KEY_SIZE];
    read_key(request, key);
    if (slices_finish(&api->slices, key))
        http_send_json(request, json_object());
    else
        http_send_error(request, 404, "no slice of yours runs under that key");
}
