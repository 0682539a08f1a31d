/* `dotprof set`: changes the settings of one followed process. */
#include "daemon/api/client.h"
#include "daemon/cli/command.h"
#include "daemon/cli/status_table.h"

int command_set(const struct invocation *invocation) {
    struct control_client *client;
    json_t *process = NULL;
    struct error err;
    int code = control_client_open(&invocation->settings, &client, &err);
    if (code == 0)
        code = control_client_set(client, invocation->arguments[0], invocation->assignments,
                                  invocation->assignment_count, &process, &err);
    control_client_close(client);
    if (code == 0)
        status_print_change(stdout, process);
    json_decref(process);
    return command_conclude(code, &err);
}
