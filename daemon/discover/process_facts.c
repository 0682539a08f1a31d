#include "daemon/discover/process_facts.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/proc/procfs.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_COMMAND_SIZE (16 * KIB)
#define MAX_ENVIRONMENT_SIZE (2 * MIB)
#define MAX_CGROUPS_SIZE (16 * KIB)
#define CONTAINER_ID_LENGTH 64
#define POD_ID_LENGTH 36

static void choose_service(struct process_facts *facts) {
    struct candidate_names *names = &facts->names;
    if (!facts->service_given)
        text_copy(names->service, sizeof names->service, *names->assembly != '\0' ? names->assembly : names->program);
}

static const char *next_text(const char *text) {
    return text + strlen(text) + 1;
}

/* In `dotnet [exec] [--option value]... shop.dll`, the assembly; in `dotnet run`, none. */
static const char *find_assembly(const char *word, const char *end) {
    for (; word < end; word = next_text(word)) {
        if (text_starts_with(word, "--") && next_text(word) < end)
            word = next_text(word);
        else if (strcmp(word, "exec") != 0)
            return strchr(word, '.') != NULL ? word : NULL;
    }
    return NULL;
}

void process_facts_take_command(struct process_facts *facts, const char *words, size_t size) {
    if (size == 0)
        return;
    const char *assembly = NULL;
    if (strcmp(text_base_name(words), "dotnet") == 0)
        assembly = find_assembly(next_text(words), words + size);
    facts->run_by_dotnet = assembly != NULL;
    candidate_program_name(facts->names.program, assembly != NULL ? assembly : words);
    choose_service(facts);

    size_t length = MIN(size - (words[size - 1] == '\0'), sizeof facts->command - 1);
    for (size_t i = 0; i < length; i++)
        facts->command[i] = (char)(words[i] == '\0' ? ' ' : words[i]);
    facts->command[length] = '\0';
    text_clean(facts->command);
}

/* NULL for a variable that is not set, or empty. */
static const char *find_variable(const char *entries, size_t size, const char *name) {
    size_t length = strlen(name);
    for (size_t at = 0; at < size; at += strlen(entries + at) + 1)
        if (strncmp(entries + at, name, length) == 0 && entries[at + length] == '=')
            return entries[at + length + 1] != '\0' ? entries + at + length + 1 : NULL;
    return NULL;
}

static void take_service(struct process_facts *facts, const char *value) {
    if (value == NULL || facts->service_given)
        return;
    value += strspn(value, " \t\r\n");
    size_t length = strlen(value);
    while (length > 0 && strchr(" \t\r\n", value[length - 1]) != NULL) /* as from a file saved with CRLF */
        length--;
    text_copy_distinct(facts->names.service, sizeof facts->names.service, value, length);
    facts->service_given = length > 0;
}

static const char *find_diagnostics_switch(const char *entries, size_t size) {
    static const char *const switches[] = {"DOTNET_EnableDiagnostics", "COMPlus_EnableDiagnostics",
                                           "DOTNET_EnableDiagnostics_IPC", "COMPlus_EnableDiagnostics_IPC"};
    for (size_t i = 0; i < ARRAY_LENGTH(switches); i++) {
        const char *value = find_variable(entries, size, switches[i]);
        char *end = NULL;
        if (value != NULL && strtoul(value, &end, 16) == 0 && end != value)
            return switches[i];
    }
    return NULL;
}

void process_facts_take_environment(struct process_facts *facts, const char *entries, size_t size) {
    facts->has_environment = true;
    take_service(facts, find_variable(entries, size, "DOTPROF_SERVICE"));
    take_service(facts, find_variable(entries, size, "OTEL_SERVICE_NAME"));
    choose_service(facts);

    const char *temp_dir = find_variable(entries, size, "TMPDIR");
    (void)snprintf(facts->temp_dir, sizeof facts->temp_dir, "%s", temp_dir != NULL ? temp_dir : "");
    facts->diagnostics_switch = find_diagnostics_switch(entries, size);

    if (find_variable(entries, size, "KUBERNETES_SERVICE_HOST") == NULL)
        return;
    const char *pod = find_variable(entries, size, "POD_NAME");
    if (pod == NULL)
        pod = find_variable(entries, size, "HOSTNAME");
    if (pod != NULL)
        text_copy(facts->pod, sizeof facts->pod, pod);
    const char *pod_namespace = find_variable(entries, size, "POD_NAMESPACE");
    if (pod_namespace != NULL)
        facts->pod_namespace = pod_namespace_parse(pod_namespace);
}

/* "ID", "docker-ID.scope", "cri-containerd-ID.scope", "crio-ID.scope", "libpod-ID.scope". */
static void take_container(struct process_facts *facts, const char *group) {
    for (const char *at = group; *at != '\0';) {
        size_t digits = strspn(at, "0123456789abcdef");
        if (digits == CONTAINER_ID_LENGTH)
            (void)snprintf(facts->container, sizeof facts->container, "%.*s", CONTAINER_ID_LENGTH, at);
        at += MAX(digits, 1);
    }
}

/* "podID", or "kubepods-burstable-podID.slice" with "_" for each "-" of the id. */
static void take_pod(struct process_facts *facts, const char *group) {
    for (const char *at = strstr(group, "pod"); at != NULL && *facts->pod == '\0'; at = strstr(at + 1, "pod")) {
        const char *id = at + strlen("pod");
        if (strspn(id, "0123456789abcdef-_") != POD_ID_LENGTH)
            continue;
        for (size_t i = 0; i < POD_ID_LENGTH; i++)
            facts->pod[i] = (char)(id[i] == '_' ? '-' : id[i]);
        facts->pod[POD_ID_LENGTH] = '\0';
    }
}

void process_facts_take_cgroups(struct process_facts *facts, const char *text) {
    for (const char *at = text; *at != '\0';) {
        size_t length = strcspn(at, "/\n");
        char group[256];
        (void)snprintf(group, sizeof group, "%.*s", (int)length, at);
        if (text_ends_with(group, ".service") && !text_starts_with(group, "user@")) /* a user's own systemd */
            text_copy(facts->unit, sizeof facts->unit, group);
        take_container(facts, group);
        take_pod(facts, group);
        at += MAX(length, 1);
    }
}

void process_facts_take_info(struct process_facts *facts, const struct ipc_process_info *info) {
    if (facts->inner_pid == 0 && info->pid <= INT32_MAX)
        facts->inner_pid = (pid_t)info->pid;
    if (*facts->command == '\0') {
        char words[sizeof info->command_line];
        size_t length = strlen(info->command_line);
        for (size_t i = 0; i <= length; i++)
            words[i] = (char)(info->command_line[i] == ' ' ? '\0' : info->command_line[i]);
        process_facts_take_command(facts, words, length);
    }
    text_copy(facts->names.assembly, sizeof facts->names.assembly, info->entry_assembly);
    choose_service(facts);
}

static void take_cgroup_file(struct process_facts *facts, const char *text, size_t size) {
    (void)size;
    process_facts_take_cgroups(facts, text);
}

int process_facts_read(struct process_facts *facts, pid_t pid) {
    static const struct {
        const char *name;
        size_t limit;
        void (*take)(struct process_facts *facts, const char *text, size_t size);
    } files[] = {{"cmdline", MAX_COMMAND_SIZE, process_facts_take_command},
                 {"environ", MAX_ENVIRONMENT_SIZE, process_facts_take_environment},
                 {"cgroup", MAX_CGROUPS_SIZE, take_cgroup_file}};

    struct procfs_stat stat;
    struct procfs_status status;
    int code = procfs_read_stat(pid, &stat);
    if (code == 0)
        code = procfs_read_status(pid, &status);
    if (code < 0)
        return code;
    *facts = (struct process_facts){
        .pid = pid, .inner_pid = status.inner_pid, .uid = status.uid, .has_uid = true, .start_ticks = stat.start_ticks};
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        char *text = NULL;
        size_t size = 0;
        code = procfs_read_file(pid, files[i].name, files[i].limit, &text, &size);
        if (code == 0)
            files[i].take(facts, text, size);
        free(text);
        if (error_is_shortage(code)) /* half the facts could give a wrong name */
            return code;
    }
    facts->aot = aot_image_release_of(pid);
    return 0;
}

void process_facts_look_up_owners(struct process_facts *facts) {
    struct passwd entry;
    struct passwd *found = NULL;
    char storage[4096];
    if (getpwuid_r(facts->uid, &entry, storage, sizeof storage, &found) == 0 && found != NULL)
        text_copy(facts->user, sizeof facts->user, found->pw_name);
    if (*facts->pod != '\0' && *facts->pod_namespace.name == '\0')
        facts->pod_namespace = pod_namespace_read(facts->pid);
}
