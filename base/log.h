/* One-line messages on standard error, from any thread.
 *
 * A line is dropped if writing it would block: a process cannot exit while we do not read its stream, so a full pipe
 * or a paused terminal must never hold us up. Text is cleaned, so it may quote a target. Under the journal, lines
 * carry their priority in place of the program's name. */
#ifndef DOTPROF_BASE_LOG_H
#define DOTPROF_BASE_LOG_H

#include "base/error.h"

void log_info(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warn(const char *format, ...) PRINTF_LIKE(1, 2);
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* A line on a terminal that the next message or progress line replaces. Nothing where there is no terminal. */
void log_progress(const char *format, ...) PRINTF_LIKE(1, 2);
void log_progress_clear(void);

#endif
