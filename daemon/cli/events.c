/* dotprof events: the events of a process or a trace, as JSON lines or counted. */
#include "base/log.h"
#include "base/macros.h"
#include "daemon/events/file.h"
#include "daemon/events/live.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static bool has_ending(const char *name, const char *const *endings, size_t count) {
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending != NULL && i < count; i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    return false;
}

/* `shop` and `shop.dll` name a process even where they are files too, as in the application's own folder. */
static bool names_trace(const struct invocation *invocation) {
    static const char *const trace_endings[] = {".nettrace", ".gz", ".netperf", ".zip"};
    static const char *const program_endings[] = {".dll", ".exe"};
    if (invocation->argument_count == 0 || invocation->target_is_process)
        return false;
    const char *name = invocation->arguments[0];
    if (strcmp(name, "-") == 0 || has_ending(name, trace_endings, ARRAY_LENGTH(trace_endings)))
        return true;
    if (has_ending(name, program_endings, ARRAY_LENGTH(program_endings)))
        return false;
    struct stat file;
    if (stat(name, &file) != 0)
        return strchr(name, '/') != NULL;
    return !S_ISDIR(file.st_mode) && !(S_ISREG(file.st_mode) && (file.st_mode & S_IXUSR));
}

static int fail(const struct error *err, int status) {
    log_error("%s", err->text);
    return status;
}

int command_events(const struct invocation *invocation) {
    bool from_trace = names_trace(invocation);
    struct provider_list providers = {.is_filter = from_trace};
    const char *spec = invocation->providers != NULL || from_trace ? invocation->providers : NETTRACE_RUNTIME_PROVIDER;
    struct error err;
    if (spec != NULL && provider_list_parse(&providers, spec, &err) < 0)
        return fail(&err, EXIT_STATUS_USAGE);
    if (from_trace && invocation->duration_ns > 0) {
        log_error("-d is for a running process; a trace is read to its end");
        return EXIT_STATUS_USAGE;
    }

    int command_status = 0;
    int result = from_trace ? events_file_run(invocation, &providers, &err)
                            : events_live_run(invocation, &providers, &command_status, &err);
    if (result < 0 && result != -EPIPE) /* a reader such as `head` has had enough */
        return fail(&err, command_status != 0 ? command_status : EXIT_STATUS_FAILED);
    return command_status;
}
