/* `dotprof set`: changes the settings of one followed process. */
#include "base/log.h"
#include "daemon/api/client.h"
#include "daemon/cli/command.h"
#include "daemon/cli/status_table.h"

int command_set(const struct invocation *invocation) {
    const char *target = invocation->argument_count > 0 ? invocation->arguments[0] : NULL;
    struct control_client *client;
    json_t *process = NULL;
    struct error err;
    int code = control_client_open(&invocation->settings, &client, &err);
    if (code == 0)
        code =
            control_client_set(client, target, invocation->assignments, invocation->assignment_count, &process, &err);
    control_client_close(client);
    if (code < 0) {
        log_error("%s", err.text);
        return code == -EINVAL ? EXIT_STATUS_USAGE : EXIT_STATUS_FAILED;
    }
    status_print_change(stdout, process);
    json_decref(process);
    return EXIT_STATUS_DONE;
}
