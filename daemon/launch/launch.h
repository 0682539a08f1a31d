/* Starts a command with a private diagnostic port, where each of its .NET runtimes waits for us. */
#ifndef DOTPROF_LAUNCH_LAUNCH_H
#define DOTPROF_LAUNCH_LAUNCH_H

#include "ipc/port.h"

/* None is called from inside a launch_* call. All but on_runtime may call launch_close. */
struct launch_listener {
    void (*on_started)(void *context, pid_t pid);
    /* True keeps it suspended until launch_resume or launch_close. */
    bool (*on_runtime)(void *context, const struct ipc_port_runtime *runtime);
    /* The last call. status is as a shell gives it; failure is NULL if the command ran. */
    void (*on_exit)(void *context, int status, const struct error *failure);
    void *context;
};

struct launch;

/* command is borrowed until launch_close. It gets our standard streams and our process group. NULL on failure. */
struct launch *launch_start(uv_loop_t *loop, char *const *command, const struct launch_listener *listener,
                            struct error *err);

void launch_resume(struct launch *launch, const struct ipc_endpoint *runtime);
void launch_signal(struct launch *launch, int signal_number);

/* The command runs on. Accepts NULL. */
void launch_close(struct launch *launch);

#endif
