/* What is known of a process before any session: its names, its owner, and where it runs. */
#ifndef DOTPROF_DISCOVER_PROCESS_FACTS_H
#define DOTPROF_DISCOVER_PROCESS_FACTS_H

#include "daemon/discover/candidate.h"
#include "daemon/discover/pod_namespace.h"

#define FACTS_LABEL_SIZE 192

/* All zeros is a process of which nothing is known. All text but temp_dir is clean. */
struct process_facts {
    pid_t pid; /* under our /proc; 0 if we cannot see the process, and then start_ticks is unknown */
    pid_t inner_pid;
    uid_t uid;
    bool has_uid;
    uint64_t start_ticks;
    const struct aot_release *aot; /* static; NULL unless /proc shows a Native AOT program */

    struct candidate_names names;
    bool service_given;   /* by the environment, so the assembly's name does not replace it */
    bool run_by_dotnet;   /* `dotnet shop.dll`, where the program is the assembly; any other may have been renamed */
    bool has_environment; /* it could be read */
    char command[1024];   /* for rules only: it can hold secrets */
    char user[64];

    char unit[FACTS_LABEL_SIZE];
    char container[FACTS_LABEL_SIZE];
    char pod[FACTS_LABEL_SIZE];
    struct pod_namespace pod_namespace;

    char temp_dir[256];             /* TMPDIR, or empty */
    const char *diagnostics_switch; /* the variable that turns diagnostics off, or NULL; static */
};

/* From /proc; blocks. What we may not read stays unknown. Returns 0 or -errno. */
int process_facts_read(struct process_facts *facts, pid_t pid);

/* Fills in the user's name, and the namespace of a pod whose environment gave none; blocks, perhaps on the network. */
void process_facts_look_up_owners(struct process_facts *facts);

/* words and entries are texts that each end in a NUL, as in /proc. */
void process_facts_take_command(struct process_facts *facts, const char *words, size_t size);
void process_facts_take_environment(struct process_facts *facts, const char *entries, size_t size);

/* text is that of /proc/PID/cgroup. */
void process_facts_take_cgroups(struct process_facts *facts, const char *text);

void process_facts_take_info(struct process_facts *facts, const struct ipc_process_info *info);

/* The pid that users know it by. */
static inline pid_t process_facts_shown_pid(const struct process_facts *facts) {
    return facts->pid != 0 ? facts->pid : facts->inner_pid;
}

#endif
