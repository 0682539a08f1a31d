/* The file's attachment is the `heap` profile, as pprof. */
#include "daemon/snapshot/saved.h"

#include "daemon/format/output_file.h"
#include "daemon/format/pprof.h"
#include "daemon/heap/file.h"

#include <stdlib.h>
#include <string.h>

static int write_graph(FILE *out, const void *graph, struct error *err) {
    return heap_file_write(out, graph, err);
}

int snapshot_save(const char *path, const struct snapshot *snapshot, struct error *err) {
    struct pprof_bytes bytes = {0};
    if (snapshot->allocations != NULL && pprof_encode(snapshot->allocations, NULL, &bytes, err) < 0)
        return err->code;
    struct heap_graph graph = *snapshot->graph;
    graph.attachment = bytes.data;
    graph.attachment_size = bytes.size;
    int code = output_file_write(path, write_graph, &graph, err);
    free(bytes.data);
    return code;
}

static int read_snapshot(FILE *in, struct snapshot *snapshot, struct error *err) {
    if (heap_file_read(in, &snapshot->graph, err) < 0)
        return err->code;
    const struct heap_graph *graph = snapshot->graph;
    return graph->attachment_size == 0
               ? 0
               : pprof_decode(graph->attachment, graph->attachment_size, PROFILE_NO_LIMIT, &snapshot->allocations, err);
}

int snapshot_load(const char *path, struct snapshot *snapshot, struct error *err) {
    *snapshot = (struct snapshot){0};
    FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (in == NULL)
        return error_system(err, -errno, "cannot read %s", path);
    int code = read_snapshot(in, snapshot, err);
    if (in != stdin)
        fclose(in);
    return code < 0 ? error_prefix(err, "%s", path) : 0;
}
