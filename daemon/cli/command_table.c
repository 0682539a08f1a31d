#include "daemon/cli/command_table.h"

#include "base/macros.h"
#include "config/spelling.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define ABOUT_TARGET \
    "TARGET is a pid or a name: 'shop' finds 'dotnet shop.dll'. It may be left out where only one process fits. "

const struct command COMMANDS[] = {
    {"diagnose",
     COMMAND_DIAGNOSE,
     "[SERVICE|TARGET] [OPTIONS]",
     "Say what went wrong, when, and on which line",
     "It reads the history, with or without a running daemon: that of every service unless one is named, and without "
     "--since the last 24 hours of it. WHEN is a duration ago (10m), a time of day (14:05) or an ISO 8601 time. With "
     "-d "
     "it watches a running process instead, named by its pid or name. It exits with 0 whatever it finds.",
     1,
     {{"dotprof diagnose", "What went wrong anywhere, since this time yesterday"},
      {"dotprof diagnose shop --since 02:00 --until 03:00", "What happened last night"},
      {"dotprof diagnose 4242 -d 15s", "What is wrong with a process now"},
      {"dotprof diagnose shop -d 1m --snapshot", "The same, and what holds a heap that grows"}}},
    {"ps",
     COMMAND_PS,
     "[OPTIONS]",
     "List the .NET processes on this machine",
     "A process that cannot be profiled is listed with the reason.",
     0,
     {{"dotprof ps", "What is running"}, {"dotprof ps --json", "The same, for a script"}}},
    {"record",
     COMMAND_RECORD,
     "[TARGET] [OPTIONS] [-- COMMAND [ARG...]]",
     "Profile one process for a while",
     ABOUT_TARGET
     "A COMMAND is started, and its exit status is passed on. Each .NET process that it starts is profiled "
     "from its first instruction.",
     1,
     {{"dotprof record shop -d 30s", "The busiest methods of 'dotnet shop.dll'"},
      {"dotprof record 4242 -d 1m -t cpu,alloc -o shop.html", "A flame graph of CPU time and allocations"},
      {"dotprof record shop -d 10s --activities", "CPU time by request"},
      {"dotprof record -- dotnet test", "The tests, and each process around them"},
      {"dotprof record --every-allocation -- dotnet tool.dll", "Every object that a program allocates"}}},
    {"convert",
     COMMAND_CONVERT,
     "FILE [OPTIONS]",
     "Show a .nettrace file or a saved profile, in any format",
     "FILE is a trace, or a pprof file that dotprof wrote. It may be gzipped, or '-' for standard input. A trace that "
     "is cut short gives the profile of its whole blocks.",
     1,
     {{"dotprof convert shop.nettrace", "The busiest methods"},
      {"dotprof convert shop.nettrace.gz -t alloc -o alloc.pb.gz", "Allocations, for 'go tool pprof'"},
      {"dotprof convert shop.pb.gz --lines --focus Checkout", "The lines of one part of a saved profile"}}},
    {"diff",
     COMMAND_DIFF,
     "BASE NEW [OPTIONS]",
     "Compare two saved profiles or traces",
     "Each is a pprof file that dotprof wrote, or a .nettrace file. Whole runs of a command are compared by their "
     "totals, and other recordings per second. The exit status is 1 only for a regression, and 2 after any failure.",
     2,
     {{"dotprof diff old.pb.gz new.pb.gz", "What grew and shrank"},
      {"dotprof diff old.nettrace new.nettrace -t alloc -o diff.html", "A flame graph of the change in allocations"},
      {"dotprof diff main.pb.gz branch.pb.gz --fail-above 10%", "Fail a build if a method has grown"}}},
    {"events",
     COMMAND_EVENTS,
     "[TARGET|TRACE] [OPTIONS] [-- COMMAND [ARG...]]",
     "Print the events of a process or a trace as JSON lines",
     ABOUT_TARGET "SPEC is a comma list of Name[:keywords[:level[:key=value;...]]], as for dotnet-trace.",
     1,
     {{"dotprof events shop --providers Shop.Orders --stacks", "An EventSource's events, each with its stack"},
      {"dotprof events shop.nettrace --summary", "How many events of each kind a trace holds"}}},
    {"daemon",
     COMMAND_DAEMON,
     "[TARGET...] [OPTIONS]",
     "Profile processes all the time, and keep the history",
     "Without a TARGET it follows every .NET process that the rules allow. A RULE is a glob on the service name, or "
     "FIELD:GLOB with the field service, command, pid, uid, user, unit, container, pod or namespace. It runs in the "
     "foreground. "
     "SIGHUP reloads the configuration file, and SIGTERM stores the open windows and ends it.",
     INVOCATION_MAX_ARGUMENTS,
     {{"dotprof daemon --listen 127.0.0.1:6060", "Follow everything, and serve the web page"},
      {"dotprof daemon shop -t all --window 10s", "Every type of profile, for one application"},
      {"dotprof daemon --push http://pyroscope:4040 --label env=prod", "Send the profiles to Pyroscope too"},
      {"dotprof daemon --config /etc/dotprof/config.json --check-config", "Check a file before reloading"}}},
    {"status",
     COMMAND_STATUS,
     "[OPTIONS]",
     "Show what the daemon follows, and what that costs",
     "One row per process gives its runtime, its state and the reason, its cost and its losses.",
     0,
     {{"dotprof status", "Is it working?"}, {"dotprof status --json", "The same, with every figure"}}},
    {"set",
     COMMAND_SET,
     "[TARGET] KEY=VALUE... [OPTIONS]",
     "Change how the daemon profiles one running process",
     ABOUT_TARGET "The change lasts until the process or the daemon ends. Only root and the daemon's user may make it.",
     1,
     {{"dotprof set shop types=cpu,alloc,exceptions,locks,heap", "Add heap to the default types, to look for a leak"},
      {"dotprof set shop overhead=5%", "Let profiling cost more"},
      {"dotprof set 4242 types=none", "Leave a process alone"}}},
    {"report",
     COMMAND_REPORT,
     "[SERVICE] [OPTIONS]",
     "Merge a time range of the history into one profile",
     "It works with or without a running daemon. SERVICE may be left out where the history holds only one. WHEN is a "
     "duration ago (10m), a time of day (14:05) or an ISO 8601 time.",
     1,
     {{"dotprof report shop --since 10m", "What was busy in the last ten minutes"},
      {"dotprof report shop --since 14:05 --until 14:10 -o spike.html", "A flame graph of a spike"},
      {"dotprof report shop --since 1h --base-since 25h --base-until 24h", "What changed since yesterday"},
      {"dotprof report shop --where version=2.1.0 --base-where rest", "What a canary does differently"},
      {"dotprof report shop -t heap --since 6h", "What keeps growing"}}},
    {"vitals",
     COMMAND_VITALS,
     "[SERVICE] [OPTIONS]",
     "Show memory, threads, requests and exits over a time range",
     "It reads the history, with or without a running daemon. Without SERVICE it shows them all, and without --since "
     "their last hour. WHEN is a duration ago (10m), a time of day (14:05) or an ISO 8601 time.",
     1,
     {{"dotprof vitals shop --since 10m", "Is the pool starved, the memory full, a route slow?"},
      {"dotprof vitals --since 02:00 --until 03:00", "What crashed last night, and what led up to it"},
      {"dotprof vitals shop --by version", "Is the new version slower, or does it fail more?"},
      {"dotprof vitals shop --json", "Every figure, for a script"}}},
    {"top",
     COMMAND_TOP,
     "[TARGET] [OPTIONS]",
     "Show a live table of methods",
     ABOUT_TARGET "It uses the daemon where one follows the target, and prints plain text when piped.",
     1,
     {{"dotprof top shop", "What is busy now"}, {"dotprof top shop -t alloc", "What allocates now"}}},
    {"stacks",
     COMMAND_STACKS,
     "[TARGET] [OPTIONS]",
     "Show where every managed thread is now",
     ABOUT_TARGET "Threads with equal stacks are shown together. If the daemon follows the process, it adds how long "
                  "each has waited for a lock, who holds it, and any deadlock.",
     1,
     {{"dotprof stacks shop", "Why does it hang?"}, {"dotprof stacks 4242 --json", "The same, for a script"}}},
    {"snapshot",
     COMMAND_SNAPSHOT,
     "[TARGET|FILE] [OPTIONS]",
     "Show who holds the objects of the managed heap",
     ABOUT_TARGET
     "It stops the process for a full collection, so it first says what that will cost, and refuses too much. FILE is "
     "one that -o x.dotheap has saved. It holds types, sizes and references, and no object's contents.",
     1,
     {{"dotprof snapshot shop -o before.dotheap", "The largest holders and types, saved for later"},
      {"dotprof snapshot shop --base before.dotheap", "What has grown since, and who holds it"},
      {"dotprof snapshot before.dotheap -o holders.html", "A flame graph of the holders"},
      {"dotprof snapshot shop --awaits", "The async calls that are waiting now"}}},
    {.name = NULL},
};

#define ATTACHING (COMMAND_RECORD | COMMAND_EVENTS | COMMAND_TOP)
#define WRITING (COMMAND_RECORD | COMMAND_CONVERT | COMMAND_DIFF | COMMAND_REPORT)
#define NAMING_PROCESSES \
    (ATTACHING | COMMAND_DAEMON | COMMAND_SET | COMMAND_STACKS | COMMAND_SNAPSHOT | COMMAND_DIAGNOSE)
#define READING_HISTORY (COMMAND_REPORT | COMMAND_VITALS | COMMAND_DIAGNOSE)
#define FIELD(name) offsetof(struct invocation, name)

static const struct flag OWN_FLAGS[] = {
    {"process-id", 'p', FLAG_PID, 0, NAMING_PROCESSES, "PID", "The target, by its pid", NULL},
    {"name", 'n', FLAG_NAME, 0, NAMING_PROCESSES, "NAME", "The target, by its name", NULL},
    {"duration", 'd', FLAG_DURATION, FIELD(duration_ns), ATTACHING | COMMAND_DAEMON, "DURATION",
     "Stop after this time, such as 30s or 1h30m, rather than at Ctrl-C", NULL},
    {"duration", 'd', FLAG_DURATION, FIELD(duration_ns), COMMAND_DIAGNOSE, "DURATION",
     "Watch a running process for this time, from 7s to 1h", NULL},
    {"snapshot", 0, FLAG_SWITCH, FIELD(snapshot), COMMAND_DIAGNOSE, NULL,
     "With -d: take a heap snapshot before and after, to name the holder of a leak. Each stops the process", NULL},
    {"since", 0, FLAG_WHEN, FIELD(since_ns), READING_HISTORY, "WHEN", "Start of the range", NULL},
    {"until", 0, FLAG_WHEN, FIELD(until_ns), READING_HISTORY, "WHEN", "End of the range", NULL},
    {"where", 0, FLAG_WHERE, FIELD(where), READING_HISTORY, "KEY=VALUE",
     "Read only the processes with this pid, version, pod or other label; KEY!=VALUE leaves them out. May be repeated",
     NULL},
    {"base-since", 0, FLAG_WHEN, FIELD(base_since_ns), COMMAND_REPORT, "WHEN", "Start of a range to compare with",
     NULL},
    {"base-until", 0, FLAG_WHEN, FIELD(base_until_ns), COMMAND_REPORT, "WHEN", "End of the range to compare with",
     NULL},
    {"base-where", 0, FLAG_BASE_WHERE, FIELD(base_where), COMMAND_REPORT | COMMAND_VITALS, "KEY=VALUE",
     "Compare with these processes, or with 'rest' for all the others; may be repeated", NULL},
    {"by", 0, FLAG_TEXT, FIELD(by), COMMAND_REPORT | COMMAND_VITALS, "KEY",
     "Give each pid, version, pod or value of a label a row of its own", NULL},
    {"per", 0, FLAG_TEXT, FIELD(per), COMMAND_REPORT, "second|process|request",
     "What to divide by in a comparison; by default the process for --base-where and --by, else the second", NULL},
    {"output", 'o', FLAG_OUTPUT, 0, WRITING, "FILE",
     "Write a file rather than print a table; may be repeated. Its ending picks the format: .html, .pb.gz, .pprof, "
     ".folded, .speedscope.json or .txt",
     NULL},
    {"count", 0, FLAG_SWITCH, FIELD(count), WRITING | COMMAND_TOP, NULL,
     "Give samples, objects or waits rather than time or bytes", NULL},
    {"output", 'o', FLAG_OUTPUT, 0, COMMAND_SNAPSHOT, "FILE",
     "Write a file; may be repeated. The ending .dotheap saves the snapshot itself. In place of the table: .html, "
     ".pb.gz, .pprof, .folded, .speedscope.json or .txt",
     NULL},
    {"base", 0, FLAG_TEXT, FIELD(base), COMMAND_SNAPSHOT, "FILE", "Show what has grown since this saved snapshot",
     NULL},
    {"count", 0, FLAG_SWITCH, FIELD(count), COMMAND_SNAPSHOT, NULL, "Give objects rather than bytes", NULL},
    {"awaits", 0, FLAG_SWITCH, FIELD(awaits), COMMAND_SNAPSHOT, NULL,
     "Show the pending async calls by chain, rather than the holders", NULL},
    {"force", 0, FLAG_SWITCH, FIELD(force), COMMAND_SNAPSHOT | COMMAND_DIAGNOSE, NULL,
     "Take a snapshot even if the pause could pass --max-pause, or the memory may not fit", NULL},
    {"lines", 0, FLAG_SWITCH, FIELD(lines), WRITING | COMMAND_TOP, NULL,
     "Go by source line rather than by method, in tables, folded stacks and speedscope", NULL},
    {"focus", 0, FLAG_TEXT, FIELD(focus), WRITING | COMMAND_TOP, "PATTERN",
     "Keep only stacks with a frame that matches", NULL},
    {"ignore", 0, FLAG_TEXT, FIELD(ignore), WRITING | COMMAND_TOP, "PATTERN", "Drop stacks with a frame that matches",
     NULL},
    {"fail-above", 0, FLAG_TEXT, FIELD(fail_above), COMMAND_DIFF, "PERCENT",
     "Exit with 1 if a method grew by more than this share of the base's total, and by more than chance explains",
     NULL},
    {"per", 0, FLAG_TEXT, FIELD(per), COMMAND_DIFF, "run|second",
     "Compare totals, or rates; by default totals if both files cover a whole run", NULL},
    {"every-allocation", 0, FLAG_SWITCH, FIELD(every_allocation), COMMAND_RECORD, NULL,
     "Count every allocation of a COMMAND exactly, which slows it down", NULL},
    {"no-children", 0, FLAG_SWITCH, FIELD(no_children), COMMAND_RECORD, NULL,
     "Profile only the first .NET process of a COMMAND", NULL},
    {"activities", 0, FLAG_SWITCH, FIELD(activities), COMMAND_RECORD | COMMAND_CONVERT, NULL,
     "Put each sample under the request or activity that it ran in", NULL},
    {"daemon", 0, FLAG_SWITCH, FIELD(use_daemon), COMMAND_RECORD, NULL,
     "Take the profile from the running daemon, rather than attach", NULL},
    {"providers", 0, FLAG_TEXT, FIELD(providers), COMMAND_EVENTS, "SPEC",
     "The providers to listen to, or to keep of a trace", NULL},
    {"providers", 0, FLAG_TEXT, FIELD(providers), COMMAND_RECORD, "SPEC",
     "With --activities: EventSources whose Start and Stop events also count as activities", NULL},
    {"stacks", 0, FLAG_SWITCH, FIELD(stacks), COMMAND_EVENTS, NULL, "Add each event's stack", NULL},
    {"summary", 0, FLAG_SWITCH, FIELD(summary), COMMAND_EVENTS, NULL,
     "Print only a count for each provider and event id", NULL},
    {"json", 0, FLAG_SWITCH, FIELD(json),
     COMMAND_PS | COMMAND_STATUS | COMMAND_VITALS | COMMAND_STACKS | COMMAND_DIAGNOSE, NULL, "Print JSON", NULL},
    {"supervise", 0, FLAG_SWITCH, FIELD(supervise), COMMAND_DAEMON, NULL,
     "Never end by itself, as a sidecar must not: restart the daemon if it fails, hangs or outgrows its memory", NULL},
    {"check-config", 0, FLAG_SWITCH, FIELD(check_config), COMMAND_DAEMON, NULL,
     "Check the settings, print them as JSON and exit", NULL},
    {"config", 0, FLAG_TEXT, FIELD(config_path), COMMAND_ANY, "FILE",
     "Read settings from this JSON file; variables and flags override it", NULL},
    {"help", 'h', FLAG_SWITCH, FIELD(help), COMMAND_ANY, NULL, "Show the help", NULL},
    {"help-all", 0, FLAG_SWITCH, FIELD(help_all), COMMAND_ANY, NULL,
     "Show the help with the limits and other seldom used settings", NULL},
};

#define OWN_FLAG_COUNT ARRAY_LENGTH(OWN_FLAGS)

const struct command *command_find(const char *name, struct error *err) {
    struct spelling search = {.typed = name};
    for (const struct command *command = COMMANDS; command->name != NULL; command++) {
        if (strcmp(name, command->name) == 0)
            return command;
        spelling_consider(&search, command->name);
    }
    if (spelling_is_close(&search))
        error_set(err, -EINVAL, "unknown command '%.40s'; did you mean '%s'?", name, search.nearest);
    else
        error_set(err, -EINVAL, "unknown command '%.40s'; 'dotprof --help' lists the commands", name);
    return NULL;
}

static struct flag flag_of_setting(const struct setting *setting) {
    struct flag flag = {.letter = setting->letter,
                        .kind = FLAG_SETTING,
                        .commands = setting->commands,
                        .value_name = setting->value_name,
                        .help = setting->help,
                        .setting = setting};
    snprintf(flag.name, sizeof flag.name, "%s", setting->singular != NULL ? setting->singular : setting->key);
    for (char *c = strchr(flag.name, '_'); c != NULL; c = strchr(c, '_'))
        *c = '-';
    return flag;
}

bool flag_next(unsigned commands, size_t *cursor, struct flag *flag) {
    while (*cursor < OWN_FLAG_COUNT || SETTINGS_TABLE[*cursor - OWN_FLAG_COUNT].key != NULL) {
        size_t index = (*cursor)++;
        *flag = index < OWN_FLAG_COUNT ? OWN_FLAGS[index] : flag_of_setting(&SETTINGS_TABLE[index - OWN_FLAG_COUNT]);
        if ((flag->commands & commands) != 0)
            return true;
    }
    return false;
}
