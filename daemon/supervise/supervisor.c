#include "daemon/supervise/supervisor.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/proc/own_limit.h"
#include "daemon/proc/procfs.h"
#include "daemon/supervise/pulse.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_EVERY_NS (100 * NS_PER_MS)
#define START_PATIENCE_NS (5 * NS_PER_MINUTE) /* an old history may have to be upgraded */
#define STOP_PATIENCE_NS (7 * NS_PER_SECOND)  /* the daemon gives up after 5 s */
#define FIRST_PAUSE_NS NS_PER_SECOND
#define LONGEST_PAUSE_NS NS_PER_MINUTE

struct supervised {
    pid_t pid; /* 0 between two daemons */
    int pulse_fd;
    struct pulse pulse;
    int64_t started_ns;
    int64_t silent_ns;
    bool is_killed;
};

struct supervisor {
    sigset_t signals;
    sigset_t inherited_mask;
    struct supervised daemon;
    struct backoff restart;
    int64_t stop_by_ns; /* NEVER until it is asked to stop */
};

static void plan_restart(struct supervisor *supervisor, const char *cause) {
    backoff_extend(&supervisor->restart, clock_monotonic(), FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
    log_error("%s; trying again in %s", cause, units_duration(supervisor->restart.pause_ns).text);
}

static void become_daemon(const struct supervisor *supervisor, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    own_limit_go_first();
    sigprocmask(SIG_SETMASK, &supervisor->inherited_mask, NULL);
}

/* Returns the pulse's descriptor in the new daemon, and -1 in the supervisor. */
static int start_daemon(struct supervisor *supervisor) {
    pid_t parent = getpid();
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 ? fork() : -1;
    if (pid == 0) {
        close(ends[0]);
        become_daemon(supervisor, parent);
        return ends[1];
    }
    if (pid > 0) {
        supervisor->daemon =
            (struct supervised){pid, ends[0], {START_PATIENCE_NS, UINT64_MAX}, .started_ns = clock_monotonic()};
    } else {
        struct error err;
        error_system(&err, -errno, "cannot start the daemon");
        plan_restart(supervisor, err.text);
        close(ends[0]);
    }
    close(ends[1]);
    return -1;
}

static void note_end(struct supervisor *supervisor, int status) {
    if (supervisor->stop_by_ns != NEVER)
        exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
    if (clock_monotonic() - supervisor->daemon.started_ns > LONGEST_PAUSE_NS)
        supervisor->restart = (struct backoff){0};
    close(supervisor->daemon.pulse_fd);
    supervisor->daemon = (struct supervised){0};
    struct error cause;
    if (WIFEXITED(status))
        error_set(&cause, -ECHILD, "the daemon ended with status %d", WEXITSTATUS(status));
    else
        error_set(&cause, -ECHILD, "the daemon ended on signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    plan_restart(supervisor, cause.text);
}

/* The first process of a container also inherits the orphans. */
static void reap(struct supervisor *supervisor) {
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == supervisor->daemon.pid)
            note_end(supervisor, status);
}

static uint64_t anonymous_bytes(pid_t pid) {
    char path[32];
    char status[64 * KIB]; /* the list of groups comes first, and can be long */
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    procfs_read_text(AT_FDCWD, path, status, sizeof status);
    return (uint64_t)MAX(procfs_number(status, "RssAnon:"), 0) * KIB;
}

/* The kernel would kill the whole container for memory, so we must be first. */
static void watch(struct supervised *daemon, int64_t waited_ns) {
    daemon->silent_ns = pulse_receive(daemon->pulse_fd, &daemon->pulse) ? 0 : daemon->silent_ns + waited_ns;
    bool is_hung = daemon->silent_ns > daemon->pulse.patience_ns;
    if (!is_hung && anonymous_bytes(daemon->pid) <= daemon->pulse.most_bytes)
        return;
    kill(daemon->pid, SIGKILL);
    daemon->is_killed = true;
    if (is_hung)
        log_error("killing the daemon, which has been hung for %s", units_duration(daemon->pulse.patience_ns).text);
    else
        log_error("killing the daemon, which has taken more than %s",
                  units_bytes((int64_t)daemon->pulse.most_bytes).text);
}

static void take_signal(struct supervisor *supervisor, int number) {
    bool stops = number == SIGTERM || number == SIGINT;
    if (!stops && number != SIGHUP)
        return;
    if (supervisor->daemon.pid != 0)
        kill(supervisor->daemon.pid, number);
    else if (stops)
        exit(EXIT_SUCCESS);
    else
        supervisor->restart = (struct backoff){0}; /* the settings may have been mended */
    if (stops)
        supervisor->stop_by_ns = MIN(supervisor->stop_by_ns, clock_monotonic() + STOP_PATIENCE_NS);
}

static void take_turn(struct supervisor *supervisor) {
    int64_t before_ns = clock_monotonic();
    take_signal(supervisor, sigtimedwait(&supervisor->signals, NULL, &(struct timespec){.tv_nsec = LOOK_EVERY_NS}));
    reap(supervisor);
    int64_t now_ns = clock_monotonic();
    /* Time in which we were frozen too is not the daemon's fault. */
    if (supervisor->daemon.pid != 0 && !supervisor->daemon.is_killed)
        watch(&supervisor->daemon, MIN(now_ns - before_ns, 2 * LOOK_EVERY_NS));
    if (now_ns >= supervisor->stop_by_ns) {
        log_error("the daemon does not stop, and is killed");
        exit(EXIT_FAILURE);
    }
}

int supervisor_start(void) {
    static const int taken[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGTSTP, SIGPIPE};
    struct supervisor supervisor = {.stop_by_ns = NEVER};
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no child to wait for */
    sigemptyset(&supervisor.signals);
    for (size_t i = 0; i < ARRAY_LENGTH(taken); i++)
        sigaddset(&supervisor.signals, taken[i]);
    sigprocmask(SIG_BLOCK, &supervisor.signals, &supervisor.inherited_mask);
    for (;;) {
        bool is_due = supervisor.daemon.pid == 0 && backoff_is_over(&supervisor.restart, clock_monotonic());
        int pulse_fd = is_due ? start_daemon(&supervisor) : -1;
        if (pulse_fd >= 0)
            return pulse_fd;
        take_turn(&supervisor);
    }
}
