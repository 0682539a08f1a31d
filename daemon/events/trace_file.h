/* Feeds a recorded trace to a parser: a file or "-" for standard input, gzipped or not. Blocking. */
#ifndef DOTPROF_EVENTS_TRACE_FILE_H
#define DOTPROF_EVENTS_TRACE_FILE_H

#include "base/buffer.h"
#include "nettrace/parser.h"

enum { TRACE_FILE_CUT_SHORT = 1 };

/* For a caller that also takes another kind of file, which a pipe would not let it read again. */
struct other_file {
    /* Given the unpacked start: 1 to have the file kept whole, 0 for a trace, or a negative errno. */
    int (*claims)(const uint8_t *start, size_t size, struct error *err);
    size_t limit;
    struct buffer content; /* the caller frees it */
};

/* The path, or "standard input". */
const char *trace_file_name(const char *path);

/* Reads to the end and finishes the parser. Returns 0, a negative errno, or TRACE_FILE_CUT_SHORT: then every whole
 * block has been reported, and `err` holds the warning to show. Each text names the file. `other` may be
 * NULL. */
int trace_file_read(const char *path, struct nettrace_parser *parser, struct other_file *other, struct error *err);

/* The same for a descriptor, which is read from where it stands and left open. `path` is for the messages. */
int trace_file_read_descriptor(int descriptor, const char *path, struct nettrace_parser *parser, struct error *err);

/* A descriptor on which the trace can be read more than once, with a seek to its start before each reading. What
 * comes through a pipe is first copied to a nameless temporary file. Returns it, or a negative errno. */
int trace_file_open_seekable(const char *path, struct error *err);

#endif
