#include "daemon/discover/pod_namespace.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/proc/regular_file.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NAMESPACE_FILE "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
#define SPACES " \t\r\n"

struct pod_namespace pod_namespace_parse(const char *text) {
    struct pod_namespace found = {""};
    text += strspn(text, SPACES);
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (length < sizeof found.name && text[length + strspn(text + length, SPACES)] == '\0')
        memcpy(found.name, text, length);
    return found;
}

struct pod_namespace pod_namespace_of_resolver(const char *text) {
    const char *line = text_starts_with(text, "search ") ? text : strstr(text, "\nsearch ");
    char first[256];
    char second[256];
    if (line == NULL || sscanf(line, " search %255s %255s", first, second) != 2)
        return (struct pod_namespace){""};
    char *dot = strchr(first, '.');
    if (dot == NULL || !text_starts_with(second, "svc.") || strcmp(dot + 1, second) != 0)
        return (struct pod_namespace){""};
    *dot = '\0';
    return pod_namespace_parse(first);
}

/* Leaves "" on failure. */
static void read_text(pid_t pid, const char *path, char *text, size_t size) {
    text[0] = '\0';
    int fd = regular_file_open_in_root(pid, path);
    if (fd < 0)
        return;
    ssize_t count = read(fd, text, size - 1);
    text[MAX(count, 0)] = '\0';
    close(fd);
}

/* A pod that mounts no service account lacks the first file. */
struct pod_namespace pod_namespace_read(pid_t pid) {
    char text[4 * KIB];
    read_text(pid, NAMESPACE_FILE, text, sizeof text);
    struct pod_namespace found = pod_namespace_parse(text);
    if (found.name[0] != '\0')
        return found;
    read_text(pid, "/etc/resolv.conf", text, sizeof text);
    return pod_namespace_of_resolver(text);
}
