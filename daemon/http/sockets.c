#include "daemon/http/sockets.h"

#include "config/state_dir.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static int close_after_failure(int fd) {
    int code = -errno;
    close(fd);
    return code;
}

int control_socket_locate(const char *state_dir, struct sockaddr_un *address) {
    int folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -errno;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path, sizeof address->sun_path, "%s/" STATE_SOCKET_NAME, state_dir);
    if ((size_t)length >= sizeof address->sun_path)
        snprintf(address->sun_path, sizeof address->sun_path, "/proc/self/fd/%d/" STATE_SOCKET_NAME, folder);
    return folder;
}

int control_socket_listen(const struct sockaddr_un *address, gid_t *group) {
    if (unlink(address->sun_path) < 0 && errno != ENOENT)
        return -errno;
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (fd < 0)
        return -errno;
    /* Nobody can connect before listen, so the mode is right from the first connection on. */
    struct stat file;
    if (bind(fd, (const struct sockaddr *)address, sizeof *address) < 0 || chmod(address->sun_path, 0660) < 0 ||
        stat(address->sun_path, &file) < 0 || listen(fd, SOMAXCONN) < 0)
        return close_after_failure(fd);
    *group = file.st_gid;
    return fd;
}

int control_socket_renew(const char *path) {
    char state_dir[PATH_MAX];
    snprintf(state_dir, sizeof state_dir, "%.*s", (int)(strlen(path) - strlen("/" STATE_SOCKET_NAME)), path);
    struct sockaddr_un address;
    int folder = control_socket_locate(state_dir, &address);
    if (folder < 0)
        return folder;
    int fd = control_socket_listen(&address, &(gid_t){0});
    close(folder);
    return fd;
}

bool address_is_loopback(const char *host) {
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, host, &v6) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&v6) || (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET));
}

static int listen_at(const struct addrinfo *address, struct tcp_socket *tcp) {
    int fd = socket(address->ai_family, SOCKET_TYPE, 0);
    if (fd < 0)
        return -errno;
    const int on = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[INET6_ADDRSTRLEN + 32], port[8];
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) < 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return close_after_failure(fd);
    tcp->fd = fd;
    tcp->is_loopback = address_is_loopback(host);
    snprintf(tcp->url, sizeof tcp->url, address->ai_family == AF_INET6 ? "http://[%s]:%s/" : "http://%s:%s/", host,
             port);
    return 0;
}

int tcp_socket_listen(const struct setting_address *address, struct tcp_socket *tcp, struct error *err) {
    char port[8];
    snprintf(port, sizeof port, "%u", (unsigned)address->port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int code = getaddrinfo(address->host, port, &hints, &found);
    if (code != 0)
        return error_set(err, -EADDRNOTAVAIL, "cannot listen on %s: %s; give --listen an address of this machine",
                         address->host, gai_strerror(code));
    /* Where a name has both kinds, as localhost does, clients are likelier to try IPv4. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *each = found->ai_next; each != NULL && chosen->ai_family != AF_INET;
         each = each->ai_next)
        if (each->ai_family == AF_INET)
            chosen = each;
    code = listen_at(chosen, tcp);
    freeaddrinfo(found);
    if (code < 0)
        return error_set(err, code, "cannot listen on %s port %s: %s; give --listen another address or port",
                         address->host, port, strerror(-code));
    return 0;
}
