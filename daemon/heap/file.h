/*
 * The .dotheap file, which holds a graph. Every later release must read each version that a release has written.
 *
 * Version 1. Numbers are little-endian, nothing is padded, and a checksum is XXH3 of 64 bits with no seed.
 *
 *   8 bytes      0x89 and "dotheap"
 *   u32          the version. These twelve bytes are the same in every version.
 *   i32          the pid
 *   i64, i64     when it was taken, in Unix time, and the pause; both in ns
 *   128, 48      the service and the runtime: clean text, filled up with one NUL or more
 *   7 x u64      the counts: T, N, H, E, R, D and A
 *   u64          the checksum of the 264 bytes so far
 *   T bytes      names, each with a NUL: clean, distinct, not empty, and numbered from 1
 *   N x u32      each object's type: a name
 *   N x u32      each object's bytes; 0xffffffff if it is in the next list
 *   H x 2 u64    an object and its bytes, in the order of the objects
 *   N + 1 x u32  where each object's references begin, from 0 up to E
 *   E x u32      the objects that are referred to
 *   R x 3 u32    roots: an object, an enum heap_root_kind, and a name or 0
 *   D x 2 u32    dependencies: a key and a value
 *   A bytes      the attachment
 *   u64          the checksum of all before it
 */
#ifndef DOTPROF_HEAP_FILE_H
#define DOTPROF_HEAP_FILE_H

#include "daemon/heap/graph.h"

#include <stdio.h>

#define HEAP_FILE_ENDING ".dotheap"

/* Returns 0 or -ENOMEM. A failed write is left in the stream's error flag, for whoever closes it. */
int heap_file_write(FILE *out, const struct heap_graph *graph, struct error *err);

/* `in` may be a pipe. The caller frees the graph, and puts the file's name before an error's text.
 *   -ENOEXEC  another kind of file     -ENOTSUP  from a later release     -ENODATA  cut short
 *   -EPROTO   damaged                  -ENOMEM, or the -errno of a read */
int heap_file_read(FILE *in, struct heap_graph **graph, struct error *err);

#endif
