#include "daemon/discover/newcomers.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/side_job.h"
#include "daemon/discover/diagnostic_socket.h"
#include "daemon/proc/procfs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define HASTE_NS (6 * NS_PER_MINUTE)   /* Kubernetes waits up to five between restarts */
#define WATCHED_NS (3 * NS_PER_SECOND) /* for a script's `exec dotnet` */
#define FACTS_PATIENCE_NS (250 * NS_PER_MS)

enum {
    PAUSE_MS = 100,
    HASTY_PAUSE_MS = 20,
    /* These bound the work of one look in a storm of forks. */
    MAX_NEW_PIDS = 128,
    MAX_SUSPECTS = 64,
    MAX_FOUND = 8,
    MAX_CLOSE_LOOKS = 3, /* a runtime names its first threads at once */
};

/* A new process that may yet turn out to be .NET. */
struct suspect {
    pid_t pid;
    unsigned close_looks;
};

struct newcomer {
    struct process_facts facts;
    struct exit_watch watch;
};

struct newcomers {
    uv_timer_t timer;
    newcomer_callback *on_newcomer; /* NULL once closed */
    void *context;
    int64_t hasty_until_ns;
    unsigned holds; /* the timer, and a look in flight */

    /* The rest is the thread pool's during a look. */
    uv_work_t work;
    pid_t seen_pid;
    pid_t last_pid;
    struct suspect suspects[MAX_SUSPECTS];
    size_t suspect_count;
    struct newcomer found[MAX_FOUND];
    size_t found_count;
};

/* The latest pid that the kernel has handed out, or 0. */
static pid_t read_last_pid(void) {
    char text[128];
    (void)procfs_read_text(AT_FDCWD, "/proc/loadavg", text, sizeof text);
    const char *last = strrchr(text, ' ');
    int64_t pid = last != NULL ? procfs_number(last, "") : 0;
    return (pid_t)CLAMP(pid, 0, INT32_MAX - 1);
}

/* Threads take pids too, but only a process has a pidfd. */
static bool is_process(pid_t pid) {
    struct exit_watch watch = exit_watch_open(pid, 0);
    bool has_pidfd = watch.pidfd >= 0;
    exit_watch_close(&watch);
    return has_pidfd;
}

static void add_suspects(struct newcomers *newcomers) {
    pid_t seen = newcomers->seen_pid <= newcomers->last_pid ? newcomers->seen_pid : 0; /* pids wrap */
    for (pid_t pid = MAX(seen, newcomers->last_pid - MAX_NEW_PIDS) + 1; pid <= newcomers->last_pid; pid++)
        if (newcomers->suspect_count < MAX_SUSPECTS && is_process(pid))
            newcomers->suspects[newcomers->suspect_count++] = (struct suspect){pid, 0};
    newcomers->seen_pid = newcomers->last_pid;
}

static void read_facts(void *state) {
    struct process_facts *facts = state;
    if (process_facts_read(facts, facts->pid) == 0)
        process_facts_look_up_owners(facts);
    else
        facts->pid = 0;
}

/* A process's command line can take for ever to read. One that is exiting has none, and is not to be named. */
static void add_found(struct newcomers *newcomers, pid_t pid, uint64_t start_ticks) {
    static const struct side_job_calls calls = {read_facts, NULL, free};
    struct process_facts *facts = calloc(1, sizeof *facts);
    if (facts == NULL)
        return;
    facts->pid = pid;
    struct exit_watch watch = exit_watch_open(pid, start_ticks);
    struct side_job *job = side_job_start(NULL, &calls, facts);
    if (job != NULL && side_job_wait(job, FACTS_PATIENCE_NS) && facts->pid == pid &&
        facts->start_ticks == start_ticks && facts->names.program[0] != '\0')
        newcomers->found[newcomers->found_count++] = (struct newcomer){*facts, watch};
    else
        exit_watch_close(&watch);
    side_job_abandon(job);
}

/* Returns whether it is still a suspect. */
static bool examine(struct newcomers *newcomers, struct suspect *suspect) {
    struct procfs_stat stat;
    if (procfs_read_stat(suspect->pid, &stat) < 0 || stat.kernel_thread || stat.state == 'Z' ||
        procfs_age_ns(stat.start_ticks) > WATCHED_NS)
        return false;
    if (stat.thread_count <= 1 || newcomers->found_count == MAX_FOUND)
        return true;
    if (!diagnostic_socket_expected(&(struct process_facts){.pid = suspect->pid}, false))
        return ++suspect->close_looks < MAX_CLOSE_LOOKS;
    add_found(newcomers, suspect->pid, stat.start_ticks);
    return false;
}

static void look(uv_work_t *work) {
    struct newcomers *newcomers = work->data;
    add_suspects(newcomers);
    size_t kept = 0;
    for (size_t i = 0; i < newcomers->suspect_count; i++)
        if (examine(newcomers, &newcomers->suspects[i]))
            newcomers->suspects[kept++] = newcomers->suspects[i];
    newcomers->suspect_count = kept;
}

static void release(struct newcomers *newcomers) {
    if (--newcomers->holds == 0)
        free(newcomers);
}

static void on_timer(uv_timer_t *timer);

static void pause_for_next(struct newcomers *newcomers) {
    uv_timer_start(&newcomers->timer, on_timer,
                   clock_monotonic() < newcomers->hasty_until_ns ? HASTY_PAUSE_MS : PAUSE_MS, 0);
}

static void on_looked(uv_work_t *work, int status) {
    (void)status;
    struct newcomers *newcomers = work->data;
    for (struct newcomer *found = newcomers->found; found < newcomers->found + newcomers->found_count; found++) {
        if (newcomers->on_newcomer != NULL)
            newcomers->on_newcomer(newcomers->context, &found->facts, &found->watch);
        exit_watch_close(&found->watch);
    }
    newcomers->found_count = 0;
    if (newcomers->on_newcomer != NULL)
        pause_for_next(newcomers);
    release(newcomers);
}

static void on_timer(uv_timer_t *timer) {
    struct newcomers *newcomers = timer->data;
    pid_t last_pid = read_last_pid();
    newcomers->last_pid = last_pid != 0 ? last_pid : newcomers->seen_pid;
    if (newcomers->last_pid == newcomers->seen_pid && newcomers->suspect_count == 0) {
        pause_for_next(newcomers);
        return;
    }
    newcomers->holds++;
    uv_queue_work(timer->loop, &newcomers->work, look, on_looked);
}

struct newcomers *newcomers_start(uv_loop_t *loop, newcomer_callback *on_newcomer, void *context) {
    struct newcomers *newcomers = calloc(1, sizeof *newcomers);
    if (newcomers == NULL)
        return NULL;
    newcomers->on_newcomer = on_newcomer;
    newcomers->context = context;
    newcomers->holds = 1;
    newcomers->timer.data = newcomers->work.data = newcomers;
    uv_timer_init(loop, &newcomers->timer);
    uv_timer_start(&newcomers->timer, on_timer, 0, 0);
    return newcomers;
}

void newcomers_hasten(struct newcomers *newcomers) {
    if (newcomers != NULL)
        newcomers->hasty_until_ns = clock_monotonic() + HASTE_NS;
}

static void on_timer_closed(uv_handle_t *timer) {
    release(timer->data);
}

void newcomers_close(struct newcomers *newcomers) {
    if (newcomers == NULL)
        return;
    newcomers->on_newcomer = NULL;
    uv_close((uv_handle_t *)&newcomers->timer, on_timer_closed);
}
