#include "daemon/http/access.h"

#include "daemon/http/sockets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

static bool peer_has_group(int fd, gid_t group) {
    socklen_t size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0 || errno != ERANGE)
        return false;
    gid_t *groups = malloc(size);
    bool found = false;
    if (groups != NULL && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
        for (size_t i = 0; i < size / sizeof *groups; i++)
            found |= groups[i] == group;
    free(groups);
    return found;
}

enum caller access_identify(int fd, gid_t group, uid_t *user) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    *user = (uid_t)-1;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return CALLER_STRANGER;
    *user = peer.uid;
    if (peer.uid == 0 || peer.uid == geteuid())
        return CALLER_ADMIN;
    return peer.gid == group || peer_has_group(fd, group) ? CALLER_MEMBER : CALLER_STRANGER;
}

bool access_host_is_local(const char *header, const char *listen_host) {
    bool bracketed = header[0] == '[';
    const char *start = header + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":");
    if (bracketed && start[length] != ']')
        return false;
    /* Any port will do: a tunnel changes it. */
    const char *port = start + length + bracketed;
    if (*port != '\0' && (*port != ':' || port[1 + strspn(port + 1, "0123456789")] != '\0'))
        return false;
    char host[SETTINGS_ITEM_SIZE];
    if (length >= sizeof host)
        return false;
    snprintf(host, sizeof host, "%.*s", (int)length, start);
    return strcasecmp(host, "localhost") == 0 || strcasecmp(host, listen_host) == 0 || address_is_loopback(host);
}

bool access_token_matches(const char *given, const char *token) {
    size_t length = strlen(token);
    if (strlen(given) != length)
        return false;
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(given[i] ^ token[i]);
    return difference == 0;
}
