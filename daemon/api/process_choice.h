/* Which processes a request is about. */
#ifndef DOTPROF_API_PROCESS_CHOICE_H
#define DOTPROF_API_PROCESS_CHOICE_H

#include "base/map.h"
#include "daemon/api/backend.h"
#include "daemon/http/routes.h"
#include "daemon/profile/process.h"

/* A process fits if it meets all that is given. The strings are borrowed from the request. */
struct selector {
    int pid; /* 0 for any */
    bool has_instance;
    uint64_t instance;
    const char *service; /* exact */
    const char *name;    /* a TARGET, as candidate_matches takes it */
};

/* Reads ?pid=, ?instance=, ?service=, and ?target=, which is a pid or a name. */
int selector_parse(const struct http_request *request, struct selector *selector, struct error *err);
bool selector_is_empty(const struct selector *selector);
bool selector_fits(const struct selector *selector, const struct process_status *status);

/* False for one that is only listed: waiting, unreachable or leaving. */
bool process_is_followed(const struct process_status *status);

struct chosen_process {
    uint64_t id;
    uint64_t instance;
    int pid;
    unsigned types;
    bool is_followed;
    char service[sizeof((struct process_identity *)0)->service];
};

struct process_choice {
    struct chosen_process *items; /* the caller frees it, after a failure too */
    size_t count;
};

enum choice_size { CHOOSE_PROCESS, CHOOSE_SERVICE };

/* Finds one process, or with CHOOSE_SERVICE also all those of a service that the selector names. Where any that fit
 * are followed, the others are left out. Fails with -ESRCH or -ENOTUNIQ, and a text that lists the choice. */
int process_choice_find(const struct api_backend *backend, const struct selector *selector, enum choice_size size,
                        struct process_choice *choice, struct error *err);

/* The same for the one process that a request's query selects. */
int process_choice_find_one(const struct api_backend *backend, const struct http_request *request, uint64_t *id,
                            struct error *err);

/* An instance as it appears in URLs and JSON. */
struct instance_text {
    char text[17];
};
struct instance_text instance_text(uint64_t instance);

/* Tells which processes share their pid with another, as those of two containers can. The caller frees the map. */
bool process_choice_count_pids(const struct api_backend *backend, struct map *counts);
bool process_choice_pid_is_shared(const struct map *counts, int pid);

#endif
