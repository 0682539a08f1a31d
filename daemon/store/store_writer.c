#include "daemon/store/store_writer.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/store/disk.h"
#include "daemon/store/folder.h"
#include "daemon/store/hours.h"
#include "daemon/store/insert.h"
#include "daemon/store/retention.h"

/* While the disk fails or hangs, the queue is a cost that lasts. Otherwise it only has to hold the moment when the
 * windows of all processes close together. */
#define OUTAGE_QUEUE_BYTES (32 * MIB)
#define QUEUE_BYTES (256 * MIB)
#define MERGE_RETRY_NS NS_PER_MINUTE
#define HUNG_AFTER_NS (5 * NS_PER_SECOND)

enum { RETRY_MS = 1000, UPKEEP_MS = 5000, WINDOWS_PER_COMMIT = 16, MAX_WAITING_LIVES = 1024 };

struct window_list {
    struct pending_window *first;
    struct pending_window *last;
    size_t count;
    size_t bytes;
};

/* One for each process, the oldest first. */
struct life_list {
    struct process_life *items;
    size_t count;
    size_t capacity;
};

/* All that the thread pool touches. The loop leaves it alone while it runs. */
struct job {
    uv_work_t request;
    struct store_folder folder;
    struct store_retention retention;
    struct retention_plan plan;
    struct window_list windows; /* afterwards, those that could not be stored */
    struct life_list lives;     /* likewise */
    bool with_upkeep;
    bool more_upkeep;
    int64_t next_merge_ns;
    size_t stored;
    struct error error;
    struct store_health extent; /* only the fields that describe the file */
};

struct store_writer {
    uv_timer_t timer;
    struct store_writer_options options;
    struct store_health health;
    struct window_list queue;
    struct life_list lives;
    size_t queue_limit_bytes;
    struct job job;
    int64_t job_started_ns; /* 0 while none runs */
    bool dropping;          /* and has said so */
    bool retention_changed; /* since the job began */
    bool closing;
    void (*on_closed)(void *context);
    void *closed_context;
};

static void list_append(struct window_list *list, struct pending_window *window) {
    window->next = NULL;
    *(list->first != NULL ? &list->last->next : &list->first) = window;
    list->last = window;
    list->count++;
    list->bytes += pending_window_bytes(window);
}

static struct pending_window *list_take(struct window_list *list) {
    struct pending_window *window = list->first;
    list->first = window->next;
    list->count--;
    list->bytes -= pending_window_bytes(window);
    return window;
}

static void list_move(struct window_list *to, struct window_list *from) {
    while (from->first != NULL)
        list_append(to, list_take(from));
}

static bool is_same_process(const struct process_identity *a, const struct process_identity *b) {
    return a->instance == b->instance && a->pid == b->pid;
}

static void add_life(struct life_list *list, const struct process_life *life) {
    size_t place = 0;
    while (place < list->count && !is_same_process(&list->items[place].process, &life->process))
        place++;
    if (place == MAX_WAITING_LIVES)
        memmove(list->items, list->items + 1, (place = --list->count) * sizeof *life);
    if (!ARRAY_RESERVE(list->items, list->capacity, place + 1))
        return;
    list->items[place] = *life;
    list->count = MAX(list->count, place + 1);
}

static void clear_lives(struct life_list *list) {
    free(list->items);
    *list = (struct life_list){0};
}

static int pack_windows(struct job *job) {
    int rc = 0;
    job->windows.bytes = 0;
    for (struct pending_window *window = job->windows.first; window != NULL; window = window->next) {
        if (rc == 0)
            rc = pending_window_pack(window, &job->error);
        job->windows.bytes += pending_window_bytes(window);
    }
    return rc;
}

static bool has_more_to_store(const struct job *job) {
    return job->windows.first != NULL || job->lives.count > 0;
}

/* With all the lives. */
static int commit_windows(struct job *job, size_t most) {
    struct store *store = job->folder.store;
    size_t count = 0;
    database_begin(store);
    for (struct pending_window *at = job->windows.first; at != NULL && count < most; at = at->next, count++)
        pending_window_insert(at, store);
    for (size_t i = 0; i < job->lives.count; i++)
        life_insert(&job->lives.items[i], store);
    int rc = disk_commit(store, &job->error);
    if (rc == 0)
        clear_lives(&job->lives);
    for (; rc == 0 && count > 0 && job->windows.first != NULL; count--, job->stored++)
        pending_window_free(list_take(&job->windows));
    return rc;
}

/* True if it merged something. A merge that fails is no outage, but it is too costly to repeat at each retry. */
static bool merge_an_hour(struct job *job) {
    if (clock_monotonic() < job->next_merge_ns)
        return false;
    struct store *store = job->folder.store;
    struct error err;
    database_begin(store);
    bool merged = hours_merge_one(store, clock_unix());
    int rc = disk_commit(store, &err);
    if (merged)
        malloc_trim(0);
    if (rc < 0)
        job->next_merge_ns = clock_monotonic() + MERGE_RETRY_NS;
    if (rc == -EBADMSG)
        job->error = err;
    return merged && rc == 0;
}

static void plan_retention(struct job *job, bool is_full) {
    size_t incoming_bytes = job->windows.first != NULL ? pending_window_bytes(job->windows.first) : 0;
    job->plan = retention_plan(job->folder.store, &job->retention, incoming_bytes, is_full);
    job->folder.log_bytes = job->plan.log_bytes;
}

static int retain(struct job *job) {
    database_begin(job->folder.store);
    bool more = retention_step(job->folder.store, &job->plan);
    int rc = disk_commit(job->folder.store, &job->error);
    job->more_upkeep = rc == 0 && more;
    return rc;
}

/* One bounded step, so that windows never wait long behind it. Merging comes first: it lets retention keep more. */
static int keep_up(struct job *job) {
    job->more_upkeep = merge_an_hour(job);
    return job->more_upkeep || job->error.code < 0 ? job->error.code : retain(job);
}

static bool is_disk_full(int rc) {
    return rc == -ENOSPC || rc == -EDQUOT;
}

/* The smallest steps, each from an empty log: that and the file's own free pages are all the room there is. */
static int retain_on_full_disk(struct job *job) {
    enum { MAX_STEPS = 16 };
    int rc = 0;
    plan_retention(job, true);
    sqlite3_wal_checkpoint(job->folder.store->db, NULL);
    for (int step = 0; rc == 0 && step < MAX_STEPS && (step == 0 || job->more_upkeep); step++) {
        rc = retain(job);
        sqlite3_wal_checkpoint(job->folder.store->db, NULL);
    }
    return rc;
}

static int commit_on_full_disk(struct job *job) {
    int rc = has_more_to_store(job) ? 0 : retain_on_full_disk(job);
    while (rc == 0 && has_more_to_store(job)) {
        rc = retain_on_full_disk(job);
        rc = rc == 0 ? commit_windows(job, 1) : rc;
    }
    if (rc == 0)
        job->error.code = 0;
    return rc;
}

static void measure(struct job *job) {
    struct store *store = job->folder.store;
    struct error ignored;
    struct store_health extent = {
        .oldest_ns =
            database_number(store, "SELECT middle_ns - duration_ns / 2 FROM windows ORDER BY id LIMIT 1", NULL),
        .size_bytes = retention_used_bytes(store),
    };
    if (job->plan.used_bytes < job->plan.file_bytes && extent.size_bytes > job->plan.used_bytes / 8 * 7)
        snprintf(extent.notice, sizeof extent.notice, "the disk is nearly full, so old windows make room at %s",
                 units_bytes((int64_t)job->plan.used_bytes).text);
    if (database_take_error(store, &ignored) == 0)
        job->extent = extent;
}

static int attempt(struct job *job) {
    int rc = store_folder_prepare(&job->folder, &job->error);
    if (rc < 0)
        return rc;
    job->error.code = 0;
    plan_retention(job, false);
    retention_size_log(job->folder.store, &job->plan);
    rc = database_take_error(job->folder.store, &job->error);
    while (rc == 0 && has_more_to_store(job))
        rc = commit_windows(job, WINDOWS_PER_COMMIT);
    if (rc == 0 && job->with_upkeep)
        rc = keep_up(job);
    if (is_disk_full(rc))
        rc = commit_on_full_disk(job);
    measure(job);
    if (rc < 0)
        store_folder_recover(&job->folder, &job->error);
    store_folder_remember(&job->folder);
    return rc;
}

static void run_job(uv_work_t *request) {
    struct job *job = CONTAINER_OF(request, struct job, request);
    job->stored = 0;
    job->more_upkeep = false;
    if (pack_windows(job) == 0 && attempt(job) == -EBADMSG)
        attempt(job);
}

static void run_last_job(uv_work_t *request) {
    run_job(request);
    store_folder_release(&CONTAINER_OF(request, struct job, request)->folder);
}

static void drop_excess(struct store_writer *writer) {
    bool hung = writer->job_started_ns != 0 && clock_monotonic() - writer->job_started_ns > HUNG_AFTER_NS;
    size_t limit = MIN(writer->health.failing || hung ? OUTAGE_QUEUE_BYTES : QUEUE_BYTES, writer->queue_limit_bytes);
    while (writer->queue.bytes > limit && writer->queue.first != NULL && writer->queue.first->next != NULL) {
        pending_window_free(list_take(&writer->queue));
        writer->health.windows_dropped++;
        writer->health.windows_queued--;
        if (!writer->dropping)
            log_warn("history cannot be stored and the queue is full; the oldest waiting windows are being dropped");
        writer->dropping = true;
    }
}

static void update_health(struct store_writer *writer) {
    const struct job *job = &writer->job;
    struct store_health *health = &writer->health;
    bool failing = job->error.code < 0;
    if (failing && !health->failing)
        log_warn("%s; windows wait in memory, and storing resumes by itself", job->error.text);
    if (!failing && health->failing)
        log_info("history is being stored again");
    health->failing = failing;
    writer->dropping &= failing;
    text_copy(health->reason, sizeof health->reason, failing ? job->error.text : "");
    text_copy(health->notice, sizeof health->notice,
              job->extent.notice[0] != '\0' ? job->extent.notice : job->folder.notice);
    health->oldest_ns = job->extent.oldest_ns;
    health->size_bytes = job->extent.size_bytes;
    health->windows_stored += job->stored;
    health->windows_queued -= job->stored;
}

static void start_job(struct store_writer *writer);

static void on_timer(uv_timer_t *timer) {
    start_job(timer->data);
}

static void on_job_done(uv_work_t *request, int status) {
    (void)status;
    struct store_writer *writer = request->data;
    struct job *job = &writer->job;
    writer->job_started_ns = 0;
    update_health(writer);
    bool more = writer->queue.count > 0 || writer->lives.count > 0 || job->more_upkeep || writer->retention_changed;
    list_move(&job->windows, &writer->queue);
    list_move(&writer->queue, &job->windows);
    drop_excess(writer);
    bool notify = job->stored > 0 && !writer->closing && writer->options.on_stored != NULL;
    if (more || writer->closing)
        start_job(writer);
    else
        uv_timer_start(&writer->timer, on_timer, writer->health.failing ? RETRY_MS : UPKEEP_MS, 0);
    if (notify)
        writer->options.on_stored(writer->options.context);
}

static void on_timer_closed(uv_handle_t *handle) {
    struct store_writer *writer = handle->data;
    void (*on_closed)(void *context) = writer->on_closed;
    void *context = writer->closed_context;
    free(writer);
    if (on_closed != NULL)
        on_closed(context);
}

static void on_last_job_done(uv_work_t *request, int status) {
    (void)status;
    struct store_writer *writer = request->data;
    struct window_list *lost = &writer->job.windows;
    list_move(lost, &writer->queue);
    if (lost->count > 0)
        log_error("%zu windows could not be stored: %s", lost->count,
                  writer->job.error.code < 0 ? writer->job.error.text : "they came too late");
    while (lost->first != NULL)
        pending_window_free(list_take(lost));
    clear_lives(&writer->job.lives);
    clear_lives(&writer->lives);
    uv_close((uv_handle_t *)&writer->timer, on_timer_closed);
}

static void start_job(struct store_writer *writer) {
    if (writer->job_started_ns != 0)
        return;
    struct job *job = &writer->job;
    uv_timer_stop(&writer->timer);
    writer->job_started_ns = clock_monotonic();
    list_move(&job->windows, &writer->queue);
    for (size_t i = 0; i < writer->lives.count; i++)
        add_life(&job->lives, &writer->lives.items[i]);
    clear_lives(&writer->lives);
    job->retention = writer->options.retention;
    writer->retention_changed = false;
    job->with_upkeep = !writer->closing;
    uv_queue_work(writer->timer.loop, &job->request, writer->closing ? run_last_job : run_job,
                  writer->closing ? on_last_job_done : on_job_done);
}

int store_writer_open(uv_loop_t *loop, const struct store_writer_options *options, struct store_writer **writer,
                      struct error *err) {
    struct store_writer *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_out_of_memory(err);
    struct job *job = &opened->job;
    store_folder_init(&job->folder, options->state_dir);
    int rc = store_folder_prepare(&job->folder, err);
    bool will_pass = job->folder.lock >= 0 && (rc == -ENOSPC || rc == -EDQUOT || rc == -EIO || rc == -EFBIG);
    if (rc < 0 && !will_pass) {
        store_folder_release(&job->folder);
        free(opened);
        return rc;
    }
    if (rc == 0)
        measure(job);
    else
        job->error = *err;
    opened->options = *options;
    opened->queue_limit_bytes = QUEUE_BYTES;
    update_health(opened);
    uv_timer_init(loop, &opened->timer);
    opened->timer.data = job->request.data = opened;
    uv_timer_start(&opened->timer, on_timer, 0, 0);
    *writer = opened;
    return 0;
}

void store_writer_submit(struct store_writer *writer, struct window_result *result) {
    struct pending_window *window = pending_window_new(result);
    if (window == NULL) {
        writer->health.windows_dropped++;
        return;
    }
    list_append(&writer->queue, window);
    writer->health.windows_queued++;
    drop_excess(writer);
    start_job(writer);
}

void store_writer_submit_life(struct store_writer *writer, const struct process_life *life) {
    add_life(&writer->lives, life);
    start_job(writer);
}

void store_writer_set_retention(struct store_writer *writer, const struct store_retention *retention) {
    writer->options.retention = *retention;
    writer->retention_changed = true;
    start_job(writer);
}

void store_writer_set_memory_limit(struct store_writer *writer, size_t bytes) {
    writer->queue_limit_bytes = bytes / 2; /* a job holds as much again */
}

const struct store_health *store_writer_health(const struct store_writer *writer) {
    return &writer->health;
}

void store_writer_close(struct store_writer *writer, void (*on_closed)(void *context), void *context) {
    writer->closing = true;
    writer->on_closed = on_closed;
    writer->closed_context = context;
    start_job(writer);
}
