#include "daemon/launch/keeper.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "ipc/port.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORTS_VARIABLE "DOTNET_DiagnosticPorts"
#define STATUS_SIGNAL_BASE 128

struct keeper {
    const struct keeper_orders *orders;
    pid_t command_pid; /* 0 once it has ended, and its pid may be another's */
    uv_loop_t loop;
    uv_poll_t control;
    uv_poll_t children;
    int children_fd;
};

static void tell(const struct keeper_orders *orders, enum keeper_news_kind kind, int value) {
    struct keeper_news news = {.kind = kind, .value = value};
    (void)send(orders->control_fd, &news, sizeof news, MSG_NOSIGNAL);
}

static void remove_port(const struct keeper_orders *orders) {
    unlink(orders->port_path);
    rmdir(orders->folder);
}

/* Keeps the user's own ports. Returns 0 or an errno. */
static int name_port(const char *path) {
    const char *others = getenv(PORTS_VARIABLE);
    struct buffer ports = {0};
    if (others != NULL && *others != '\0')
        buffer_printf(&ports, "%s;", others);
    buffer_printf(&ports, "%s,suspend", path);
    int failure = ports.failed || setenv(PORTS_VARIABLE, buffer_text(&ports), 1) < 0 ? ENOMEM : 0;
    buffer_free(&ports);
    return failure;
}

/* Returns 0 or an errno. */
static int spawn_command(struct keeper *keeper) {
    sigset_t none;
    sigset_t ignored_by_us;
    sigemptyset(&none);
    sigemptyset(&ignored_by_us);
    sigaddset(&ignored_by_us, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    char *const *command = keeper->orders->command;
    int failure = name_port(keeper->orders->port_path);
    if (failure == 0)
        failure = posix_spawnp(&keeper->command_pid, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

/* Holds on to no pipe, terminal or stream of dotprof's, whose other end may be waiting for it to close. */
static void let_go_of_descriptors(const struct keeper_orders *orders) {
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != orders->listen_fd && fd != orders->control_fd)
            dup2(null, fd);
    int last_kept = MAX(orders->listen_fd, orders->control_fd);
    for (int fd = STDERR_FILENO + 1; fd < last_kept; fd++)
        if (fd != orders->listen_fd && fd != orders->control_fd)
            close(fd);
#if __GLIBC_PREREQ(2, 34)
    closefrom(MAX(last_kept, STDERR_FILENO) + 1);
#else
    for (int fd = MAX(last_kept, STDERR_FILENO) + 1, end = getdtablesize(); fd < end; fd++)
        close(fd);
#endif
}

static void on_children_changed(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    struct keeper *keeper = poll->data;
    struct signalfd_siginfo signals;
    while (read(keeper->children_fd, &signals, sizeof signals) > 0)
        continue;
    int exit_status = -1;
    int how = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &how, WNOHANG)) > 0) {
        if (pid == keeper->command_pid) {
            keeper->command_pid = 0;
            exit_status = WIFSIGNALED(how) ? STATUS_SIGNAL_BASE + WTERMSIG(how) : WEXITSTATUS(how);
        }
    }
    bool alone = pid < 0;
    if (alone)
        remove_port(keeper->orders); /* before the news, so that nothing is left when dotprof ends */
    if (exit_status >= 0)
        tell(keeper->orders, KEEPER_EXITED, exit_status);
    if (alone)
        _exit(0);
}

static void on_control_readable(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    struct keeper *keeper = poll->data;
    int signal_number = 0;
    ssize_t count = recv(keeper->orders->control_fd, &signal_number, sizeof signal_number, 0);
    if (count > 0 && keeper->command_pid != 0)
        kill(keeper->command_pid, signal_number);
    if (count > 0 || (count < 0 && errno == EAGAIN))
        return;
    uv_poll_stop(poll);
    struct error err;
    (void)ipc_port_new(&keeper->loop, keeper->orders->listen_fd, &(struct ipc_port_owner){0}, &err);
}

/* libuv's own signal handling is shared with the parent's loop, so a signalfd stands in for it. */
static void keep(struct keeper *keeper) {
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    keeper->children_fd = signalfd(-1, &child_signal, SFD_NONBLOCK);
    if (keeper->children_fd < 0 || uv_loop_init(&keeper->loop) < 0 ||
        uv_poll_init(&keeper->loop, &keeper->children, keeper->children_fd) < 0 ||
        uv_poll_init(&keeper->loop, &keeper->control, keeper->orders->control_fd) < 0)
        return;
    keeper->children.data = keeper->control.data = keeper;
    uv_poll_start(&keeper->children, UV_READABLE, on_children_changed);
    uv_poll_start(&keeper->control, UV_READABLE, on_control_readable);
    uv_run(&keeper->loop, UV_RUN_DEFAULT);
}

_Noreturn void launch_keeper_run(const struct keeper_orders *orders) {
    struct keeper keeper = {.orders = orders};
    prctl(PR_SET_NAME, "dotprof-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* orphans become ours, so that we know when the last has ended */
    (void)signal(SIGCHLD, SIG_DFL);
    int failure = spawn_command(&keeper);
    if (failure != 0) {
        remove_port(orders);
        tell(orders, KEEPER_NOT_STARTED, failure);
        _exit(0);
    }
    setsid(); /* the command stays in dotprof's process group; what is sent to that must not end us */
    let_go_of_descriptors(orders);
    tell(orders, KEEPER_STARTED, keeper.command_pid);
    keep(&keeper);
    if (keeper.command_pid != 0) /* it has only just started, and nobody could be relied on to resume it */
        kill(keeper.command_pid, SIGKILL);
    remove_port(orders);
    _exit(1);
}
