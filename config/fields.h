/* Every setting, as one plain value that copies by assignment.
 *
 * One table (config/table.c) drives the file, the DOTPROF_* variables, the flags, `set` and the help. A field is named
 * as its key is, plus its unit. Every field has passed its range check; an empty string means "not set". */
#ifndef DOTPROF_CONFIG_FIELDS_H
#define DOTPROF_CONFIG_FIELDS_H

#include "config/values.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SETTINGS_TEXT_SIZE 512 /* a path or a URL, with its NUL */
#define SETTINGS_ITEM_SIZE 256 /* one item of a list, with its NUL */
#define SETTINGS_MAX_ITEMS 16
#define SETTINGS_LABEL_NAME_SIZE 64
#define SETTINGS_MAX_ROWS 96

/* The commands, as bits, so that a setting can name those that it applies to. */
enum command_id {
    COMMAND_PS = 1U << 0,
    COMMAND_RECORD = 1U << 1,
    COMMAND_CONVERT = 1U << 2,
    COMMAND_EVENTS = 1U << 3,
    COMMAND_DAEMON = 1U << 4,
    COMMAND_STATUS = 1U << 5,
    COMMAND_SET = 1U << 6,
    COMMAND_REPORT = 1U << 7,
    COMMAND_TOP = 1U << 8,
    COMMAND_VITALS = 1U << 9,
    COMMAND_STACKS = 1U << 10,
    COMMAND_SNAPSHOT = 1U << 11,
    COMMAND_DIAGNOSE = 1U << 13,
    COMMAND_DIFF = 1U << 12,
};

enum cpu_source { CPU_SOURCE_AUTO, CPU_SOURCE_KERNEL, CPU_SOURCE_RUNTIME };
enum alloc_source { ALLOC_SOURCE_AUTO, ALLOC_SOURCE_TICKS };

struct setting_list {
    size_t count;
    char items[SETTINGS_MAX_ITEMS][SETTINGS_ITEM_SIZE];
};

/* Names are unique, match [a-zA-Z_][a-zA-Z0-9_]* and do not start with `__`; values are not empty. */
struct setting_labels {
    size_t count;
    struct setting_label {
        char name[SETTINGS_LABEL_NAME_SIZE];
        char value[SETTINGS_ITEM_SIZE];
    } items[SETTINGS_MAX_ITEMS];
};

/* HOST:PORT. `host` is a name or a numeric address without brackets, and empty if there is nothing to listen on.
 * Port 0 asks for any free port. */
struct setting_address {
    char host[SETTINGS_ITEM_SIZE];
    uint16_t port;
};

/* From where on something is a symptom, for captures and for findings. */
struct thresholds {
    double throttled_share; /* of the scheduler's periods */
    double gc_share;
    int64_t gc_pause_ns;
    uint32_t exceptions_per_second;
    double lock_share; /* 1 is one thread that waits all the time */
    uint32_t pool_queue;
    int64_t slow_request_ns;
    int64_t stuck_request_ns;
    uint64_t leak_bytes;
};

/* A mark for each row of the table, by setting_row. */
struct setting_marks {
    bool rows[SETTINGS_MAX_ROWS];
};

struct settings {
    /* `set` changes these for one process, and SIGHUP for all. */
    unsigned types; /* a mask of PROFILE_BIT */
    enum cpu_source cpu_source;
    double overhead; /* a fraction, at most 1; 1 (no budget) is the default of every command but `daemon` */
    enum alloc_source alloc_source;
    bool wait_handles;
    bool vitals;
    bool captures;
    bool requests;
    bool request_details;
    bool exception_details;
    int64_t window_ns;
    bool unsafe_rundown;

    /* SIGHUP changes these. */
    int64_t burst_interval_ns; /* at most one burst in this time */
    uint64_t buffer_size;      /* inside the application; this and the next three are at least 1 MiB */
    uint64_t rundown_buffer_size;
    uint64_t max_rundown_buffer_size;
    uint64_t every_allocation_buffer_size;
    uint64_t stack_table_size;  /* per window */
    uint64_t method_names_size; /* per process */
    uint32_t max_tracked_objects;
    uint32_t max_traced_threads;
    uint64_t max_block_size;
    uint32_t max_processes;
    int64_t min_process_age_ns;
    struct setting_list include; /* see config/rules.h */
    struct setting_list exclude;
    struct setting_labels labels;
    struct setting_list own_code; /* prefixes of namespaces and assemblies */
    struct setting_list pdb_dirs;
    struct setting_list source_dirs;
    bool share_source;
    struct thresholds thresholds;
    int64_t history_age_ns;
    uint64_t history_size;
    uint64_t memory_limit; /* in a target's copy, its part of the daemon's */

    /* These need a restart. */
    uint32_t cpu_frequency; /* Hz, of the kernel sampler */
    bool cpu_machine_timer;
    uint32_t max_perf_descriptors;          /* what the kernel sampler may open without privilege */
    char state_dir[SETTINGS_TEXT_SIZE];     /* never empty in an invocation; see config/state_dir.h */
    char symbol_server[SETTINGS_TEXT_SIZE]; /* like `push` */
    uint64_t symbol_cache_size;
    int64_t watchdog_ns;             /* under a supervisor */
    bool scan_proc;                  /* false: find processes only through socket_dirs and diagnostic_port */
    struct setting_list socket_dirs; /* shared folders in which to look for diagnostic sockets */
    char diagnostic_port[SETTINGS_TEXT_SIZE];

    struct setting_address listen;
    char listen_token_file[SETTINGS_TEXT_SIZE];
    bool listen_without_token;
    uint32_t max_connections;
    uint32_t max_slices; /* at one time */
    int64_t max_slice_duration_ns;

    char push[SETTINGS_TEXT_SIZE]; /* http:// or https://, with no user name or password in it */
    char push_tenant[SETTINGS_ITEM_SIZE];
    char push_basic_auth_file[SETTINGS_TEXT_SIZE]; /* holds USER:PASSWORD */
    char push_token_file[SETTINGS_TEXT_SIZE];      /* holds a bearer token */
    char push_ca_file[SETTINGS_TEXT_SIZE];
    bool push_grafana_ids;
    int64_t push_timeout_ns;
    int64_t push_max_age_ns;        /* the server refuses older profiles */
    uint64_t push_max_profile_size; /* uncompressed; a larger profile is split */
    uint32_t push_max_samples;      /* likewise */

    int64_t max_pause_ns; /* of a snapshot */

    struct setting_marks given; /* read it with settings_was_given */
};

#endif
