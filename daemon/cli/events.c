/* dotprof events: the events of a process or a trace, as JSON lines or counted. */
#include "base/log.h"
#include "daemon/cli/file_argument.h"
#include "daemon/events/file.h"
#include "daemon/events/live.h"

static const char *const TRACE_ENDINGS[] = {".nettrace", ".gz", ".netperf", ".zip", NULL};

static int fail(const struct error *err, int status) {
    log_error("%s", err->text);
    return status;
}

int command_events(const struct invocation *invocation) {
    bool from_trace = invocation_names_file(invocation, TRACE_ENDINGS);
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
