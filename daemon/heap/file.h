/* The .dotheap file, which holds a graph. */
#ifndef DOTPROF_HEAP_FILE_H
#define DOTPROF_HEAP_FILE_H

#include "daemon/heap/graph.h"

#include <stdio.h>

#define HEAP_FILE_ENDING ".dotheap"

/* Returns 0 or -ENOMEM. A failed write is left in the stream's error flag, for whoever closes it. */
int heap_file_write(FILE *out, const struct heap_graph *graph, struct error *err);

/* The caller frees the graph, and puts the file's name before an error's text.
 *   -ENOEXEC  another kind of file     -ENOTSUP  from a later release     -ENODATA  cut short
 *   -EPROTO   damaged                  -ENOMEM, or the -errno of a read */
int heap_file_read(FILE *in, struct heap_graph **graph, struct error *err);

#endif
