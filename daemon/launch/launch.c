#include "daemon/launch/launch.h"

#include "daemon/discover/diagnostic_socket.h"
#include "daemon/launch/keeper.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_FOLDER_LENGTH 80 /* leaves room for the rest in a socket's 108 bytes */

enum { STATUS_FAILED = 1, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

struct launch {
    struct launch_listener listener;
    const char *program;
    struct ipc_port *port;
    pid_t keeper_pid;
    int control_fd;
    uv_poll_t control;
};

static void on_news(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    struct launch *launch = poll->data;
    struct keeper_news news;
    ssize_t count = recv(launch->control_fd, &news, sizeof news, 0);
    if (count < 0 && errno == ECONNRESET) /* it left with a signal of ours unread; its last news still follows */
        count = recv(launch->control_fd, &news, sizeof news, 0);
    if (count < 0 && errno == EAGAIN)
        return;
    if (count == sizeof news && news.kind == KEEPER_STARTED) {
        launch->listener.on_started(launch->listener.context, news.value);
        return;
    }
    uv_poll_stop(poll);
    struct error failure;
    if (count != sizeof news) {
        error_set(&failure, -ECHILD, "lost track of %s: the process that watched it has ended", launch->program);
        launch->listener.on_exit(launch->listener.context, STATUS_FAILED, &failure);
    } else if (news.kind == KEEPER_NOT_STARTED) {
        error_system(&failure, -news.value, "cannot run %s", launch->program);
        if (news.value != ENOENT && strstr(launch->program, ".dll") != NULL)
            error_system(&failure, -news.value, "cannot run %s without `dotnet` before it", launch->program);
        launch->listener.on_exit(launch->listener.context, news.value == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN,
                                 &failure);
    } else {
        launch->listener.on_exit(launch->listener.context, news.value, NULL);
    }
}

/* Returns our end of the control socket, or -errno. */
static int fork_keeper(struct keeper_orders *orders, pid_t *keeper_pid, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, -errno, "cannot start %s", orders->command[0]);
    orders->control_fd = ends[1];
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    *keeper_pid = fork();
    if (*keeper_pid == 0)
        launch_keeper_run(orders);
    int code = *keeper_pid < 0 ? -errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (code == 0)
        return ends[0];
    close(ends[0]);
    return error_system(err, code, "cannot start %s", orders->command[0]);
}

/* The path must also fit a socket's address, and the syntax of DOTNET_DiagnosticPorts. */
static const char *parent_folder(void) {
    const char *folder = diagnostic_socket_own_folder();
    return *folder == '/' && strlen(folder) <= MAX_FOLDER_LENGTH && strpbrk(folder, ",;") == NULL ? folder : "/tmp";
}

/* Returns the control socket, or -errno. From then on the keeper owns the port's files. */
static int open_port_and_fork(struct launch *launch, uv_loop_t *loop, char *const *command, struct error *err) {
    char folder[MAX_FOLDER_LENGTH + sizeof "/dotprof-XXXXXX"];
    char path[sizeof folder + sizeof "/port"];
    (void)snprintf(folder, sizeof folder, "%s/dotprof-XXXXXX", parent_folder());
    if (mkdtemp(folder) == NULL)
        return error_system(err, -errno, "cannot make a folder in %s (set TMPDIR to a writable one)", parent_folder());
    (void)snprintf(path, sizeof path, "%s/port", folder);
    chmod(folder, 0711); /* the command may become another user, and must still reach its port */

    struct keeper_orders orders = {.command = command, .folder = folder, .port_path = path};
    orders.listen_fd = ipc_port_listen(path, err);
    struct ipc_port_owner owner = {.on_runtime = launch->listener.on_runtime, .context = launch->listener.context};
    if (orders.listen_fd >= 0)
        launch->port = ipc_port_new(loop, orders.listen_fd, &owner, err);
    int result = launch->port != NULL ? fork_keeper(&orders, &launch->keeper_pid, err) : err->code;
    if (result < 0) {
        unlink(path);
        rmdir(folder);
    }
    return result;
}

struct launch *launch_start(uv_loop_t *loop, char *const *command, const struct launch_listener *listener,
                            struct error *err) {
    struct launch *launch = malloc(sizeof *launch);
    if (launch == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    *launch = (struct launch){.listener = *listener, .program = command[0]};
    launch->control_fd = open_port_and_fork(launch, loop, command, err);
    if (launch->control_fd >= 0) {
        int code = uv_poll_init(loop, &launch->control, launch->control_fd);
        if (code == 0) {
            launch->control.data = launch;
            uv_poll_start(&launch->control, UV_READABLE, on_news);
            return launch;
        }
        error_system(err, code, "cannot watch %s", command[0]);
        close(launch->control_fd);
    }
    ipc_port_close(launch->port);
    free(launch);
    return NULL;
}

void launch_resume(struct launch *launch, const struct ipc_endpoint *runtime) {
    ipc_port_resume(launch->port, runtime);
}

void launch_signal(struct launch *launch, int signal_number) {
    (void)send(launch->control_fd, &signal_number, sizeof signal_number, MSG_NOSIGNAL);
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void launch_close(struct launch *launch) {
    if (launch == NULL)
        return;
    ipc_port_close(launch->port);
    uv_close((uv_handle_t *)&launch->control, on_closed);
    close(launch->control_fd);
    waitpid(launch->keeper_pid, NULL, WNOHANG); /* if it stays on, init takes it when we end */
}
