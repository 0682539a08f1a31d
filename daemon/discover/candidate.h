/* A .NET process that has answered us, with all that it takes to open sessions in it. */
#ifndef DOTPROF_DISCOVER_CANDIDATE_H
#define DOTPROF_DISCOVER_CANDIDATE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/proc/aot_image.h"
#include "daemon/profile/process.h"
#include "ipc/endpoint.h"
#include "ipc/messages.h"

#define CANDIDATE_NAME_SIZE 256

/* What a TARGET can call a process. Valid UTF-8; empty where unknown. */
struct candidate_names {
    char service[CANDIDATE_NAME_SIZE];  /* DOTPROF_SERVICE, OTEL_SERVICE_NAME, the entry assembly or the program */
    char assembly[CANDIDATE_NAME_SIZE]; /* the entry assembly */
    char program[CANDIDATE_NAME_SIZE];  /* "shop" for `dotnet /srv/shop.dll` and for `/srv/shop` */
};

/* Copies by assignment; a copy that outlives the original takes its own reference to the endpoint. */
struct candidate {
    uint64_t id; /* never used twice by one discovery */
    struct process_identity identity;
    struct candidate_names names;
    struct ipc_endpoint *endpoint;
    pid_t proc_pid;                /* under our /proc; 0 if we cannot see the process */
    uint64_t start_ticks;          /* as in procfs_stat; 0 if we cannot see the process */
    struct ipc_version version;    /* all zero on .NET Core 3, whose rundown tells it */
    const struct aot_release *aot; /* static; NULL unless a look at /proc has shown a Native AOT program */
    bool suspended;                /* start-up waits for select_target_resume, and no stream gives a byte until then */
};

/* Whether a TARGET fits: a pid, or one of the names, in any letter case, with or without a
 * folder and ".dll" or ".exe". "*", "?" and "[...]" work as in a shell. pid is the one that `ps` shows. */
bool candidate_matches(const char *pattern, pid_t pid, const struct candidate_names *names);

/* The pid that a TARGET is, or 0 for a name. */
pid_t candidate_parse_pid(const char *pattern);

/* "shop" for "/srv/shop.dll". */
void candidate_program_name(char name[CANDIDATE_NAME_SIZE], const char *path);

#endif
