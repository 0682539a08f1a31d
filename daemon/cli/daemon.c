/* `dotprof daemon`: wires the fleet to the store, the HTTP API and push, and answers to signals and its supervisor. */
#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/units.h"
#include "config/grafana.h"
#include "daemon/api/api.h"
#include "daemon/api/page.h"
#include "daemon/cli/command.h"
#include "daemon/http/server.h"
#include "daemon/proc/own_limit.h"
#include "daemon/profile/profile.h"
#include "daemon/profile/window_result.h"
#include "daemon/push/push.h"
#include "daemon/store/store_writer.h"
#include "daemon/supervise/pulse.h"
#include "daemon/target/fleet.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* With the store's last write and push's last attempt, stopping takes under 5 s. */
#define STOP_PATIENCE_NS (2 * NS_PER_SECOND)
#define STOP_LIMIT_MS 4750

#define PROGRAM_BYTES (16 * MIB) /* of our memory, whatever we do */

static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGTSTP};

struct daemon {
    const struct invocation *invocation;
    struct settings settings;
    uv_loop_t loop;
    uv_signal_t signals[ARRAY_LENGTH(SIGNALS)];
    uv_timer_t watchdog;
    uv_timer_t duration;
    uv_timer_t stop_limit;
    struct store_writer *store;
    struct push *push;
    struct server *server;
    struct api api;
    struct fleet *fleet;
    struct own_limit cgroup_limit;
    int pulse_fd; /* or -1 */
    bool is_stopping;
};

/* The rest of the cgroup's is for the kernel's buffers and our files' pages. */
static uint64_t memory_limit_of(const struct daemon *daemon) {
    return MIN(daemon->settings.memory_limit, (uint64_t)daemon->cgroup_limit.bytes / 4 * 3);
}

static void share_memory(void *context) {
    struct daemon *daemon = context;
    if (daemon->is_stopping)
        return;
    size_t bytes = MAX(memory_limit_of(daemon), 2 * PROGRAM_BYTES) - PROGRAM_BYTES;
    fleet_set_memory_limit(daemon->fleet, bytes / 8 * 5);
    store_writer_set_memory_limit(daemon->store, bytes / 8);
    server_set_memory_limit(daemon->server, bytes / 4);
}

static void visit_processes(void *context, process_visit_fn visit, void *user) {
    fleet_visit(((struct daemon *)context)->fleet, visit, user);
}

static void read_health(void *context, struct daemon_health *health) {
    struct daemon *daemon = context;
    health->store = *store_writer_health(daemon->store);
    push_read_health(daemon->push, &health->push);
    health->memory_limit_bytes = memory_limit_of(daemon);
}

static int start_slice(void *context, const struct slice_request *request, slice_done_fn done, void *user, void **slice,
                       struct error *err) {
    struct target *target = fleet_target(((struct daemon *)context)->fleet, request->process_id, err);
    struct slice_options order = {request->types, request->duration_ns, done, .context = user};
    *slice = target != NULL ? target_start_slice(target, &order, err) : NULL;
    if (*slice != NULL && request->takes_stacks)
        slice_take_stacks(*slice);
    return *slice != NULL ? 0 : err->code;
}

static void finish_slice(void *context, void *slice) {
    (void)context;
    slice_finish(slice);
}

static void cancel_slice(void *context, void *slice) {
    (void)context;
    slice_cancel(slice);
}

static int set_process(void *context, uint64_t id, const char *const *assignments, size_t count, struct error *err) {
    return fleet_set(((struct daemon *)context)->fleet, id, assignments, count, err);
}

static int stand_still(void *context, uint64_t id, uint64_t key, int64_t duration_ns, struct error *err) {
    return fleet_stand_still(((struct daemon *)context)->fleet, id, key, duration_ns, err);
}

static int capture(void *context, uint64_t id, int64_t duration_ns, struct error *err) {
    struct target *target = fleet_target(((struct daemon *)context)->fleet, id, err);
    if (target != NULL)
        target_capture(target, duration_ns);
    return target != NULL ? 0 : err->code;
}

static void on_window(void *context, struct window_result *result) {
    struct daemon *daemon = context;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT && !daemon->settings.share_source; type++)
        if (result->profiles[type] != NULL)
            profile_drop_source_text(result->profiles[type]); /* from before a reload */
    store_writer_submit(daemon->store, result);
}

static void on_life(void *context, const struct process_life *life) {
    store_writer_submit_life(((struct daemon *)context)->store, life);
}

static void on_stored(void *context) {
    struct daemon *daemon = context;
    push_wake(daemon->push);
    open_findings_note_change(&daemon->api.findings);
}

static void close_handles(void *context) {
    struct daemon *daemon = context;
    for (size_t i = 0; i < ARRAY_LENGTH(SIGNALS); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
    uv_close((uv_handle_t *)&daemon->watchdog, NULL);
    uv_close((uv_handle_t *)&daemon->duration, NULL);
    own_limit_close(&daemon->cgroup_limit);
}

static void close_store(void *context) {
    struct daemon *daemon = context;
    if (daemon->store != NULL)
        store_writer_close(daemon->store, close_handles, daemon);
    else
        close_handles(daemon);
}

static void stop(struct daemon *daemon) {
    if (daemon->is_stopping)
        return;
    daemon->is_stopping = true;
    sd_notify(0, "STOPPING=1");
    api_close(&daemon->api);
    server_close(daemon->server);
    if (daemon->fleet != NULL)
        fleet_close(daemon->fleet, STOP_PATIENCE_NS, close_store);
    else
        close_store(daemon);
}

static struct store_retention retention_of(const struct settings *settings) {
    return (struct store_retention){settings->history_age_ns, settings->history_size};
}

static void reload(struct daemon *daemon) {
    struct settings fresh;
    struct error err;
    if (invocation_reload_settings(daemon->invocation, &fresh, &err) < 0) {
        log_error("the settings stay as they were: %s", err.text);
        return;
    }
    settings_adopt(&daemon->settings, &fresh);
    struct store_retention retention = retention_of(&daemon->settings);
    store_writer_set_retention(daemon->store, &retention);
    fleet_configure(daemon->fleet, &daemon->settings);
    share_memory(daemon);
    grafana_check_window(&daemon->settings);
    log_info("settings reloaded");
}

static void on_stop_overdue(uv_timer_t *timer) {
    (void)timer;
    log_error("giving up on the last windows, which are still not stored: is the disk blocked?");
    _exit(EXIT_STATUS_FAILED); /* exit would wait for the thread that hangs */
}

static void stop_in_time(struct daemon *daemon) {
    if (!uv_is_active((uv_handle_t *)&daemon->stop_limit))
        uv_timer_start(&daemon->stop_limit, on_stop_overdue, STOP_LIMIT_MS, 0);
    stop(daemon);
}

static void on_signal(uv_signal_t *handle, int signal_number) {
    struct daemon *daemon = handle->data;
    if (signal_number == SIGTSTP)
        log_warn("Ctrl-Z is ignored: processes could not exit while the daemon was suspended. Ctrl-C stops it.");
    else if (signal_number != SIGHUP)
        stop_in_time(daemon);
    else if (!daemon->is_stopping)
        reload(daemon);
}

static void on_duration_over(uv_timer_t *timer) {
    stop(timer->data);
}

/* From the loop that reads the streams: if it is wedged, systemd or our supervisor kills us, which frees the processes.
 */
static void on_watchdog(uv_timer_t *timer) {
    const struct daemon *daemon = timer->data;
    uint64_t most_bytes = MIN(daemon->settings.memory_limit / 2 * 3, (uint64_t)daemon->cgroup_limit.bytes / 8 * 7);
    if (daemon->pulse_fd >= 0)
        pulse_send(daemon->pulse_fd, (struct pulse){daemon->settings.watchdog_ns, most_bytes});
    else
        sd_notify(0, "WATCHDOG=1");
}

static void start_handles(struct daemon *daemon) {
    for (size_t i = 0; i < ARRAY_LENGTH(SIGNALS); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, SIGNALS[i]);
    }
    own_limit_watch(&daemon->cgroup_limit, &daemon->loop, share_memory, daemon);
    uv_timer_init(&daemon->loop, &daemon->watchdog);
    uint64_t watchdog_us = 0;
    daemon->watchdog.data = daemon;
    if (daemon->pulse_fd >= 0)
        uv_timer_start(&daemon->watchdog, on_watchdog, 0,
                       MIN(daemon->settings.watchdog_ns / 4, NS_PER_SECOND) / NS_PER_MS);
    else if (sd_watchdog_enabled(0, &watchdog_us) > 0)
        uv_timer_start(&daemon->watchdog, on_watchdog, 0, MAX(watchdog_us / 3000, 1));
    uv_timer_init(&daemon->loop, &daemon->stop_limit);
    uv_unref((uv_handle_t *)&daemon->stop_limit); /* it runs for as long as anything else does */
    uv_timer_init(&daemon->loop, &daemon->duration);
    daemon->duration.data = daemon;
    if (daemon->invocation->duration_ns > 0)
        uv_timer_start(&daemon->duration, on_duration_over, (uint64_t)(daemon->invocation->duration_ns / NS_PER_MS), 0);
}

/* The store comes first: it holds the lock that keeps a second daemon out of the folder. */
static int open_parts(struct daemon *daemon, struct error *err) {
    const struct settings *settings = &daemon->settings;
    struct store_writer_options store = {settings->state_dir, retention_of(settings), on_stored, daemon};
    struct api_backend backend = {daemon,       visit_processes, read_health, start_slice, finish_slice,
                                  cancel_slice, set_process,     stand_still, capture};
    struct fleet_options fleet = {
        settings, daemon->invocation->arguments, daemon->invocation->argument_count, on_window, daemon, on_life};
    if (store_writer_open(&daemon->loop, &store, &daemon->store, err) < 0 ||
        push_open(settings, &daemon->push, err) < 0 || server_open(&daemon->loop, settings, &daemon->server, err) < 0 ||
        api_open(&daemon->api, &daemon->loop, daemon->server, settings, &backend, err) < 0 ||
        page_add_routes(daemon->server, settings, err) < 0)
        return err->code;
    daemon->fleet = fleet_start(&daemon->loop, &fleet, err);
    return daemon->fleet != NULL ? 0 : err->code;
}

static void prepare_process(void) {
    mallopt(M_ARENA_MAX, 1); /* each pool thread would otherwise keep free memory of its own */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
}

static void announce(const struct daemon *daemon) {
    log_info("ready: profiling %s in windows of %s, with history in %s", profile_type_list(daemon->settings.types).text,
             units_duration(daemon->settings.window_ns).text, daemon->settings.state_dir);
    if (server_url(daemon->server) != NULL)
        log_info("listening on %s", server_url(daemon->server));
    grafana_check_window(&daemon->settings);
    sd_notify(0, "READY=1");
}

int command_daemon(const struct invocation *invocation, int pulse_fd) {
    prepare_process();
    struct daemon daemon = {.invocation = invocation, .settings = invocation->settings, .pulse_fd = pulse_fd};
    int code = uv_loop_init(&daemon.loop);
    if (code < 0) {
        log_error("cannot start the event loop: %s", uv_strerror(code));
        return EXIT_STATUS_FAILED;
    }
    start_handles(&daemon);
    struct error err;
    code = open_parts(&daemon, &err);
    if (code == 0) {
        share_memory(&daemon);
        announce(&daemon);
    } else {
        log_error("%s", err.text);
        stop(&daemon);
    }
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&daemon.stop_limit, NULL);
    uv_run(&daemon.loop, UV_RUN_NOWAIT);
    uv_loop_close(&daemon.loop);
    push_close(daemon.push);
    return code == 0 ? EXIT_STATUS_DONE : EXIT_STATUS_FAILED;
}
