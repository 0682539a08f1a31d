/* Reads the names of a process's threads from /proc, on the thread pool. All but the first call accept NULL. */
#ifndef DOTPROF_TARGET_THREAD_NAMES_H
#define DOTPROF_TARGET_THREAD_NAMES_H

#include "daemon/profile/thread_dump.h"

#include <uv.h>

/* NULL for pid 0, which is not in our /proc, and without memory. */
struct thread_names *thread_names_read(uv_loop_t *loop, pid_t pid);

bool thread_names_are_pending(const struct thread_names *names);

/* Names the threads of a finished dump, if the names have come. */
void thread_names_apply(const struct thread_names *names, struct thread_dump *dump);

void thread_names_free(struct thread_names *names);

#endif
