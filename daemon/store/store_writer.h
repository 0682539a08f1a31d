/* The daemon's end of history. It lives on the loop and does all encoding and I/O on the thread pool, one job at a
 * time: storing windows in order, merging past hours, and retention. What cannot be stored now (a full disk) waits in
 * a bounded queue and is tried again. It logs each change of its health. */
#ifndef DOTPROF_STORE_STORE_WRITER_H
#define DOTPROF_STORE_STORE_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uv.h>

#include "daemon/store/retention.h"

struct error;
struct process_life;
struct store_writer;
struct window_result;

struct store_writer_options {
    const char *state_dir; /* created if missing; copied */
    struct store_retention retention;
    /* Optional. Called on the loop after one or more windows have been committed. */
    void (*on_stored)(void *context);
    void *context;
};

struct store_health {
    bool failing;      /* the last attempt to write failed */
    char reason[256];  /* why, while failing */
    char notice[256];  /* what else its owner should know, such as that the file was found damaged; or "" */
    int64_t oldest_ns; /* Unix time: how far back history reaches; 0 while it is empty */
    uint64_t size_bytes;
    uint64_t windows_stored; /* since the writer was opened, like the next */
    uint64_t windows_dropped;
    size_t windows_queued;
};

/* Blocks: call it at start-up, and before touching anything else in the folder, since it takes the lock that keeps a
 * second daemon out. A damaged database is set aside. Returns 0; -EBUSY if another daemon has the folder; -ENOTSUP
 * for a newer version's database, which is left untouched; or another -errno. A full disk is no failure here. */
int store_writer_open(uv_loop_t *loop, const struct store_writer_options *options, struct store_writer **writer,
                      struct error *err);

/* Takes ownership of the result. If the queue is full, its oldest window is dropped and counted. */
void store_writer_submit(struct store_writer *writer, struct window_result *result);

/* Copies the life. If too many wait, the oldest is dropped. */
void store_writer_submit_life(struct store_writer *writer, const struct process_life *life);

void store_writer_set_retention(struct store_writer *writer, const struct store_retention *retention);

/* For the windows that wait to be stored. */
void store_writer_set_memory_limit(struct store_writer *writer, size_t bytes);

/* Borrowed; it changes as the loop runs. */
const struct store_health *store_writer_health(const struct store_writer *writer);

/* Makes one last attempt to store what is queued, releases the lock, frees the writer, and then calls `on_closed`
 * (which may be NULL) on the loop. on_stored is not called any more. */
void store_writer_close(struct store_writer *writer, void (*on_closed)(void *context), void *context);

#endif
