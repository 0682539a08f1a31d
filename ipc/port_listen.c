/* Opens a diagnostic port's socket. */
#include "ipc/port.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int remove_if_stale(const char *path, struct error *err) {
    int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return 0; /* bind says what is wrong, if anything */
    struct stat status;
    bool is_socket = fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
    int probe = ipc_socket_probe(fd);
    close(fd);
    if (!is_socket)
        return error_set(err, -EEXIST, "the diagnostic port %s is a file that is no socket: choose another path", path);
    if (probe == 0)
        return error_set(err, -EADDRINUSE,
                         "another program listens on the diagnostic port %s: stop it, or choose another path", path);
    if (probe == -ECONNREFUSED)
        unlink(path);
    return 0;
}

int ipc_port_listen(const char *path, struct error *err) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length >= sizeof address.sun_path)
        return error_set(err, -ENAMETOOLONG, "a diagnostic port's path can have at most %zu bytes: shorten %s",
                         sizeof address.sun_path - 1, path);
    memcpy(address.sun_path, path, length);
    int code = remove_if_stale(path, err);
    if (code < 0)
        return code;

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        fchmodat(AT_FDCWD, path, 0666, AT_SYMLINK_NOFOLLOW) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    code = -errno;
    if (fd >= 0)
        close(fd);
    return error_set(err, code, "cannot open the diagnostic port %s: %s; its folder must exist and be writable", path,
                     strerror(-code));
}
