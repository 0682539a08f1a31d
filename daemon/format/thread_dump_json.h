/* A thread dump as `dotprof stacks --json` prints it. */
#ifndef DOTPROF_FORMAT_THREAD_DUMP_JSON_H
#define DOTPROF_FORMAT_THREAD_DUMP_JSON_H

#include "daemon/profile/thread_dump.h"

#include <jansson.h>

/* The caller owns the reference. NULL if out of memory. */
json_t *thread_dump_to_json(const struct thread_dump *dump);

/* The way back, but a frame's line stays part of its name. NULL if it is no dump, or without memory. */
struct thread_dump *thread_dump_from_json(const json_t *document);

#endif
