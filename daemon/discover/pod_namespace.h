/* The Kubernetes namespace of a process, from the files that the kubelet puts in its container. No API is asked. */
#ifndef DOTPROF_DISCOVER_POD_NAMESPACE_H
#define DOTPROF_DISCOVER_POD_NAMESPACE_H

#include <stddef.h>
#include <sys/types.h>

/* All of these give "" for what is no namespace's name. */
struct pod_namespace {
    char name[64];
};

/* Blocks. */
struct pod_namespace pod_namespace_read(pid_t pid);

/* From a name with white space around it. */
struct pod_namespace pod_namespace_parse(const char *text);

/* From the text of resolv.conf, whose search list begins with "NAMESPACE.svc.DOMAIN svc.DOMAIN". */
struct pod_namespace pod_namespace_of_resolver(const char *text);

#endif
