/* A thread dump for people: the deadlocks, then each distinct stack once, the most telling first. */
#ifndef DOTPROF_FORMAT_THREAD_DUMP_TEXT_H
#define DOTPROF_FORMAT_THREAD_DUMP_TEXT_H

#include "daemon/profile/thread_dump.h"

#include <stdio.h>

/* Returns 0 or -ENOMEM. */
int thread_dump_write_text(FILE *out, const struct thread_dump *dump, struct error *err);

#endif
