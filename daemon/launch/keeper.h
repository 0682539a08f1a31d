/* The process that stands between dotprof and a command that it starts.
 *
 * The command's children inherit DOTNET_DiagnosticPorts, and a .NET program among them waits for ever unless someone
 * at that port resumes it. So the keeper takes over the port when dotprof lets go of it or dies, and stays until the
 * last of the command's descendants has ended. */
#ifndef DOTPROF_LAUNCH_KEEPER_H
#define DOTPROF_LAUNCH_KEEPER_H

#include <stdint.h>

enum keeper_news_kind {
    KEEPER_STARTED,     /* value: the command's pid */
    KEEPER_NOT_STARTED, /* value: an errno */
    KEEPER_EXITED,      /* value: the status, as a shell gives it */
};

/* One packet from the keeper. A packet to it is an int: a signal for the command. */
struct keeper_news {
    int32_t kind;
    int32_t value;
};

struct keeper_orders {
    char *const *command;
    const char *folder; /* holds only the port; the keeper removes both */
    const char *port_path;
    int listen_fd;
    int control_fd; /* SOCK_SEQPACKET */
};

/* For the child of a fork, with every signal blocked. */
_Noreturn void launch_keeper_run(const struct keeper_orders *orders);

#endif
