/* The profiles of a trace in format 6. Each process has a pipeline of its own, so that none is named by another's code.
 */
#ifndef DOTPROF_FILES_MACHINE_TRACE_H
#define DOTPROF_FILES_MACHINE_TRACE_H

#include "daemon/files/profiles.h"
#include "nettrace/parser.h"

/* Gets the stream from the parser, if that proves to be of format 6. NULL without memory. It borrows the request. */
struct machine_trace *machine_trace_new(const struct file_request *request, struct nettrace_parser *parser);

/* Accepts NULL. */
void machine_trace_free(struct machine_trace *trace);

bool machine_trace_has_begun(const struct machine_trace *trace);

/* Fills the file's profiles and collections. Gives the feeds of which the trace had events. 0 or -ENOMEM. */
int machine_trace_finish(struct machine_trace *trace, struct file_profiles *file, unsigned *heard_feeds,
                         struct error *err);

#endif
