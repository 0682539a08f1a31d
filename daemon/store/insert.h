/* Storing one window, or one life. */
#ifndef DOTPROF_STORE_INSERT_H
#define DOTPROF_STORE_INSERT_H

#include "base/buffer.h"
#include "daemon/format/pprof.h"
#include "daemon/profile/life.h"
#include "daemon/profile/window_result.h"
#include "daemon/store/database.h"

struct packed_profile {
    struct pprof_bytes pprof; /* no data for a type that was off, or is not yet packed */
    struct profile_info info;
    int64_t count;
    int64_t value;
    size_t stack_count;
};

/* A window on its way to the store. Packed, it takes a fraction of the memory, which lets a long outage be bridged. */
struct pending_window {
    struct pending_window *next;
    struct window_result *result;
    struct packed_profile packed[PROFILE_TYPE_COUNT];
    struct packed_dump {
        int64_t at_ns;
        struct buffer bytes;
    } dumps[WINDOW_MAX_DUMPS];
};

/* Takes ownership of the result, even if it fails for lack of memory and gives NULL. */
struct pending_window *pending_window_new(struct window_result *result);
void pending_window_free(struct pending_window *window);
size_t pending_window_bytes(const struct pending_window *window);

/* Encodes the profiles and the dumps that the result still has, and frees them. Returns 0 or -errno. */
int pending_window_pack(struct pending_window *window, struct error *err);

/* Adds a packed window within a transaction. One that is already there is not added again. */
void pending_window_insert(const struct pending_window *window, struct store *store);

/* Within a transaction. It replaces what was stored of that process. */
void life_insert(const struct process_life *life, struct store *store);

#endif
