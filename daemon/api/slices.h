/* The slices that requests are waiting for. One request can span several processes, each with a slice of its own. */
#ifndef DOTPROF_API_SLICES_H
#define DOTPROF_API_SLICES_H

#include "daemon/api/backend.h"
#include "daemon/http/routes.h"

#include <sys/queue.h>

struct process_choice;
struct settings;

enum { SLICE_KEY_SIZE = 400 };

struct slice_key_part {
    char text[65];
};

/* What a client calls its slice, at a length that fits a key. */
struct slice_key_part slice_key_part(const char *name);

struct slices {
    const struct api_backend *backend;
    LIST_HEAD(, slice_group) running;
    size_t count; /* of slices that are running or being encoded */
    size_t max_count;
    int64_t max_duration_ns;
    size_t merge_limit_bytes;
    uv_timer_t timer; /* looks for clients that have left */
};

struct slice_results {
    struct window_result **items; /* none is NULL */
    size_t count;                 /* at least 1 */
    size_t missing;               /* processes that gave none */
    unsigned types;
    size_t merge_limit_bytes;
};

struct slice_order {
    const struct process_choice *processes;
    unsigned types;
    int64_t duration_ns;
    /* Runs on the thread pool, and may change the results. */
    void (*encode)(const struct slice_results *results, struct http_reply *reply);
    char key[SLICE_KEY_SIZE]; /* names the slice for a later request; may be empty */
    bool takes_stacks;
};

void slices_init(struct slices *slices, uv_loop_t *loop, const struct api_backend *backend,
                 const struct settings *settings);

/* Cancels every slice, and answers its request. */
void slices_close(struct slices *slices);

/* Reads ?seconds= into `duration_ns`, which stays as it is without one. */
int slices_parse_duration(const struct slices *slices, const struct http_request *request, int64_t *duration_ns,
                          struct error *err);

/* Starts the slices, and answers the request when they end. After a failure the caller answers it. */
int slices_start(struct slices *slices, struct http_request *request, const struct slice_order *order,
                 struct error *err);

/* Ends the slices of this key early. False if there are none. */
bool slices_finish(struct slices *slices, const char *key);

/* For a client that asks "since my last request": starts slices that nobody waits for, and answers the request with
 * those that the last call with this key started. Returns 1 if there were such, 0 if not (the caller then answers the
 * request), or -errno. Slices that are not claimed within their duration are dropped. */
int slices_roll(struct slices *slices, struct http_request *request, const struct slice_order *order,
                struct error *err);

#endif
