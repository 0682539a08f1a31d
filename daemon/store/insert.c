#include "daemon/store/insert.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/macros.h"
#include "daemon/format/thread_dump_pack.h"
#include "daemon/profile/profile.h"
#include "daemon/store/points.h"
#include "daemon/store/retention.h"

/* What a window's rows have in common. */
struct window_key {
    int64_t service_id;
    int64_t process_id;
    int64_t window_id;
    int64_t middle_ns;
    int64_t duration_ns;
};

struct pending_window *pending_window_new(struct window_result *result) {
    struct pending_window *window = calloc(1, sizeof *window);
    if (window != NULL)
        window->result = result;
    else
        window_result_free(result);
    return window;
}

void pending_window_free(struct pending_window *window) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        free(window->packed[type].pprof.data);
    for (size_t i = 0; i < WINDOW_MAX_DUMPS; i++)
        buffer_free(&window->dumps[i].bytes);
    window_result_free(window->result);
    free(window);
}

size_t pending_window_bytes(const struct pending_window *window) {
    size_t bytes = sizeof *window + sizeof *window->result + series_set_bytes(&window->result->series);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        const struct profile *profile = window->result->profiles[type];
        bytes += profile != NULL ? profile_memory_bytes(profile) : window->packed[type].pprof.size;
    }
    for (size_t i = 0; i < window->result->dump_count; i++) {
        const struct thread_dump *dump = window->result->dumps[i].threads;
        bytes += dump != NULL ? thread_dump_bytes(dump) : window->dumps[i].bytes.size;
    }
    return bytes;
}

static int pack_profile(const struct window_result *result, struct profile *profile, struct packed_profile *packed,
                        struct error *err) {
    /* The rows and the pprof must agree on whose they are, and on when. */
    profile_edit_info(profile)->start_ns = result->start_unix_ns;
    profile_edit_info(profile)->duration_ns = result->duration_ns;
    int rc = profile_set_process(profile, &result->process, err);
    if (rc == 0)
        rc = pprof_encode(profile, &(struct pprof_options){.with_source_text = true}, &packed->pprof, err);
    if (rc < 0)
        return rc;
    uint8_t *fitted = realloc(packed->pprof.data, packed->pprof.size);
    if (fitted != NULL)
        packed->pprof.data = fitted;
    packed->info = *profile_get_info(profile);
    packed->count = profile_total_count(profile);
    packed->value = profile_total_value(profile);
    packed->stack_count = profile_stack_count(profile);
    return 0;
}

static int pack_dump(struct window_dump *dump, struct packed_dump *packed, struct error *err) {
    buffer_free(&packed->bytes);
    if (thread_dump_pack(dump->threads, &packed->bytes, err) < 0)
        return err->code;
    packed->at_ns = profile_get_info(dump->threads->names)->start_ns;
    thread_dump_free(dump->threads);
    dump->threads = NULL;
    return 0;
}

int pending_window_pack(struct pending_window *window, struct error *err) {
    struct window_result *result = window->result;
    for (size_t i = 0; i < result->dump_count; i++)
        if (result->dumps[i].threads != NULL && pack_dump(&result->dumps[i], &window->dumps[i], err) < 0)
            return err->code;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (result->profiles[type] == NULL)
            continue;
        int rc = pack_profile(result, result->profiles[type], &window->packed[type], err);
        if (rc < 0)
            return rc;
        profile_free(result->profiles[type]);
        result->profiles[type] = NULL;
    }
    return 0;
}

static char *labels_json(const struct process_identity *process) {
    json_t *labels = json_object();
    for (size_t i = 0; i < process->label_count; i++)
        json_object_set_new(labels, process->labels[i].name, json_string(process->labels[i].value));
    char *text = json_dumps(labels, JSON_COMPACT);
    json_decref(labels);
    return text;
}

static void insert_process(struct store *store, const struct process_identity *process, struct window_key *key) {
    database_run(store,
                 "INSERT INTO services (name, longest_window_ns) VALUES (?1, ?2) ON CONFLICT (name)"
                 " DO UPDATE SET longest_window_ns = max(longest_window_ns, ?2)",
                 VALUES(TEXT(process->service), NUMBER(key->duration_ns)));
    key->service_id = database_number(store, "SELECT id FROM services WHERE name = ?", VALUES(TEXT(process->service)));
    char *labels = labels_json(process);
    database_run(store,
                 "INSERT INTO processes (service_id, instance, pid, runtime, labels) VALUES (?1, ?2, ?3, ?4, ?5)"
                 " ON CONFLICT (service_id, instance, pid) DO UPDATE SET runtime = ?4, labels = ?5",
                 VALUES(NUMBER(key->service_id), NUMBER(process->instance), NUMBER(process->pid),
                        TEXT(process->runtime), TEXT(labels)));
    free(labels);
    key->process_id =
        database_number(store, "SELECT id FROM processes WHERE service_id = ? AND instance = ? AND pid = ?",
                        VALUES(NUMBER(key->service_id), NUMBER(process->instance), NUMBER(process->pid)));
}

static void insert_window(struct store *store, const struct window_result *result, struct window_key *key) {
    const struct gc_summary *gc = &result->gc;
    key->window_id = database_insert(
        store, "INSERT INTO windows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        VALUES(NUMBER(key->service_id), NUMBER(key->process_id), NUMBER(key->middle_ns), NUMBER(key->duration_ns),
               NUMBER(retention_clock(store)), NUMBER(gc->collections[GC_GEN0]), NUMBER(gc->collections[GC_GEN1]),
               NUMBER(gc->collections[GC_GEN2]), NUMBER(gc->pauses), NUMBER(gc->pause_ns), NUMBER(gc->longest_pause_ns),
               NUMBER(gc->allocated_bytes), NUMBER(gc->heap_bytes[GC_GEN0]), NUMBER(gc->heap_bytes[GC_GEN1]),
               NUMBER(gc->heap_bytes[GC_GEN2]), NUMBER(gc->heap_bytes[GC_LARGE_HEAP]),
               NUMBER(gc->heap_bytes[GC_PINNED_HEAP])));
    /* With no collection in this window, the sizes after the last one still hold. */
    if (gc_summary_heap_bytes(gc) == 0)
        database_run(store,
                     "UPDATE windows SET (gen0_bytes, gen1_bytes, gen2_bytes, large_bytes, pinned_bytes) ="
                     " (SELECT gen0_bytes, gen1_bytes, gen2_bytes, large_bytes, pinned_bytes FROM windows"
                     "  WHERE id = (SELECT last_window_id FROM processes WHERE id = ?2)) WHERE id = ?1",
                     VALUES(NUMBER(key->window_id), NUMBER(key->process_id)));
    if (result->is_gc_unheard)
        database_run(store, "UPDATE windows SET pause_ns = NULL WHERE id = ?", VALUES(NUMBER(key->window_id)));
    bool ended = result->is_last || result->process_exited;
    database_run(store, "UPDATE processes SET last_window_id = ?, ended_ns = nullif(?, 0), exited = ? WHERE id = ?",
                 VALUES(NUMBER(key->window_id), NUMBER(ended ? result->start_unix_ns + result->duration_ns : 0),
                        NUMBER(result->process_exited), NUMBER(key->process_id)));
}

static void insert_profile(struct store *store, const struct window_key *key, enum profile_type type,
                           const struct packed_profile *packed) {
    const struct profile_info *info = &packed->info;
    int64_t id = database_insert(
        store, "INSERT INTO profiles VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, iif(?, 0, NULL))",
        VALUES(NUMBER(key->window_id), NUMBER(key->service_id), NUMBER(key->process_id),
               TEXT(profile_type_info(type)->name), NUMBER(key->middle_ns), NUMBER(key->duration_ns),
               NUMBER(packed->count), NUMBER(packed->value), NUMBER(packed->stack_count), NUMBER(info->events_lost),
               NUMBER(info->stacks_overflowed),
               NUMBER(info->in_bursts ? info->observed_ns : MAX(key->duration_ns - info->unheard_ns, 0)),
               NUMBER(profile_type_info(type)->is_level)));
    database_run(
        store, "INSERT INTO pprofs VALUES (?, ?, ?)",
        VALUES(NUMBER(id), NUMBER(packed->pprof.uncompressed_size), BYTES(packed->pprof.data, packed->pprof.size)));
}

void life_insert(const struct process_life *life, struct store *store) {
    const struct process_identity *process = &life->process;
    const struct process_exit *exit = &life->exit;
    char *labels = labels_json(process);
    /* A daemon that starts again tells of a process anew, at first without its version. */
    database_run(
        store,
        "INSERT INTO lives VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, nullif(?12, 0), ?13, ?14,"
        " ?15) ON CONFLICT (service, instance, pid) DO UPDATE SET version = iif(?9 = '', version, ?9),"
        " informal_version = iif(?9 = '', informal_version, ?10), exit_kind = ?11, ended_ns = nullif(?12, 0),"
        " exit_code = ?13, exit_signal = ?14, stored_clock_ns = ?15",
        VALUES(TEXT(process->service), NUMBER(process->instance), NUMBER(process->pid), TEXT(process->runtime),
               TEXT(labels), NUMBER(life->was_found), NUMBER(life->started_unix_ns), NUMBER(life->seen_unix_ns),
               TEXT(life->version.number), TEXT(life->version.informal), NUMBER(exit->kind), NUMBER(exit->at_unix_ns),
               NUMBER(exit->code), NUMBER(exit->signal), NUMBER(retention_clock(store))));
    free(labels);
}

void pending_window_insert(const struct pending_window *window, struct store *store) {
    const struct window_result *result = window->result;
    struct window_key key = {.middle_ns = result->start_unix_ns + result->duration_ns / 2,
                             .duration_ns = result->duration_ns};
    insert_process(store, &result->process, &key);
    /* A commit that reported failure may have reached the disk all the same. */
    if (database_number(store, "SELECT 1 FROM windows WHERE service_id = ? AND middle_ns = ? AND process_id = ?",
                        VALUES(NUMBER(key.service_id), NUMBER(key.middle_ns), NUMBER(key.process_id))))
        return;
    insert_window(store, result, &key);
    points_insert(store, key.window_id, key.middle_ns, &result->series);
    for (size_t i = 0; i < result->dump_count; i++)
        database_run(store, "INSERT INTO dumps VALUES (?, ?, ?, ?)",
                     VALUES(NUMBER(key.window_id), NUMBER(result->dumps[i].kind), NUMBER(window->dumps[i].at_ns),
                            BYTES(window->dumps[i].bytes.bytes, window->dumps[i].bytes.size)));
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (window->packed[type].pprof.data != NULL)
            insert_profile(store, &key, type, &window->packed[type]);
}
