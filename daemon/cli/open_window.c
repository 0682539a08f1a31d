#include "daemon/cli/open_window.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/api/client.h"
#include "daemon/format/json_get.h"
#include "daemon/profile/amount.h"

static bool has_window(const json_t *process) {
    return json_is_integer(json_object_get(process, "window_ends_ms"));
}

static bool tells_more(const json_t *process, const json_t *other) {
    return has_window(process) != has_window(other)
               ? has_window(process)
               : get_real(process, "followed_seconds") < get_real(other, "followed_seconds");
}

/* The newest of the service's processes, if possible one with a window open; or NULL. */
static const json_t *find_newest(const json_t *status, const char *service) {
    const json_t *processes = json_object_get(status, "processes"), *newest = NULL;
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (strcmp(get_text(process, "service"), service) == 0 && (newest == NULL || tells_more(process, newest)))
            newest = process;
    }
    return newest;
}

static void explain_state(const json_t *process, struct error *err) {
    struct error cause = *err;
    const char *reason = get_text(process, "reason");
    error_set(err, cause.code, "%s. The daemon has no window open for pid %lld, whose state is '%s'%s%s", cause.text,
              get_count(process, "pid"), get_text(process, "state"), reason[0] != '\0' ? ": " : "", reason);
}

static void explain_window(const json_t *process, struct error *err) {
    struct error cause = *err;
    int64_t end_ns = get_count(process, "window_ends_ms") * NS_PER_MS;
    int64_t seconds = howmany(MAX(end_ns - clock_unix(), 1), NS_PER_SECOND);
    error_set(err, cause.code,
              "%s. The open window is stored just after %s, in %s; `dotprof record --daemon %lld` shows the present",
              cause.text, amount_time_text(end_ns).text, units_duration(seconds * NS_PER_SECOND).text,
              get_count(process, "pid"));
}

bool open_window_explain(const struct settings *settings, const char *service, struct error *err) {
    struct control_client *client = NULL;
    json_t *status = NULL;
    struct error ignored;
    if (control_client_open(settings, &client, &ignored) == 0)
        (void)control_client_status(client, &status, &ignored);
    control_client_close(client);
    const json_t *process = find_newest(status, service);
    bool is_followed = process != NULL;
    if (is_followed && has_window(process))
        explain_window(process, err);
    else if (is_followed)
        explain_state(process, err);
    json_decref(status);
    return is_followed;
}
