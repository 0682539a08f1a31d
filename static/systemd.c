/* The two calls of libsystemd that the daemon makes, by the protocol in sd_notify(3). Debian has no archive of it. */
#include <systemd/sd-daemon.h>

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int sd_notify(int unset_environment, const char *state) {
    const char *path = getenv("NOTIFY_SOCKET");
    if (path == NULL)
        return 0;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (unset_environment || (path[0] != '/' && path[0] != '@') || length >= sizeof address.sun_path)
        return -EINVAL;
    memcpy(address.sun_path, path, length + 1);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sender < 0)
        return -errno;
    ssize_t sent = sendto(sender, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
                          (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    int result = sent < 0 ? -errno : 1;
    close(sender);
    return result;
}

static bool parse_positive(const char *text, uint64_t *number) {
    char *end = NULL;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && *end == '\0' && *number > 0 && *number < UINT64_MAX;
}

int sd_watchdog_enabled(int unset_environment, uint64_t *usec) {
    const char *period_text = getenv("WATCHDOG_USEC");
    const char *pid_text = getenv("WATCHDOG_PID");
    if (period_text == NULL)
        return 0;
    uint64_t period_us = 0;
    uint64_t pid = (uint64_t)getpid();
    if (unset_environment || !parse_positive(period_text, &period_us) ||
        (pid_text != NULL && !parse_positive(pid_text, &pid)))
        return -EINVAL;
    if (pid != (uint64_t)getpid())
        return 0;
    if (usec != NULL)
        *usec = period_us;
    return 1;
}
