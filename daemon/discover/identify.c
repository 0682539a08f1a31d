#include "daemon/discover/identify.h"

#include "base/text.h"
#include "daemon/proc/headroom_job.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

/* The steps: the headroom; ProcessInfo2, or else ProcessInfo; /proc, if the peer turns out to be there; the
 * environment, if /proc did not give it. */
struct identification {
    struct identify_call call;
    struct ipc_request *request;
    enum ipc_process_command command;
    struct ipc_process_info info;
    struct identified result;
    struct side_job *job; /* a look at /proc, while one is under way */
};

struct facts_job {
    struct identification *identification;
    pid_t pid;
    int code;
    struct process_facts facts;
};

static void identification_free(struct identification *identification) {
    ipc_endpoint_unref(identification->call.endpoint);
    free(identification);
}

static void finish(struct identification *identification, const struct error *failure) {
    struct identified *result = &identification->result;
    process_facts_take_info(&result->facts, &identification->info);
    result->cookie = identification->info.cookie;
    result->version = identification->info.version;
    text_copy(result->runtime, sizeof result->runtime, identification->info.runtime_version);
    identification->call.on_done(identification->call.context, failure == NULL ? result : NULL, failure);
    identification_free(identification);
}

static void on_reply(void *context, const struct ipc_reply *reply);

static bool ask(struct identification *identification, enum ipc_process_command command, struct error *err) {
    struct ipc_call call = {.loop = identification->call.loop,
                            .endpoint = identification->call.endpoint,
                            .timeout_ms = identification->call.timeout_ms,
                            .on_reply = on_reply,
                            .context = identification};
    identification->command = command;
    identification->request = ipc_request_process(&call, command, err);
    return identification->request != NULL;
}

static void ask_next(struct identification *identification, enum ipc_process_command command) {
    struct error err;
    if (!ask(identification, command, &err))
        finish(identification, &err);
}

static void complete_environment(struct identification *identification) {
    if (identification->result.facts.has_environment || identification->info.version.major == 0)
        finish(identification, NULL);
    else
        ask_next(identification, IPC_PROCESS_ENVIRONMENT);
}

static void read_facts(void *state) {
    struct facts_job *job = state;
    job->code = process_facts_read(&job->facts, job->pid);
    if (job->code == 0)
        process_facts_look_up_owners(&job->facts);
}

static void fail_to_read(struct identification *identification, int code) {
    struct error err;
    error_system(&err, code, "cannot read /proc");
    finish(identification, &err);
}

static void on_facts_read(void *state) {
    const struct facts_job *job = state;
    job->identification->job = NULL;
    if (job->code == 0)
        job->identification->result.facts = job->facts;
    if (job->code == 0 || job->code == -ESRCH || job->code == -EACCES || job->code == -EPERM) /* /proc can hide it */
        complete_environment(job->identification);
    else
        fail_to_read(job->identification, job->code);
}

static void complete_facts(struct identification *identification) {
    static const struct side_job_calls calls = {read_facts, on_facts_read, free};
    pid_t peer_pid = ipc_endpoint_peer_pid(identification->call.endpoint);
    if (identification->result.facts.pid != 0 || peer_pid == 0) {
        complete_environment(identification);
        return;
    }
    struct facts_job *job = malloc(sizeof *job);
    if (job != NULL) {
        *job = (struct facts_job){identification, .pid = peer_pid};
        identification->job = side_job_start(identification->call.loop, &calls, job);
    }
    if (identification->job == NULL)
        fail_to_read(identification, -ENOMEM);
}

static void on_reply(void *context, const struct ipc_reply *reply) {
    struct identification *identification = context;
    identification->request = NULL;
    int code = reply->error.code;
    bool refused = code == -ENOSYS || code == -EREMOTEIO;
    if (identification->command == IPC_PROCESS_ENVIRONMENT && (code == 0 || refused)) {
        process_facts_take_environment(&identification->result.facts, reply->environment.entries,
                                       reply->environment.size);
        finish(identification, NULL);
    } else if (code == 0) {
        identification->info = reply->info;
        complete_facts(identification);
    } else if (code != -ENOSYS) {
        finish(identification, &reply->error);
    } else if (identification->command == IPC_PROCESS_INFO_2) {
        ask_next(identification, IPC_PROCESS_INFO);
    } else {
        complete_facts(identification); /* .NET Core 3 knows neither */
    }
}

static void on_headroom(void *context, int code, const struct headroom *headroom) {
    struct identification *identification = context;
    identification->job = NULL;
    struct error err;
    if (code < 0) {
        fail_to_read(identification, code);
    } else if (headroom_check_connection(headroom, &err) < 0) {
        struct error reason;
        error_set(&reason, err.code, "dotprof holds back from connecting, because %s", err.text);
        finish(identification, &reason);
    } else {
        ask_next(identification, IPC_PROCESS_INFO_2);
    }
}

struct identification *identify_start(const struct identify_call *call, const struct process_facts *known,
                                      struct error *err) {
    struct identification *identification = calloc(1, sizeof *identification);
    if (identification == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    identification->call = *call;
    identification->result.facts = *known;
    ipc_endpoint_ref(call->endpoint);
    identification->job = headroom_job_start(call->loop, known->pid, false, on_headroom, identification);
    if (identification->job != NULL)
        return identification;
    error_out_of_memory(err);
    identification_free(identification);
    return NULL;
}

void identify_cancel(struct identification *identification) {
    if (identification == NULL)
        return;
    ipc_request_cancel(identification->request);
    side_job_abandon(identification->job);
    identification_free(identification);
}

static void add_label(struct process_identity *identity, const char *name, const char *value) {
    if (*value != '\0')
        (void)process_set_label(identity, name, value);
}

void identify_make_candidate(const struct identified *process, struct ipc_endpoint *endpoint,
                             const struct setting_labels *labels, struct candidate *candidate) {
    const struct process_facts *facts = &process->facts;
    *candidate = (struct candidate){.names = facts->names,
                                    .endpoint = endpoint,
                                    .proc_pid = facts->pid,
                                    .start_ticks = facts->start_ticks,
                                    .version = process->version,
                                    .aot = facts->aot};
    struct process_identity *identity = &candidate->identity;
    identity->pid = process_facts_shown_pid(facts);
    uint64_t start[] = {(uint64_t)identity->pid, facts->start_ticks};
    identity->instance = process->version.major > 0 ? XXH3_64bits(&process->cookie, sizeof process->cookie)
                                                    : XXH3_64bits(start, sizeof start);
    const char *service = *facts->names.service != '\0' ? facts->names.service : "dotnet";
    text_copy_distinct(identity->service, sizeof identity->service, service, strlen(service));
    text_copy(identity->runtime, sizeof identity->runtime, process->runtime);

    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    add_label(identity, "host", host);
    add_label(identity, "unit", facts->unit);
    add_label(identity, "container", facts->container);
    add_label(identity, "pod", facts->pod);
    add_label(identity, "namespace", facts->pod_namespace.name);
    for (size_t i = 0; i < labels->count; i++)
        add_label(identity, labels->items[i].name, labels->items[i].value);
}
