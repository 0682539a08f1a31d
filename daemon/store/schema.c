#include "daemon/store/schema.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"

enum { APPLICATION_ID = 0x64707266 }; /* "dprf" */

/* A window's time is kept as its middle, which decides the ranges and the hour that it belongs to. */
static const char VERSION_1[] =
    "CREATE TABLE state (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;"
    "INSERT INTO state VALUES ('boot_id', ''), ('clock_offset_ns', 0), ('pprof_bytes', 0), ('thinned_through', 0);"

    "CREATE TABLE services (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, longest_window_ns INTEGER NOT NULL);"

    /* ended_ns is set while the process's newest window is its last: it exited, or we left it. */
    "CREATE TABLE processes (id INTEGER PRIMARY KEY, service_id INTEGER NOT NULL, instance INTEGER NOT NULL,"
    " pid INTEGER NOT NULL, runtime TEXT, labels TEXT, last_window_id INTEGER, ended_ns INTEGER, exited INTEGER,"
    " UNIQUE (service_id, instance, pid));"

    "CREATE TABLE windows (id INTEGER PRIMARY KEY AUTOINCREMENT, service_id INTEGER NOT NULL,"
    " process_id INTEGER NOT NULL, middle_ns INTEGER NOT NULL, duration_ns INTEGER NOT NULL,"
    " stored_clock_ns INTEGER NOT NULL, gen0_collections INTEGER, gen1_collections INTEGER, gen2_collections INTEGER,"
    " pauses INTEGER, pause_ns INTEGER, longest_pause_ns INTEGER, allocated_bytes INTEGER, gen0_bytes INTEGER,"
    " gen1_bytes INTEGER, gen2_bytes INTEGER, large_bytes INTEGER, pinned_bytes INTEGER);"
    "CREATE INDEX windows_by_time ON windows (service_id, middle_ns);"

    /* One row per process, window and type. hour_id is NULL until the row is merged, and 0 for a level. */
    "CREATE TABLE profiles (id INTEGER PRIMARY KEY AUTOINCREMENT, window_id INTEGER NOT NULL,"
    " service_id INTEGER NOT NULL, process_id INTEGER NOT NULL, type TEXT NOT NULL, middle_ns INTEGER NOT NULL,"
    " duration_ns INTEGER NOT NULL, count INTEGER NOT NULL, value INTEGER NOT NULL, stacks INTEGER NOT NULL,"
    " events_lost INTEGER NOT NULL, stacks_overflowed INTEGER NOT NULL, observed_ns INTEGER NOT NULL, hour_id INTEGER);"
    /* A timeline reads this index and no row. */
    "CREATE INDEX profiles_by_time ON profiles (service_id, type, middle_ns, duration_ns, value, process_id, hour_id);"
    "CREATE INDEX profiles_to_merge ON profiles (middle_ns) WHERE hour_id IS NULL;"

    /* Apart from `profiles`, so that scanning or changing those never moves a pprof. */
    "CREATE TABLE pprofs (profile_id INTEGER PRIMARY KEY, unpacked_bytes INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE TRIGGER pprof_added AFTER INSERT ON pprofs BEGIN"
    " UPDATE state SET value = value + length(new.data) WHERE name = 'pprof_bytes'; END;"
    "CREATE TRIGGER pprof_removed BEFORE DELETE ON pprofs BEGIN"
    " UPDATE state SET value = value - length(old.data) WHERE name = 'pprof_bytes'; END;"

    /* The merge of one service's profiles of one type in one hour, or of as many of them as fit in memory. */
    "CREATE TABLE hours (id INTEGER PRIMARY KEY AUTOINCREMENT, profile_count INTEGER NOT NULL,"
    " last_profile_id INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE INDEX hours_by_age ON hours (last_profile_id);"

    /* Ids start at the Unix time in steps of 10 us, so that they go on rising in a file that replaces a damaged one. */
    "INSERT INTO sqlite_sequence VALUES ('profiles', CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER) * "
    "100);";

/* It only adds tables, so it takes a moment whatever the history's size. The pprofs stay as they are: one reader takes
 * those with lines and those without. `prefix` makes them temporary, for reading a file that has not been upgraded.
 *
 * `distributions` is apart from `points`, so that thinning it frees whole pages. `lives` is apart from `processes`,
 * which has only those with a window. `process_hours` has each process's share of a row of `hours` that has several. */
#define VERSION_2(prefix)                                                                                         \
    "CREATE " prefix " TABLE series (id INTEGER PRIMARY KEY, name TEXT NOT NULL, labels TEXT NOT NULL,"           \
    " kind INTEGER NOT NULL, last_window_id INTEGER NOT NULL, UNIQUE (name, labels));"                            \
    "CREATE " prefix " TABLE points (window_id INTEGER NOT NULL, series_id INTEGER NOT NULL, data BLOB NOT NULL," \
    " PRIMARY KEY (window_id, series_id)) WITHOUT ROWID;"                                                         \
    "CREATE " prefix " TABLE distributions (window_id INTEGER NOT NULL, series_id INTEGER NOT NULL,"              \
    " data BLOB NOT NULL, PRIMARY KEY (window_id, series_id)) WITHOUT ROWID;"                                     \
    "CREATE " prefix " TABLE lives (id INTEGER PRIMARY KEY, service TEXT NOT NULL, instance INTEGER NOT NULL,"    \
    " pid INTEGER NOT NULL, runtime TEXT, labels TEXT, was_found INTEGER, started_ns INTEGER, seen_ns INTEGER,"   \
    " version TEXT, informal_version TEXT, exit_kind INTEGER, ended_ns INTEGER, exit_code INTEGER,"               \
    " exit_signal INTEGER, stored_clock_ns INTEGER NOT NULL, UNIQUE (service, instance, pid));"                   \
    "CREATE " prefix " TABLE process_hours (hour_id INTEGER NOT NULL, process_id INTEGER NOT NULL,"               \
    " profile_count INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (hour_id, process_id));"                    \
    "CREATE " prefix " TABLE dumps (window_id INTEGER NOT NULL, kind INTEGER NOT NULL, at_ns INTEGER NOT NULL,"   \
    " data BLOB NOT NULL); CREATE INDEX dumps_by_window ON dumps (window_id);"                                    \
    "CREATE INDEX lives_by_age ON lives (stored_clock_ns);"

/* Step N turns version N into version N + 1. A released step never changes: a new layout is a new step. */
static const char *const STEPS[] = {VERSION_1, VERSION_2("")};

int64_t schema_current_version(void) {
    return ARRAY_LENGTH(STEPS);
}

int64_t schema_check(struct store *store) {
    int64_t version = database_number(store, "PRAGMA user_version", NULL);
    if (version > schema_current_version()) {
        error_set(&store->error, -ENOTSUP,
                  "%s was written by a newer dotprof (format %" PRId64 "; this one knows up to %" PRId64
                  "), and was left as it is; upgrade dotprof, or choose another --state-dir",
                  store->path, version, schema_current_version());
        return version;
    }
    bool ours = version > 0 ? database_number(store, "PRAGMA application_id", NULL) == APPLICATION_ID
                            : version == 0 && database_number(store, "SELECT count(*) FROM sqlite_schema", NULL) == 0;
    if (!ours && database_ok(store))
        error_set(&store->error, -EBADMSG, "%s is damaged (it is a database, but not dotprof's)", store->path);
    return version;
}

void schema_upgrade(struct store *store) {
    for (int64_t version = schema_check(store); database_ok(store) && version < schema_current_version(); version++) {
        char stamp[96];
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64, APPLICATION_ID,
                 version + 1);
        database_script(store, STEPS[version]);
        database_script(store, stamp);
    }
}

void schema_read_older(struct store *store, int64_t version) {
    if (version == 1)
        database_script(store, VERSION_2("TEMPORARY"));
}
