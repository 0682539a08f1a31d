#include "daemon/target/ending.h"

#include "base/clock.h"

#include <string.h>
#include <sys/wait.h>

#define PATIENCE_NS NS_PER_SECOND /* its sockets close before it has become a zombie */

struct ending ending_watch(pid_t pid, uint64_t start_ticks) {
    return (struct ending){exit_watch_open(pid, start_ticks), .news = EXIT_NOT_YET};
}

void ending_close(struct ending *ending) {
    exit_watch_close(&ending->watch);
}

bool ending_is_known(struct ending *ending, int64_t now_ns) {
    if (ending->first_asked_ns == 0)
        ending->first_asked_ns = now_ns;
    if (ending->news == EXIT_NOT_YET)
        ending->news = exit_watch_read(&ending->watch, &ending->wait_status);
    return ending->news != EXIT_NOT_YET || now_ns - ending->first_asked_ns >= PATIENCE_NS;
}

void ending_describe_break(const struct ending *ending, struct error *note) {
    const char *start = "The stream broke off, so the events of its last moments are missing:";
    int status = ending->wait_status;
    if (ending->news != EXIT_TOLD)
        error_set(note, -1, "%s the process crashed or was killed.", start);
    else if (WIFEXITED(status))
        error_set(note, -1, "%s the process exited abruptly, with code %d.", start, WEXITSTATUS(status));
    else
        error_set(note, -1, "%s the process died of signal %d (%s)%s.", start, WTERMSIG(status),
                  strsignal(WTERMSIG(status)),
                  WTERMSIG(status) == SIGABRT ? ", as it does of an unhandled exception" : "");
}
