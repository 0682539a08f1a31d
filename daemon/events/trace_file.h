/* Feeds a recorded trace to a parser: a file or "-" for standard input, gzipped or not. Blocking. */
#ifndef DOTPROF_EVENTS_TRACE_FILE_H
#define DOTPROF_EVENTS_TRACE_FILE_H

#include "base/error.h"
#include "nettrace/parser.h"

enum { TRACE_FILE_CUT_SHORT = 1 };

/* Reads to the end and finishes the parser. Returns 0, a negative errno, or TRACE_FILE_CUT_SHORT: then every whole
 * block has been reported, and `err` holds the warning to show. Each text names the file. */
int trace_file_read(const char *path, struct nettrace_parser *parser, struct error *err);

/* The same for a descriptor, which is read from where it stands and left open. `path` is for the messages. */
int trace_file_read_descriptor(int descriptor, const char *path, struct nettrace_parser *parser, struct error *err);

/* A descriptor on which the trace can be read more than once, with a seek to its start before each reading. What
 * comes through a pipe is first copied to a nameless temporary file. Returns it, or a negative errno. */
int trace_file_open_seekable(const char *path, struct error *err);

#endif
