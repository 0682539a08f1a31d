#include "daemon/discover/discovery.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/socket_keeper.h"
#include "daemon/discover/identify.h"
#include "daemon/discover/newcomers.h"
#include "daemon/discover/rules.h"
#include "ipc/port.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_LEADS 8192
#define SCAN_PAUSE_MS 1000
#define STARTING_SCAN_PAUSE_MS 20
#define LONGEST_SCAN_PAUSE_MS 10000
#define SCAN_COST_FACTOR 100 /* the pause against a scan's CPU time, so that huge folders cost 1% of a core */
#define PATIENCE_MS 5000
#define SURVEY_PATIENCE_MS 2000
#define FIRST_RETRY_NS NS_PER_SECOND
#define LONGEST_RETRY_NS (30 * NS_PER_SECOND)
#define LONGEST_LOOK_RETRY_NS (4 * NS_PER_SECOND) /* a look at its limits costs a process nothing */
#define RESUME_GRACE_NS (250 * NS_PER_MS)         /* a runtime knows its assembly only once it has started */
#define PORT_PATIENCE_NS (2 * NS_PER_SECOND)      /* a runtime tries its port twice a second */

enum report { REPORT_NONE, REPORT_FOUND, REPORT_UNREACHABLE };

/* One way in which a process has shown itself. Several can lead to the same process. */
struct lead {
    struct discovery *discovery;
    struct lead *next;
    uint64_t source; /* the scanner's; 0 for the port */
    uint64_t socket_key;
    struct ipc_endpoint *endpoint; /* NULL if there is no way in */
    struct identified process;     /* only its facts, until identified */
    bool identified;
    struct identification *identification;
    struct error problem; /* code 0 while there is none */
    struct backoff retry; /* of asking the runtime */
    int64_t port_due_ns;  /* until then, the process may yet come to the port */
    enum report report;   /* what the listener knows, under id */
    int reported_code;
    uint64_t id;
};

struct discovery {
    struct discovery_options options;
    char **targets;
    struct discovery_listener listener;
    struct discovery_rules rules;
    struct lead *leads;
    size_t lead_count;
    uint64_t last_id;
    struct ipc_port *port;
    char port_path[SETTINGS_TEXT_SIZE];
    struct socket_keeper *port_keeper;
    struct newcomers *newcomers; /* NULL unless they are wanted */

    uv_timer_t timer;
    uv_work_t work;
    struct scanner *scanner; /* this and the next three belong to the thread pool while scanning */
    struct scan_scope scope;
    struct scan scan;
    int64_t scan_cpu_ns[2]; /* of the last two */
    int warned_code;
    bool first_scan_done;
    bool settled;
    bool closed;
    unsigned holds; /* the timer, and a scan in flight */
};

static void lead_free(struct lead *lead) {
    ipc_endpoint_unref(lead->endpoint);
    free(lead);
}

/* Leads outlive discovery_close until here, since a listener may call that while we walk them. */
static void release(struct discovery *discovery) {
    if (--discovery->holds > 0)
        return;
    for (struct lead *lead = discovery->leads, *next = NULL; lead != NULL; lead = next) {
        next = lead->next;
        lead_free(lead);
    }
    scan_clear(&discovery->scan);
    scanner_free(discovery->scanner);
    free(discovery->targets);
    free(discovery);
}

static void withdraw(struct lead *lead) {
    const struct discovery *discovery = lead->discovery;
    bool was_reported = lead->report != REPORT_NONE;
    lead->report = REPORT_NONE;
    if (was_reported && !discovery->closed && discovery->listener.on_gone != NULL)
        discovery->listener.on_gone(discovery->listener.context, lead->id);
}

static void report_found(struct lead *lead) {
    struct discovery *discovery = lead->discovery;
    withdraw(lead);
    if (discovery->closed)
        return;
    struct candidate candidate;
    identify_make_candidate(&lead->process, lead->endpoint, &discovery->rules.settings.labels, &candidate);
    candidate.id = lead->id = ++discovery->last_id;
    lead->report = REPORT_FOUND;
    discovery->listener.on_found(discovery->listener.context, &candidate);
}

static void report_unreachable(struct lead *lead) {
    struct discovery *discovery = lead->discovery;
    if (lead->report == REPORT_UNREACHABLE && lead->reported_code == lead->problem.code)
        return;
    if (lead->report == REPORT_NONE)
        lead->id = ++discovery->last_id;
    lead->report = REPORT_UNREACHABLE;
    lead->reported_code = lead->problem.code;
    const struct process_facts *facts = &lead->process.facts;
    struct unreachable process = {
        .id = lead->id, .pid = process_facts_shown_pid(facts), .names = facts->names, .reason = lead->problem};
    if (discovery->listener.on_unreachable != NULL)
        discovery->listener.on_unreachable(discovery->listener.context, &process);
}

static bool same_process(const struct lead *lead, const struct lead *found) {
    const struct identified *ours = &lead->process;
    const struct identified *theirs = &found->process;
    if (ours->facts.pid != 0 || theirs->facts.pid != 0)
        return ours->facts.pid == theirs->facts.pid;
    if (lead->identified)
        return ours->version.major > 0 && memcmp(&ours->cookie, &theirs->cookie, sizeof ours->cookie) == 0;
    /* A socket that we may not use, beside the port that the same process has come to. */
    return lead->endpoint == NULL && found->source == 0 && ours->facts.inner_pid == theirs->facts.inner_pid;
}

static bool found_another_way(const struct lead *lead) {
    for (const struct lead *other = lead->discovery->leads; other != NULL; other = other->next)
        if (other != lead && other->report == REPORT_FOUND && same_process(lead, other))
            return true;
    return false;
}

/* A way in that is barred is no news while the process may still be reached by another. */
static bool may_be_found_another_way(const struct lead *lead) {
    const struct discovery *discovery = lead->discovery;
    if (lead->report != REPORT_NONE)
        return false;
    for (const struct lead *other = discovery->leads; other != NULL; other = other->next)
        if (other != lead && other->endpoint != NULL && !other->identified && other->problem.code == 0 &&
            other->source == 0 && other->process.facts.inner_pid == lead->process.facts.inner_pid)
            return true;
    return discovery->port != NULL && lead->source != 0 && clock_monotonic() < lead->port_due_ns;
}

static void put_off(struct lead *lead, const struct error *problem) {
    bool is_brief = problem->code == -EBUSY || error_is_shortage(problem->code);
    backoff_extend(&lead->retry, clock_monotonic(), FIRST_RETRY_NS,
                   is_brief ? LONGEST_LOOK_RETRY_NS : LONGEST_RETRY_NS);
    if (problem->code != -ESRCH) /* the next scan drops it */
        lead->problem = *problem;
}

static void on_identified(void *context, const struct identified *process, const struct error *failure);

static void ask(struct lead *lead) {
    const struct discovery *discovery = lead->discovery;
    struct identify_call call = {.loop = discovery->timer.loop,
                                 .endpoint = lead->endpoint,
                                 .timeout_ms = discovery->options.survey ? SURVEY_PATIENCE_MS : PATIENCE_MS,
                                 .on_done = on_identified,
                                 .context = lead};
    struct error err;
    lead->identification = identify_start(&call, &lead->process.facts, &err);
    if (lead->identification == NULL)
        put_off(lead, &err);
}

/* Brings what the listener knows of a lead in line with what we know, and asks the runtime if that is due. */
static void review(struct lead *lead) {
    struct discovery *discovery = lead->discovery;
    if (discovery->closed || lead->identification != NULL)
        return;
    enum verdict verdict = discovery_rules_judge(&discovery->rules, &lead->process.facts, lead->identified);
    if (verdict == VERDICT_UNWANTED || (lead->report != REPORT_FOUND && found_another_way(lead))) {
        withdraw(lead);
        lead->port_due_ns = clock_monotonic() + PORT_PATIENCE_NS; /* as a process ends, its port can go first */
    } else if (lead->identified) {
        if (lead->report != REPORT_FOUND)
            report_found(lead);
    } else {
        if (lead->endpoint != NULL && backoff_is_over(&lead->retry, clock_monotonic()))
            ask(lead);
        if (lead->problem.code != 0 && (verdict == VERDICT_WANTED || lead->process.facts.pid == 0) &&
            !may_be_found_another_way(lead))
            report_unreachable(lead);
    }
}

static void warn_of_absent_targets(const struct discovery *discovery) {
    for (size_t i = 0; i < discovery->options.target_count; i++) {
        const char *target = discovery->options.targets[i];
        bool seen = false;
        for (const struct lead *lead = discovery->leads; lead != NULL; lead = lead->next)
            seen |=
                candidate_matches(target, process_facts_shown_pid(&lead->process.facts), &lead->process.facts.names);
        if (!seen)
            log_warn("no .NET process fits \"%s\" so far; `dotprof ps` lists those that run", target);
    }
}

static void settle_if_due(struct discovery *discovery) {
    if (discovery->closed || discovery->settled || !discovery->first_scan_done)
        return;
    for (const struct lead *lead = discovery->leads; lead != NULL; lead = lead->next)
        if (lead->identification != NULL && lead->retry.pause_ns == 0)
            return;
    discovery->settled = true;
    if (!discovery->options.survey)
        warn_of_absent_targets(discovery);
    if (discovery->listener.on_settled != NULL)
        discovery->listener.on_settled(discovery->listener.context);
}

static void on_identified(void *context, const struct identified *process, const struct error *failure) {
    struct lead *lead = context;
    lead->identification = NULL;
    lead->identified = process != NULL;
    if (process != NULL)
        lead->process = *process;
    else
        put_off(lead, failure);
    review(lead);
    settle_if_due(lead->discovery);
}

static struct lead *lead_add(struct discovery *discovery) {
    struct lead *lead = discovery->lead_count < MAX_LEADS ? calloc(1, sizeof *lead) : NULL;
    if (lead == NULL)
        return NULL;
    struct lead **link = &discovery->leads;
    while (*link != NULL)
        link = &(*link)->next;
    *link = lead;
    lead->discovery = discovery;
    lead->port_due_ns = clock_monotonic() + PORT_PATIENCE_NS;
    discovery->lead_count++;
    return lead;
}

static bool on_port_runtime(void *context, const struct ipc_port_runtime *runtime) {
    struct discovery *discovery = context;
    struct lead *lead = lead_add(discovery);
    if (lead != NULL) {
        lead->endpoint = ipc_endpoint_ref(runtime->endpoint);
        lead->process.facts.inner_pid = (pid_t)MIN(runtime->advertise.pid, INT32_MAX);
        lead->retry.until_ns = clock_monotonic() + MAX(discovery->rules.scope.min_age_ns, RESUME_GRACE_NS);
    }
    return false;
}

static struct lead *find_lead(const struct discovery *discovery, const struct sighting *sighting) {
    for (struct lead *lead = discovery->leads; lead != NULL; lead = lead->next) {
        /* Processes with one inner pid and one /tmp can be led to the same socket; its listener tells whose it is. */
        bool other_process = sighting->facts.pid != 0 && lead->process.facts.pid != 0;
        if (lead->source == sighting->source ||
            (!other_process && sighting->socket.key != 0 && lead->socket_key == sighting->socket.key))
            return lead;
    }
    return NULL;
}

/* Its program says all that there is to know, and the process is sent nothing. */
static void take_silent(struct lead *lead, int pidfd) {
    struct identified *process = &lead->process;
    const uint64_t start[] = {(uint64_t)process->facts.pid, process->facts.start_ticks};
    _Static_assert(sizeof start == sizeof process->cookie, "it stands in for that");
    memcpy(&process->cookie, start, sizeof start);
    process->version = (struct ipc_version){.major = process->facts.aot->runtime_major};
    (void)snprintf(process->runtime, sizeof process->runtime, "%d.0", process->facts.aot->runtime_major);
    lead->endpoint = ipc_endpoint_for_silent(pidfd, process->facts.pid);
    lead->identified = lead->endpoint != NULL;
}

static void take_sighting(struct discovery *discovery, struct sighting *sighting) {
    struct lead *lead = find_lead(discovery, sighting);
    if (lead != NULL && (lead->endpoint != NULL || (lead->source != sighting->source && sighting->socket.fd < 0)))
        return;
    if (lead == NULL)
        lead = lead_add(discovery);
    if (lead == NULL)
        return;
    lead->source = sighting->source;
    lead->socket_key = sighting->socket.key;
    lead->process.facts = sighting->facts;
    lead->problem = sighting->problem;
    if (sighting->is_silent)
        take_silent(lead, sighting->socket.fd);
    else if (sighting->socket.fd >= 0)
        lead->endpoint = ipc_endpoint_for_socket(sighting->socket.fd, sighting->facts.pid);
    sighting->socket.fd = -1;
}

static void drop_ended(struct discovery *discovery) {
    for (struct lead **link = &discovery->leads; *link != NULL && !discovery->closed;) {
        struct lead *lead = *link;
        if (lead->endpoint != NULL ? !ipc_endpoint_is_gone(lead->endpoint)
                                   : scanner_still_sees(discovery->scanner, lead->source)) {
            link = &lead->next;
            continue;
        }
        *link = lead->next;
        discovery->lead_count--;
        scanner_forget(discovery->scanner, lead->source); /* after an exec, the pid may be a new runtime's */
        identify_cancel(lead->identification);
        withdraw(lead);
        lead_free(lead);
    }
}

static uint64_t pause_after_scan(const struct discovery *discovery) {
    if (discovery->scan.starting && !discovery->settled)
        return STARTING_SCAN_PAUSE_MS;
    int64_t cost_ns = MIN(discovery->scan_cpu_ns[0], discovery->scan_cpu_ns[1]);
    return (uint64_t)CLAMP(SCAN_COST_FACTOR * cost_ns / NS_PER_MS, SCAN_PAUSE_MS, LONGEST_SCAN_PAUSE_MS);
}

static void start_scan(uv_timer_t *timer);

static void take_scan(struct discovery *discovery) {
    struct scan *scan = &discovery->scan;
    uv_timer_start(&discovery->timer, start_scan, pause_after_scan(discovery), 0);
    if (scan->failure.code != 0 && scan->failure.code != discovery->warned_code)
        log_warn("%s", scan->failure.text);
    discovery->warned_code = scan->failure.code;
    discovery->first_scan_done |= !scan->starting;

    drop_ended(discovery);
    for (size_t i = 0; i < scan->count; i++)
        take_sighting(discovery, &scan->sightings[i]);
    scan_clear(scan);
    for (struct lead *lead = discovery->leads; lead != NULL; lead = lead->next)
        review(lead);
    settle_if_due(discovery);
}

static void on_scanned(uv_work_t *work, int status) {
    (void)status;
    struct discovery *discovery = work->data;
    if (!discovery->closed)
        take_scan(discovery);
    release(discovery);
}

static void scan_on_pool(uv_work_t *work) {
    struct discovery *discovery = work->data;
    int64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    scanner_scan(discovery->scanner, &discovery->scope, &discovery->scan);
    discovery->scan_cpu_ns[1] = discovery->scan_cpu_ns[0];
    discovery->scan_cpu_ns[0] = clock_read(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void start_scan(uv_timer_t *timer) {
    struct discovery *discovery = timer->data;
    discovery->scope = discovery->rules.scope;
    discovery->holds++;
    uv_queue_work(timer->loop, &discovery->work, scan_on_pool, on_scanned);
}

static void on_newcomer(void *context, const struct process_facts *facts, struct exit_watch *watch) {
    const struct discovery *discovery = context;
    if (discovery_rules_judge(&discovery->rules, facts, true) != VERDICT_WANTED)
        return;
    struct candidate candidate;
    identify_make_candidate(&(struct identified){.facts = *facts}, NULL, &discovery->rules.settings.labels, &candidate);
    discovery->listener.on_newcomer(discovery->listener.context, &candidate, watch);
}

static void watch_newcomers(struct discovery *discovery) {
    const struct discovery_rules *rules = &discovery->rules;
    if (discovery->closed || discovery->listener.on_newcomer == NULL || !rules->settings.vitals || !rules->scope.proc ||
        scan_scope_is_pids(&rules->scope)) {
        newcomers_close(discovery->newcomers);
        discovery->newcomers = NULL;
    } else if (discovery->newcomers == NULL) {
        discovery->newcomers = newcomers_start(discovery->timer.loop, on_newcomer, discovery);
    }
}

void discovery_expect_restart(struct discovery *discovery) {
    newcomers_hasten(discovery->newcomers);
}

static int listen_again(const char *path) {
    struct error ignored; /* it is tried again */
    return ipc_port_listen(path, &ignored);
}

static void on_new_port(void *port, int fd) {
    ipc_port_replace_listener(port, fd);
}

static int open_port(struct discovery *discovery, const char *path, struct error *err) {
    int fd = ipc_port_listen(path, err);
    if (fd < 0)
        return fd;
    (void)snprintf(discovery->port_path, sizeof discovery->port_path, "%s", path);
    struct ipc_port_owner owner = {.on_runtime = on_port_runtime, .context = discovery};
    discovery->port = ipc_port_new(discovery->timer.loop, fd, &owner, err);
    if (discovery->port == NULL)
        return err->code;
    struct socket_keeper_calls calls = {listen_again, on_new_port, discovery->port};
    discovery->port_keeper = socket_keeper_start(discovery->timer.loop, path, &calls);
    return 0;
}

/* A scan can still be reading them after discovery_close. One block holds the pointers and then the texts. */
static char **copy_targets(const struct discovery_options *options) {
    size_t size = (options->target_count + 1) * sizeof(char *);
    for (size_t i = 0; i < options->target_count; i++)
        size += strlen(options->targets[i]) + 1;
    char **targets = malloc(size);
    if (targets == NULL)
        return NULL;
    char *text = (char *)(targets + options->target_count);
    for (size_t i = 0; i < options->target_count; i++) {
        targets[i] = text;
        text = stpcpy(text, options->targets[i]) + 1;
    }
    return targets;
}

struct discovery *discovery_start(uv_loop_t *loop, const struct discovery_options *options,
                                  const struct discovery_listener *listener, struct error *err) {
    struct discovery *discovery = calloc(1, sizeof *discovery);
    if (discovery == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    discovery->options = *options;
    discovery->targets = copy_targets(options);
    discovery->options.targets = (const char *const *)discovery->targets;
    discovery->listener = *listener;
    discovery->holds = 1;
    discovery->timer.data = discovery->work.data = discovery;
    uv_timer_init(loop, &discovery->timer);
    discovery_configure(discovery, options->settings);

    discovery->scanner = scanner_new();
    int code = discovery->scanner != NULL && discovery->targets != NULL ? 0 : error_out_of_memory(err);
    if (code == 0 && !options->survey && *options->settings->diagnostic_port != '\0')
        code = open_port(discovery, options->settings->diagnostic_port, err);
    if (code < 0) {
        discovery_close(discovery);
        return NULL;
    }
    start_scan(&discovery->timer);
    return discovery;
}

void discovery_configure(struct discovery *discovery, const struct settings *settings) {
    struct discovery_options options = discovery->options;
    options.settings = settings;
    discovery_rules_init(&discovery->rules, &options);
    if (discovery->targets != NULL)
        watch_newcomers(discovery);
}

static void on_timer_closed(uv_handle_t *handle) {
    release(handle->data);
}

void discovery_close(struct discovery *discovery) {
    if (discovery == NULL || discovery->closed)
        return;
    discovery->closed = true;
    watch_newcomers(discovery);
    for (struct lead *lead = discovery->leads; lead != NULL; lead = lead->next) {
        identify_cancel(lead->identification);
        lead->identification = NULL;
    }
    socket_keeper_stop(discovery->port_keeper);
    if (*discovery->port_path != '\0')
        unlink(discovery->port_path);
    ipc_port_close(discovery->port);
    uv_close((uv_handle_t *)&discovery->timer, on_timer_closed);
}
