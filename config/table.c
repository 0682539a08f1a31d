#include "config/table.h"

#include "base/error.h"
#include "base/macros.h"
#include "base/profile_type.h"
#include "config/spelling.h"

#define PROFILING (COMMAND_DAEMON | COMMAND_RECORD | COMMAND_TOP)
#define READING_FILES (COMMAND_CONVERT | COMMAND_DIFF)
#define READING_STREAMS (PROFILING | READING_FILES | COMMAND_EVENTS)
#define FINDING_PROCESSES \
    (PROFILING | COMMAND_PS | COMMAND_EVENTS | COMMAND_STACKS | COMMAND_SNAPSHOT | COMMAND_DIAGNOSE)
#define DIAGNOSING (COMMAND_DAEMON | COMMAND_DIAGNOSE)

#define SETTING(name, field, its_kind, its_change, its_commands, ...)                                                \
    {                                                                                                                \
        .key = (name), .offset = offsetof(struct settings, field), .size = sizeof(((struct settings *)NULL)->field), \
        .kind = (its_kind), .change = (its_change), .commands = (its_commands), __VA_ARGS__                          \
    }

/* In the order of their enums. */
static const char *const CPU_SOURCES[] = {"auto", "kernel", "runtime", NULL};
static const char *const ALLOC_SOURCES[] = {"auto", "ticks", NULL};

const struct setting SETTINGS_TABLE[] = {
    SETTING("types", types, SETTING_TYPES, CHANGE_BY_SET, PROFILING | READING_FILES | COMMAND_REPORT,
            .value_name = "TYPES", .fallback = "cpu,alloc,exceptions,locks", .one_off_fallback = "cpu", .letter = 't',
            .help = "Profile types, as a comma list: " PROFILE_TYPE_NAMES "or all"),
    SETTING("cpu_source", cpu_source, SETTING_CHOICE, CHANGE_BY_SET, PROFILING, .value_name = "auto|kernel|runtime",
            .fallback = "auto", .choices = CPU_SOURCES,
            .help = "Where CPU samples come from; auto takes the kernel where it is allowed"),
    SETTING("overhead", overhead, SETTING_PERCENT, CHANGE_BY_SET, PROFILING, .value_name = "PERCENT",
            .fallback = "0.5%", .one_off_fallback = "100%", .least = "0.01%", .most = "100%",
            .help = "What profiling may cost a process, as a share of its CPU time, or of one core if that is more. "
                    "What does not fit is observed in bursts; 100% listens all the time. Unless you set it, the daemon "
                    "allows 2% while a process is not busy, and while wall or await is on"),
    SETTING("alloc_source", alloc_source, SETTING_CHOICE, CHANGE_BY_SET, PROFILING, .value_name = "auto|ticks",
            .fallback = "auto", .choices = ALLOC_SOURCES, .advanced = true,
            .help =
                "Allocation events; auto takes random samples on .NET 10 and later, which silences other tools' ticks"),
    SETTING("wait_handles", wait_handles, SETTING_BOOL, CHANGE_BY_SET, PROFILING, .fallback = "false",
            .help = "Count waits on wait handles in the locks profile (.NET 9 and later)"),
    SETTING("vitals", vitals, SETTING_BOOL, CHANGE_BY_SET, COMMAND_DAEMON, .fallback = "true",
            .one_off_fallback = "false",
            .help = "Keep vitals: memory, threads, the thread pool, collections and request rates, every 5 s"),
    SETTING("captures", captures, SETTING_BOOL, CHANGE_BY_SET, COMMAND_DAEMON, .fallback = "true",
            .one_off_fallback = "false",
            .help = "When the vitals show a symptom, record stacks, wall and await for a few seconds, or native while "
                    "memory grows"),
    SETTING(
        "requests", requests, SETTING_BOOL, CHANGE_BY_SET, PROFILING, .fallback = "true", .one_off_fallback = "false",
        .help = "Count and time requests by route and outbound HTTP calls by host, and put awaits under their route"),
    SETTING("request_details", request_details, SETTING_BOOL, CHANGE_BY_SET, PROFILING, .fallback = "true",
            .advanced = true,
            .help =
                "Take each request's route and status from DiagnosticSource, while no other tool traces the process"),
    SETTING("exception_details", exception_details, SETTING_BOOL, CHANGE_BY_SET, PROFILING, .fallback = "false",
            .help = "Keep the message and the route of exceptions. Messages can hold personal data and secrets"),
    SETTING("window", window_ns, SETTING_DURATION, CHANGE_BY_SET, COMMAND_DAEMON, .value_name = "DURATION",
            .fallback = "30s", .least = "10ms", .most = "1d",
            .help = "Length of one stored profile. With push it is 15s by default, which is Grafana's step"),
    SETTING("unsafe_rundown", unsafe_rundown, SETTING_BOOL, CHANGE_BY_SET, PROFILING | COMMAND_EVENTS,
            .fallback = "false", .advanced = true,
            .help =
                "Have the runtime list its methods even while it has collectible assemblies. That names all code, but "
                "can crash a process that is unloading one"),
    SETTING("include", include, SETTING_RULES, CHANGE_BY_RELOAD, FINDING_PROCESSES, .value_name = "RULE",
            .help = "Consider only processes that match a rule, such as shop* or user:www-data"),
    SETTING("exclude", exclude, SETTING_RULES, CHANGE_BY_RELOAD, FINDING_PROCESSES, .value_name = "RULE",
            .help = "Leave out processes that match a rule"),
    SETTING("labels", labels, SETTING_LABELS, CHANGE_BY_RELOAD, COMMAND_DAEMON | COMMAND_RECORD,
            .value_name = "NAME=VALUE", .singular = "label", .help = "Labels to add to every profile"),
    SETTING("own_code", own_code, SETTING_PREFIXES, CHANGE_BY_RELOAD,
            PROFILING | READING_FILES | COMMAND_REPORT | COMMAND_STACKS | COMMAND_SNAPSHOT | COMMAND_DIAGNOSE,
            .value_name = "PREFIX",
            .help = "Namespaces or assemblies that count as your code; by default all but System and Microsoft"),
    SETTING("pdb_dirs", pdb_dirs, SETTING_PATHS, CHANGE_BY_RELOAD, COMMAND_DIAGNOSE | PROFILING | READING_FILES,
            .value_name = "DIR", .singular = "pdb_dir",
            .help = "Folders with PDB files that do not lie beside their assemblies"),
    SETTING("source_dirs", source_dirs, SETTING_PATHS, CHANGE_BY_RELOAD,
            COMMAND_DAEMON | COMMAND_RECORD | READING_FILES | COMMAND_REPORT, .value_name = "DIR",
            .singular = "source_dir", .help = "Folders with your source code, to show its lines"),
    SETTING("share_source", share_source, SETTING_BOOL, CHANGE_BY_RELOAD, COMMAND_DAEMON, .fallback = "false",
            .advanced = true, .help = "Let the daemon store and serve the text of source lines"),
    SETTING("threshold_throttled", thresholds.throttled_share, SETTING_PERCENT, CHANGE_BY_RELOAD, DIAGNOSING,
            .value_name = "PERCENT", .fallback = "25%", .least = "1%", .most = "100%", .advanced = true,
            .help = "Share of the scheduler's periods in which the CPU limit must run out to count as throttling"),
    SETTING("threshold_gc_time", thresholds.gc_share, SETTING_PERCENT, CHANGE_BY_RELOAD, DIAGNOSING,
            .value_name = "PERCENT", .fallback = "10%", .least = "0.1%", .most = "100%", .advanced = true,
            .help = "Share of the time in GC pauses that counts as too much"),
    SETTING("threshold_gc_pause", thresholds.gc_pause_ns, SETTING_DURATION, CHANGE_BY_RELOAD, DIAGNOSING,
            .value_name = "DURATION", .fallback = "500ms", .least = "1ms", .most = "1d", .advanced = true,
            .help = "A GC pause that counts as too long"),
    SETTING("threshold_exceptions", thresholds.exceptions_per_second, SETTING_COUNT, CHANGE_BY_RELOAD, DIAGNOSING,
            .value_name = "N", .fallback = "20", .least = "1", .most = "1000000000", .advanced = true,
            .help = "Exceptions a second that count as a storm"),
    SETTING("threshold_lock_wait", thresholds.lock_share, SETTING_PERCENT, CHANGE_BY_RELOAD, DIAGNOSING,
            .value_name = "PERCENT", .fallback = "50%", .least = "1%", .most = "1000000%", .advanced = true,
            .help = "Waiting for locks that counts as contention; 100% is one thread that waits all the time"),
    SETTING("threshold_pool_queue", thresholds.pool_queue, SETTING_COUNT, CHANGE_BY_RELOAD, DIAGNOSING,
            .value_name = "N", .fallback = "5", .least = "1", .most = "1000000000", .advanced = true,
            .help = "Queued work items that make the thread pool suspect"),
    SETTING("threshold_slow_request", thresholds.slow_request_ns, SETTING_DURATION, CHANGE_BY_RELOAD, DIAGNOSING,
            .value_name = "DURATION", .fallback = "500ms", .least = "1ms", .most = "1d", .advanced = true,
            .help = "A median that counts as slow. A route that has become three times slower counts if it has lost a "
                    "fifth of this"),
    SETTING("threshold_stuck_request", thresholds.stuck_request_ns, SETTING_DURATION, CHANGE_BY_RELOAD, DIAGNOSING,
            .value_name = "DURATION", .fallback = "20s", .least = "5s", .most = "1d", .advanced = true,
            .help = "Age at which a request of a quick route counts as stuck"),
    SETTING("threshold_leak", thresholds.leak_bytes, SETTING_SIZE, CHANGE_BY_RELOAD, DIAGNOSING, .value_name = "SIZE",
            .fallback = "20MiB", .least = "1MiB", .most = "1TiB", .advanced = true,
            .help = "Steady growth of memory that counts as a leak"),
    SETTING("history_age", history_age_ns, SETTING_DURATION, CHANGE_BY_RELOAD, COMMAND_DAEMON, .value_name = "DURATION",
            .fallback = "7d", .least = "1s", .most = "3650d", .help = "Windows older than this are deleted"),
    SETTING("history_size", history_size, SETTING_SIZE, CHANGE_BY_RELOAD, COMMAND_DAEMON, .value_name = "SIZE",
            .fallback = "1GiB", .least = "64KiB", .most = "16TiB",
            .help = "The oldest windows are deleted to keep the history within this size"),
    SETTING(
        "memory_limit", memory_limit, SETTING_SIZE, CHANGE_BY_RELOAD, COMMAND_DAEMON, .value_name = "SIZE",
        .fallback = "1GiB", .one_off_fallback = "1TiB", .least = "32MiB", .most = "1TiB",
        .help =
            "Memory that the daemon may use in all. It keeps to three quarters of its cgroup's limit if that is less"),
    SETTING("burst_interval", burst_interval_ns, SETTING_DURATION, CHANGE_BY_RELOAD, PROFILING,
            .value_name = "DURATION", .fallback = "10s", .least = "50ms", .most = "1h", .advanced = true,
            .help = "A process gets at most one burst in this time"),
    SETTING("buffer_size", buffer_size, SETTING_SIZE, CHANGE_BY_RELOAD, PROFILING | COMMAND_EVENTS,
            .value_name = "SIZE", .fallback = "16MiB", .least = "1MiB", .most = "4GiB", .advanced = true,
            .help = "Event buffer inside the application; when it is full, events are lost and counted"),
    SETTING("rundown_buffer_size", rundown_buffer_size, SETTING_SIZE, CHANGE_BY_RELOAD, PROFILING | COMMAND_EVENTS,
            .value_name = "SIZE", .fallback = "64MiB", .least = "1MiB", .most = "4GiB", .advanced = true,
            .help =
                "Buffer inside the application for the list of its methods; doubled while that comes out incomplete"),
    SETTING("max_rundown_buffer_size", max_rundown_buffer_size, SETTING_SIZE, CHANGE_BY_RELOAD,
            PROFILING | COMMAND_EVENTS, .value_name = "SIZE", .fallback = "256MiB", .least = "1MiB", .most = "4GiB",
            .advanced = true, .help = "Where that doubling stops"),
    SETTING("every_allocation_buffer_size", every_allocation_buffer_size, SETTING_SIZE, CHANGE_BY_RELOAD,
            COMMAND_RECORD, .value_name = "SIZE", .fallback = "256MiB", .least = "1MiB", .most = "4GiB",
            .advanced = true, .help = "Buffer inside the application for --every-allocation"),
    SETTING("stack_table_size", stack_table_size, SETTING_SIZE, CHANGE_BY_RELOAD,
            PROFILING | READING_FILES | COMMAND_REPORT, .value_name = "SIZE", .fallback = "8MiB",
            .one_off_fallback = "256MiB", .least = "64KiB", .most = "4GiB", .advanced = true,
            .help = "Memory for one window's stacks; further stacks go under [overflow]"),
    SETTING("method_names_size", method_names_size, SETTING_SIZE, CHANGE_BY_RELOAD, READING_STREAMS,
            .value_name = "SIZE", .fallback = "64MiB", .least = "64KiB", .most = "4GiB", .advanced = true,
            .help = "Memory for one process's method names; unloaded methods go first, then frames become [unknown]"),
    SETTING("max_tracked_objects", max_tracked_objects, SETTING_COUNT, CHANGE_BY_RELOAD, PROFILING | READING_FILES,
            .value_name = "N", .fallback = "65536", .least = "16", .most = "16777216", .advanced = true,
            .help =
                "Live objects that heap tracks per process, and pages that native does; more are thinned at random"),
    SETTING("max_traced_threads", max_traced_threads, SETTING_COUNT, CHANGE_BY_RELOAD, PROFILING, .value_name = "N",
            .fallback = "50000", .least = "1", .most = "1000000000", .advanced = true,
            .help = "Listen in bursts once so many threads have written events: the runtime leaks memory for each"),
    SETTING("max_block_size", max_block_size, SETTING_SIZE, CHANGE_BY_RELOAD, READING_STREAMS, .value_name = "SIZE",
            .fallback = "16MiB", .least = "1KiB", .most = "1GiB", .advanced = true,
            .help = "Largest block of a stream or trace; a larger one is refused"),
    SETTING("max_processes", max_processes, SETTING_COUNT, CHANGE_BY_RELOAD, COMMAND_DAEMON, .value_name = "N",
            .fallback = "512", .least = "1", .most = "65536", .advanced = true,
            .help = "Processes followed at one time; others are listed as waiting"),
    SETTING("min_process_age", min_process_age_ns, SETTING_DURATION, CHANGE_BY_RELOAD, COMMAND_DAEMON,
            .value_name = "DURATION", .fallback = "2s", .least = "0s", .most = "1d", .advanced = true,
            .help = "Younger processes are left alone"),
    SETTING("cpu_frequency", cpu_frequency, SETTING_COUNT, CHANGE_BY_RESTART, PROFILING, .value_name = "HZ",
            .fallback = "99", .least = "1", .most = "10000",
            .help = "Kernel samples per second of CPU time. Unless you set it, an overhead of 1% or less halves it"),
    SETTING("cpu_machine_timer", cpu_machine_timer, SETTING_BOOL, CHANGE_BY_RESTART, PROFILING, .fallback = "false",
            .advanced = true,
            .help = "Sample a process whose threads switch often, or are too many, with a timer of the whole machine, "
                    "which interrupts other processes too"),
    SETTING(
        "max_perf_descriptors", max_perf_descriptors, SETTING_COUNT, CHANGE_BY_RESTART, PROFILING, .value_name = "N",
        .fallback = "4096", .least = "1", .most = "1048576", .advanced = true,
        .help =
            "Descriptors that the kernel sampler may open without privilege; past it, the runtime's sampler is used. "
            "native may open as many again"),
    SETTING("symbol_server", symbol_server, SETTING_URL, CHANGE_BY_RESTART, PROFILING, .value_name = "URL",
            .help = "Fetch the symbols of native libraries, the runtime's too, from this symbol server or debuginfod"),
    SETTING("symbol_cache_size", symbol_cache_size, SETTING_SIZE, CHANGE_BY_RESTART, PROFILING, .value_name = "SIZE",
            .fallback = "1GiB", .least = "1MiB", .most = "1TiB", .advanced = true,
            .help = "Disk space for fetched symbols; those unused for longest are deleted"),
    SETTING("state_dir", state_dir, SETTING_TEXT, CHANGE_BY_RESTART,
            PROFILING | COMMAND_STATUS | COMMAND_SET | COMMAND_REPORT | COMMAND_VITALS | COMMAND_STACKS |
                COMMAND_SNAPSHOT | COMMAND_DIAGNOSE,
            .value_name = "DIR",
            .help = "The daemon's folder, with its history and control socket. By default /var/lib/dotprof for root, "
                    "and ~/.local/state/dotprof for others"),
    SETTING("watchdog", watchdog_ns, SETTING_DURATION, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "DURATION",
            .fallback = "30s", .least = "1s", .most = "1d", .advanced = true,
            .help = "With --supervise, a daemon that hangs for this long is killed and restarted"),
    SETTING("scan_proc", scan_proc, SETTING_BOOL, CHANGE_BY_RESTART, FINDING_PROCESSES, .fallback = "true",
            .advanced = true, .help = "Look for processes in /proc"),
    SETTING("socket_dirs", socket_dirs, SETTING_PATHS, CHANGE_BY_RESTART, FINDING_PROCESSES, .value_name = "DIR",
            .singular = "socket_dir",
            .help = "Shared folders in which to look for diagnostic sockets, in place of TMPDIR or /tmp"),
    SETTING("diagnostic_port", diagnostic_port, SETTING_TEXT, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "PATH",
            .help = "Socket to listen on for applications that name it in DOTNET_DiagnosticPorts"),
    SETTING("listen", listen, SETTING_ADDRESS, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "HOST:PORT",
            .help = "Serve the web page and the read-only API on this address"),
    SETTING("listen_token_file", listen_token_file, SETTING_TEXT, CHANGE_BY_RESTART, COMMAND_DAEMON,
            .value_name = "FILE",
            .help = "File with the bearer token that clients must send; needed for any address but loopback"),
    SETTING("listen_without_token", listen_without_token, SETTING_BOOL, CHANGE_BY_RESTART, COMMAND_DAEMON,
            .fallback = "false", .advanced = true, .help = "Let anyone who can reach the address read profiles"),
    SETTING("max_connections", max_connections, SETTING_COUNT, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "N",
            .fallback = "256", .least = "1", .most = "4096", .advanced = true, .help = "HTTP connections at one time"),
    SETTING("max_slices", max_slices, SETTING_COUNT, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "N",
            .fallback = "256", .least = "1", .most = "4096", .advanced = true,
            .help = "Slices being recorded at one time"),
    SETTING("max_slice_duration", max_slice_duration_ns, SETTING_DURATION, CHANGE_BY_RESTART, COMMAND_DAEMON,
            .value_name = "DURATION", .fallback = "1h", .least = "1s", .most = "1d", .advanced = true,
            .help = "Longest slice"),
    SETTING("push", push, SETTING_URL, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "URL",
            .help = "Send every window to this Pyroscope server"),
    SETTING("push_tenant", push_tenant, SETTING_TEXT, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "NAME",
            .advanced = true, .help = "Tenant, sent as X-Scope-OrgID"),
    SETTING("push_basic_auth_file", push_basic_auth_file, SETTING_TEXT, CHANGE_BY_RESTART, COMMAND_DAEMON,
            .value_name = "FILE", .advanced = true, .help = "File with USER:PASSWORD for the server"),
    SETTING("push_token_file", push_token_file, SETTING_TEXT, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "FILE",
            .advanced = true, .help = "File with a bearer token for the server"),
    SETTING("push_ca_file", push_ca_file, SETTING_TEXT, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "FILE",
            .advanced = true, .help = "Certificates to trust for the server, in place of the system's"),
    SETTING("push_grafana_ids", push_grafana_ids, SETTING_BOOL, CHANGE_BY_RESTART, COMMAND_DAEMON, .fallback = "false",
            .help = "Send exceptions under the profile type that Grafana knows, too"),
    SETTING("push_timeout", push_timeout_ns, SETTING_DURATION, CHANGE_BY_RESTART, COMMAND_DAEMON,
            .value_name = "DURATION", .fallback = "10s", .least = "100ms", .most = "10m", .advanced = true,
            .help = "Time allowed for one request"),
    SETTING("push_max_age", push_max_age_ns, SETTING_DURATION, CHANGE_BY_RESTART, COMMAND_DAEMON,
            .value_name = "DURATION", .fallback = "1h", .least = "1s", .most = "3650d", .advanced = true,
            .help = "Older windows are not sent, since the server would refuse them"),
    SETTING("push_max_profile_size", push_max_profile_size, SETTING_SIZE, CHANGE_BY_RESTART, COMMAND_DAEMON,
            .value_name = "SIZE", .fallback = "1MiB", .least = "4KiB", .most = "256MiB", .advanced = true,
            .help = "A profile that is larger before compression is split"),
    SETTING("push_max_samples", push_max_samples, SETTING_COUNT, CHANGE_BY_RESTART, COMMAND_DAEMON, .value_name = "N",
            .fallback = "16000", .least = "1", .most = "16777216", .advanced = true,
            .help = "A profile with more stacks is split"),
    SETTING("max_pause", max_pause_ns, SETTING_DURATION, CHANGE_BY_RESTART, COMMAND_SNAPSHOT | COMMAND_DIAGNOSE,
            .value_name = "DURATION", .fallback = "2s", .least = "1ms", .most = "1d",
            .help = "Refuse a snapshot that could stop the process for longer"),
    {.key = NULL},
};

_Static_assert(ARRAY_LENGTH(SETTINGS_TABLE) <= SETTINGS_MAX_ROWS, "settings.given has a mark for each row");

const struct setting *setting_find(const char *key) {
    for (const struct setting *setting = SETTINGS_TABLE; setting->key != NULL; setting++)
        if (spelling_equal(key, setting->key) || (setting->singular != NULL && spelling_equal(key, setting->singular)))
            return setting;
    return NULL;
}

const struct setting *setting_require(const char *key, struct error *err) {
    const struct setting *found = setting_find(key);
    if (found != NULL)
        return found;
    struct spelling search = {.typed = key};
    for (const struct setting *setting = SETTINGS_TABLE; setting->key != NULL; setting++)
        spelling_consider(&search, setting->key);
    if (spelling_is_close(&search))
        error_set(err, -EINVAL, "unknown setting '%.40s'; did you mean '%s'?", key, search.nearest);
    else
        error_set(err, -EINVAL,
                  "unknown setting '%.40s'; the nearest is '%s', and 'dotprof daemon --help-all' lists all", key,
                  search.nearest);
    return NULL;
}

const char *setting_default(const struct setting *setting, enum command_id command) {
    return command != COMMAND_DAEMON && setting->one_off_fallback != NULL ? setting->one_off_fallback
                                                                          : setting->fallback;
}

size_t setting_row(const struct setting *setting) {
    return (size_t)(setting - SETTINGS_TABLE);
}

bool setting_is_list(const struct setting *setting) {
    return setting->kind == SETTING_PATHS || setting->kind == SETTING_PREFIXES || setting->kind == SETTING_RULES ||
           setting->kind == SETTING_LABELS;
}
