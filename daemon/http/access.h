/* Who may ask what. */
#ifndef DOTPROF_HTTP_ACCESS_H
#define DOTPROF_HTTP_ACCESS_H

#include <stdbool.h>
#include <sys/types.h>

enum caller {
    CALLER_STRANGER, /* on the control socket, and none of the next two */
    CALLER_MEMBER,   /* of the control socket's group */
    CALLER_ADMIN,    /* root or the daemon's user */
    CALLER_NETWORK,  /* on TCP */
};

/* Judges the other end of a connection to the control socket, whose group is `group`. */
enum caller access_identify(int fd, gid_t group, uid_t *user);

/* Whether a Host header names this machine's loopback interface, or `listen_host`. Any other name means that a web
 * page has pointed its own domain at us. */
bool access_host_is_local(const char *header, const char *listen_host);

/* Takes the same time wherever the two differ. */
bool access_token_matches(const char *given, const char *token);

#endif
