/* The requests and outbound calls in flight, by the hashes of the activity ids that their events bear. Pure. */
#ifndef DOTPROF_COLLECT_OPEN_REQUESTS_H
#define DOTPROF_COLLECT_OPEN_REQUESTS_H

#include "base/map.h"

enum { OPEN_REQUESTS_MAX = 32768 };

struct open_request {
    uint64_t id;
    uint64_t parent_id; /* of an outbound call: the request that makes it, or 0 */
    int64_t start_ns;
    int64_t answered_ns; /* when its status came, which is where ASP.NET Core ends its own measure; or 0 */
    const char *method;
    char *path;   /* owned, until it has a name; or NULL */
    uint32_t key; /* of its name */
    int status;   /* 0 until it is known */
    bool is_outbound;
    bool is_routed;
    bool has_failed;
    bool has_parts;
};

/* All zeros is empty. Pointers to items last until the next addition or removal. */
struct open_requests {
    struct open_request *items;
    size_t count;
    size_t capacity;
    size_t outbound;
    size_t path_bytes;
    struct map places; /* by id */
    struct map parts;  /* an activity within an outbound call -> the call's id */
};

/* Copies the path, or leaves it out if that would take too much. NULL past the limit, or without memory. */
struct open_request *open_requests_add(struct open_requests *open, struct open_request request, const char *path);
void open_requests_drop_path(struct open_requests *open, struct open_request *request);
void open_requests_remove(struct open_requests *open, struct open_request *request);

/* The one with that id, or that has a part with it. NULL if there is none. */
struct open_request *open_requests_find(const struct open_requests *open, uint64_t id);
void open_requests_add_part(struct open_requests *open, uint64_t id, uint64_t parent_id);

/* When a handler of HttpClient makes a call of its own, such as for a token, the runtime ends the outer call's
 * activity, whose further events then bear its parent's id. This finds that call. */
struct open_request *open_requests_find_displaced(const struct open_requests *open, uint64_t parent_id);

size_t open_requests_bytes(const struct open_requests *open);
void open_requests_free(struct open_requests *open);

#endif
