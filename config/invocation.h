/* A parsed command line, as a plain value. daemon/cli/command.h fills it. */
#ifndef DOTPROF_CONFIG_INVOCATION_H
#define DOTPROF_CONFIG_INVOCATION_H

#include "base/where.h"
#include "config/settings.h"

enum exit_status { EXIT_STATUS_DONE = 0, EXIT_STATUS_FAILED = 1, EXIT_STATUS_USAGE = 2 };

/* Those of `diff`, where a build must tell a regression from any failure. */
enum { EXIT_STATUS_REGRESSED = 1, EXIT_STATUS_NOT_COMPARED = 2 };

#define INVOCATION_MAX_ARGUMENTS 512
#define INVOCATION_MAX_OUTPUTS 16

/* Strings are borrowed from argv. What was not given is 0, false or NULL. The parser has already refused flags that
 * the command does not take, flags that contradict each other, and too few or too many arguments.
 * daemon/cli/command_table.c says which commands take which flag. */
struct invocation {
    enum command_id id;
    struct settings settings; /* defaults, then the file, the environment and the flags; state_dir is resolved */
    const char *config_path;  /* --config or DOTPROF_CONFIG */

    /* Positional arguments, as in each command's usage. -p PID and -n NAME are added here too. */
    const char *arguments[INVOCATION_MAX_ARGUMENTS];
    size_t argument_count;
    bool target_is_process; /* it came from -p or -n, so it is no file name */
    char **command;         /* record, events: what follows `--`, NULL-terminated; then there is no argument */

    /* set: at least one KEY=VALUE, each already accepted by settings_set_for_process. */
    const char *assignments[SETTINGS_MAX_ITEMS];
    size_t assignment_count;

    const char *outputs[INVOCATION_MAX_OUTPUTS];
    size_t output_count;
    bool count;
    bool lines;
    const char *focus; /* as typed */
    const char *ignore;

    int64_t duration_ns; /* stop after this time; 0 means until interrupted */
    bool json;
    bool every_allocation; /* record; settings.types then includes alloc */
    bool no_children;      /* record */
    bool activities;       /* record, convert */
    bool use_daemon;       /* record --daemon */

    const char *providers; /* events, and record --activities */
    bool stacks;           /* events */
    bool summary;

    /* In Unix ns. A given `since` is before its `until`, and base_until comes only with base_since. */
    int64_t since_ns;
    int64_t until_ns;
    int64_t base_since_ns;
    int64_t base_until_ns;
    struct where where;
    struct where base_where;
    const char *by;

    const char *base; /* snapshot: a file */
    bool awaits;
    bool force;
    bool snapshot; /* diagnose */

    const char *fail_above; /* diff: as typed */
    const char *per;

    bool supervise;    /* daemon; main has looked for it before parsing */
    bool check_config; /* daemon; main handles it */
    bool help;         /* and these two, with which nothing else is checked or loaded */
    bool help_all;

    int argc; /* the command's name and what follows it */
    char **argv;
};

#endif
