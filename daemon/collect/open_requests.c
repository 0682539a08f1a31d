#include "daemon/collect/open_requests.h"

#include "base/buffer.h"
#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

#define MAX_PATH_BYTES (2 * MIB)

enum { MAX_SEARCHED = 1024 }; /* for a displaced call, since each call that began before a burst asks for a search */

struct open_request *open_requests_add(struct open_requests *open, struct open_request request, const char *path) {
    if (open->count == OPEN_REQUESTS_MAX || map_find(&open->places, request.id) != NULL ||
        !ARRAY_RESERVE(open->items, open->capacity, open->count + 1) ||
        !map_put(&open->places, request.id, open->count))
        return NULL;
    request.path = path != NULL && open->path_bytes < MAX_PATH_BYTES ? strdup(path) : NULL;
    open->path_bytes += request.path != NULL ? strlen(request.path) : 0;
    open->outbound += request.is_outbound;
    open->items[open->count] = request;
    return &open->items[open->count++];
}

void open_requests_drop_path(struct open_requests *open, struct open_request *request) {
    open->path_bytes -= request->path != NULL ? strlen(request->path) : 0;
    free(request->path);
    request->path = NULL;
}

void open_requests_remove(struct open_requests *open, struct open_request *request) {
    open_requests_drop_path(open, request);
    open->outbound -= request->is_outbound;
    map_remove(&open->places, request->id);
    *request = open->items[--open->count];
    uint64_t *moved = map_find(&open->places, request->id);
    if (moved != NULL)
        *moved = (uint64_t)(request - open->items);
}

struct open_request *open_requests_find(const struct open_requests *open, uint64_t id) {
    const uint64_t *whole = map_find(&open->parts, id);
    const uint64_t *place = map_find(&open->places, whole != NULL ? *whole : id);
    return place != NULL ? &open->items[*place] : NULL;
}

void open_requests_add_part(struct open_requests *open, uint64_t id, uint64_t parent_id) {
    struct open_request *whole = open_requests_find(open, parent_id);
    if (whole == NULL || id == 0 || id == whole->id)
        return;
    if (open->parts.count >= OPEN_REQUESTS_MAX) /* a part that fails has no end */
        map_free(&open->parts);
    whole->has_parts = true;
    (void)map_put(&open->parts, id, whole->id);
}

struct open_request *open_requests_find_displaced(const struct open_requests *open, uint64_t parent_id) {
    struct open_request *oldest = NULL;
    for (size_t i = open->count; open->outbound > 0 && i-- > 0 && open->count - i <= MAX_SEARCHED;) {
        struct open_request *call = &open->items[i];
        if (call->is_outbound && !call->has_parts && call->parent_id == parent_id &&
            (oldest == NULL || call->start_ns < oldest->start_ns))
            oldest = call;
    }
    return oldest;
}

size_t open_requests_bytes(const struct open_requests *open) {
    return open->capacity * sizeof *open->items + open->path_bytes + map_bytes(&open->places) + map_bytes(&open->parts);
}

void open_requests_free(struct open_requests *open) {
    for (size_t i = 0; i < open->count; i++)
        free(open->items[i].path);
    free(open->items);
    map_free(&open->places);
    map_free(&open->parts);
    *open = (struct open_requests){0};
}
