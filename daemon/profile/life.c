#include "daemon/profile/life.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static bool is_fault(int signal) {
    return signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGTRAP || signal == SIGSYS;
}

static enum exit_kind kind_without_status(const struct exit_signs *signs) {
    if (signs->stream == STREAM_END_ORDERLY)
        return EXIT_KIND_EXITED;
    if (signs->oom == OOM_IN_ITS_GROUP)
        return EXIT_KIND_OUT_OF_MEMORY;
    return signs->stream == STREAM_END_BROKEN ? EXIT_KIND_BROKE_OFF : EXIT_KIND_UNKNOWN;
}

struct process_exit process_exit_judge(const struct exit_signs *signs, int64_t at_unix_ns) {
    if (!signs->has_status)
        return (struct process_exit){kind_without_status(signs), at_unix_ns, -1, 0};
    if (WIFEXITED(signs->wait_status))
        return (struct process_exit){EXIT_KIND_EXITED, at_unix_ns, WEXITSTATUS(signs->wait_status), 0};
    int signal = WTERMSIG(signs->wait_status);
    if (signal == SIGKILL && signs->oom != OOM_NONE)
        return (struct process_exit){EXIT_KIND_OUT_OF_MEMORY, at_unix_ns, -1, signal};
    return (struct process_exit){is_fault(signal) ? EXIT_KIND_CRASHED : EXIT_KIND_KILLED, at_unix_ns, -1, signal};
}

bool process_exit_is_failure(const struct process_exit *exit) {
    return exit->kind > EXIT_KIND_EXITED || exit->code > 0;
}

const char *exit_kind_name(enum exit_kind kind) {
    static const char *const names[EXIT_KIND_COUNT] = {
        "none", "unknown", "exited", "crashed", "killed", "out-of-memory", "broke-off",
    };
    return names[kind];
}

struct exit_text process_exit_text(const struct process_exit *exit) {
    static const char *const verbs[EXIT_KIND_COUNT] = {
        [EXIT_KIND_NONE] = "was not seen to end",
        [EXIT_KIND_UNKNOWN] = "ended, and the kernel does not tell how",
        [EXIT_KIND_EXITED] = "exited",
        [EXIT_KIND_CRASHED] = "crashed",
        [EXIT_KIND_KILLED] = "was killed",
        [EXIT_KIND_OUT_OF_MEMORY] = "was killed for being out of memory",
        [EXIT_KIND_BROKE_OFF] = "crashed or was killed",
    };
    struct exit_text out;
    const char *verb = verbs[exit->kind];
    if (exit->code >= 0 && exit->kind == EXIT_KIND_EXITED)
        snprintf(out.text, sizeof out.text, "%s with code %d", verb, exit->code);
    else if (exit->kind == EXIT_KIND_CRASHED || exit->kind == EXIT_KIND_KILLED)
        snprintf(out.text, sizeof out.text, "%s by signal %d (%s)%s", verb, exit->signal, strsignal(exit->signal),
                 exit->signal == SIGABRT ? ", as by an unhandled exception" : "");
    else
        snprintf(out.text, sizeof out.text, "%s", verb);
    return out;
}

const char *assembly_version_text(const struct assembly_version *version) {
    return version->informal[0] != '\0' ? version->informal : version->number;
}
