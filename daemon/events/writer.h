/* Writes lines from a thread of its own, so that a slow reader never keeps the loop from reading a process's stream. */
#ifndef DOTPROF_EVENTS_WRITER_H
#define DOTPROF_EVENTS_WRITER_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* At most twice `limit_bytes` wait to be written. NULL on failure. */
struct events_writer *events_writer_start(int descriptor, size_t limit_bytes, struct error *err);

/* Copies one line with its newline, or returns false if there is no room. Never blocks. */
bool events_writer_put(struct events_writer *writer, const void *line, size_t size);

/* 0, or the -errno with which writing has ended. */
int events_writer_failure(struct events_writer *writer);

/* Waits until all is written, or the reader has taken nothing for `patience_ns`, and frees the writer. Adds the lines
 * that it then gave up to `*dropped`, and returns events_writer_failure. */
int events_writer_finish(struct events_writer *writer, int64_t patience_ns, uint64_t *dropped);

#endif
