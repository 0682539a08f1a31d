/* `dotprof status`: what the daemon follows, and at what cost. */
#include "base/clock.h"
#include "base/log.h"
#include "daemon/api/client.h"
#include "daemon/cli/command.h"
#include "daemon/cli/status_table.h"
#include "daemon/format/json_put.h"

int command_status(const struct invocation *invocation) {
    struct control_client *client;
    json_t *status = NULL;
    struct error err;
    int code = control_client_open(&invocation->settings, &client, &err);
    if (code == 0)
        code = control_client_status(client, &status, &err);
    control_client_close(client);
    if (code == 0 && invocation->json)
        code = put_print(stdout, json_incref(status), &err);
    else if (code == 0)
        status_print(stdout, status, clock_unix());
    json_decref(status);
    if (code < 0)
        log_error("%s", err.text);
    return code < 0 ? EXIT_STATUS_FAILED : EXIT_STATUS_DONE;
}
