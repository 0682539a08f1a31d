#include "daemon/snapshot/beside_daemon.h"

#include "base/clock.h"
#include "base/log.h"
#include "daemon/api/client.h"
#include "daemon/profile/window_result.h"

#include <stdio.h>
#include <string.h>

static int explain_refusal(int code, struct error *err) {
    if (code == -EPERM || code == -EACCES)
        return error_set(err, code,
                         "a snapshot stops the process, so beside a daemon it needs the right to `set`, which root "
                         "and the daemon's own user have; use sudo");
    if (code == -ESRCH)
        return error_set(err, code, "the daemon cannot stand still for a snapshot; restart it if dotprof was upgraded");
    return code;
}

int beside_daemon_open(struct beside_daemon *daemon, const struct settings *settings,
                       const struct process_identity *process, int64_t duration_ns, struct error *err) {
    *daemon = (struct beside_daemon){.instance = process->instance, .pid = process->pid};
    json_t *row = NULL;
    int code = control_client_open(settings, &daemon->client, err);
    if (code == 0)
        code = control_client_instance(daemon->client, process->instance, &row, err);
    if (code == -ENOENT || code == -ESRCH) {
        beside_daemon_close(daemon);
        return 0;
    }
    daemon->tracks_heap = (control_process_types(row) & PROFILE_BIT(PROFILE_HEAP)) != 0;
    json_decref(row);
    if (code == 0)
        code = control_client_stand_still(daemon->client, process->instance, duration_ns, err);
    return explain_refusal(code, err);
}

void beside_daemon_release(const struct beside_daemon *daemon) {
    struct error ignored; /* the standstill ends by itself */
    if (daemon->client != NULL)
        (void)control_client_stand_still(daemon->client, daemon->instance, 0, &ignored);
}

struct profile *beside_daemon_heap_profile(const struct beside_daemon *daemon) {
    if (!daemon->tracks_heap)
        return NULL;
    char pid[16];
    snprintf(pid, sizeof pid, "%d", daemon->pid);
    struct control_slice slice = {pid, PROFILE_BIT(PROFILE_HEAP), .duration_ns = NS_PER_MS};
    struct window_result *result = NULL;
    struct error err;
    if (control_client_slice(daemon->client, &slice, &result, &err) < 0) {
        log_warn("the allocating lines are not known: %s", err.text);
        return NULL;
    }
    struct profile *profile = result->profiles[PROFILE_HEAP];
    result->profiles[PROFILE_HEAP] = NULL;
    window_result_free(result);
    return profile;
}

void beside_daemon_close(struct beside_daemon *daemon) {
    control_client_close(daemon->client);
    *daemon = (struct beside_daemon){0};
}
