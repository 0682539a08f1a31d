/* The daemon knows what is usual for the process, and who owns each lock, so its capture tells more than ours. */
#include "base/log.h"
#include "base/text.h"
#include "daemon/api/client.h"
#include "daemon/diagnose/live.h"

#include <stdlib.h>
#include <uv.h>

#define STORING_PATIENCE_NS (20 * NS_PER_SECOND)
#define END_SLACK_NS (100 * NS_PER_MS)

enum { POLL_MS = 100 };

static bool read_identity(const json_t *row, struct process_identity *process) {
    const char *service, *instance;
    json_t *types;
    if (json_unpack((json_t *)row, "{s:i, s:s, s:s, s:o}", "pid", &process->pid, "service", &service, "instance",
                    &instance, "types", &types) < 0)
        return false;
    text_copy(process->service, sizeof process->service, service);
    process->instance = strtoull(instance, NULL, 16);
    return json_array_size(types) > 0;
}

static bool order_capture(const struct invocation *invocation, struct control_client *client,
                          struct process_identity *process) {
    struct error ignored;
    json_t *row = NULL;
    bool is_followed =
        control_client_process(client, invocation->arguments[0], &row, &ignored) == 0 && read_identity(row, process);
    json_decref(row);
    return is_followed && control_client_capture(client, process->instance, invocation->duration_ns, &ignored) == 0;
}

/* Returns once the history has the capture, or the daemon has left the process. */
static int await_capture(struct control_client *client, struct store *store, const struct store_range *range,
                         struct error *err) {
    for (bool is_followed = true; is_followed; uv_sleep(POLL_MS)) {
        int64_t first_ns = 0, last_ns = 0;
        int code = store_read_extent(store, range, &first_ns, &last_ns, err);
        if ((code < 0 && code != -ENOENT) || last_ns >= range->until_ns - END_SLACK_NS)
            return code;
        if (clock_unix() > range->until_ns + STORING_PATIENCE_NS)
            return error_set(err, -ETIMEDOUT, "the daemon has not stored the capture; `dotprof status` tells why");
        json_t *row = NULL;
        is_followed = control_client_instance(client, range->process->instance, &row, err) == 0;
        json_decref(row);
    }
    uv_sleep(10 * POLL_MS); /* for its last window, and how it ended */
    return 0;
}

int live_diagnose_by_daemon(const struct invocation *invocation, struct live_diagnosis *live, struct error *err) {
    const struct settings *settings = &invocation->settings;
    struct control_client *client = NULL;
    struct store *store = NULL;
    int64_t since_ns = clock_unix();
    live->is_in_history = control_client_open(settings, &client, err) == 0 &&
                          store_open_reader(settings->state_dir, &store, err) == 0 &&
                          order_capture(invocation, client, &live->process);
    struct diagnosis_order order = {
        {live->process.service, since_ns, since_ns + invocation->duration_ns, .process = &live->process},
        settings,
        settings->stack_table_size,
        .is_brief = true};
    int code = 0;
    if (live->is_in_history) {
        log_info("the daemon is capturing %s (pid %d) for %s", live->process.service, live->process.pid,
                 units_duration(invocation->duration_ns).text);
        code = await_capture(client, store, &order.range, err);
    }
    order.range.until_ns = order.now_ns = clock_unix();
    if (live->is_in_history && code == 0)
        code = diagnosis_make(store, &order, &live->diagnosis, err);
    store_close(store);
    control_client_close(client);
    return code;
}
