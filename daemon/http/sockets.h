/* The sockets that the server listens on. Descriptors are non-blocking and close on exec. */
#ifndef DOTPROF_HTTP_SOCKETS_H
#define DOTPROF_HTTP_SOCKETS_H

#include "base/error.h"
#include "config/settings.h"

#include <sys/types.h>
#include <sys/un.h>

/* Opens the state folder and returns its descriptor, or -errno. `address` reaches the folder's control socket for as
 * long as that descriptor is open, however long the folder's path is. */
int control_socket_locate(const char *state_dir, struct sockaddr_un *address);

/* Replaces whatever is at `address`. Returns the descriptor or -errno; `group` is the one that may connect. */
int control_socket_listen(const struct sockaddr_un *address, gid_t *group);

/* Both in one, for the socket's whole path. */
int control_socket_renew(const char *path);

struct tcp_socket {
    int fd;
    bool is_loopback;
    char url[SETTINGS_ITEM_SIZE + 32];
};

int tcp_socket_listen(const struct setting_address *address, struct tcp_socket *tcp, struct error *err);

/* Whether `host` is a numeric address of the loopback interface. */
bool address_is_loopback(const char *host);

#endif
