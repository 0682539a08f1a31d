#include "daemon/events/trace_file.h"

#include "base/macros.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* Large enough for most blocks to be parsed in place, and small enough to stay in the processor's cache. */
#define CHUNK_SIZE (256 * KIB)
/* On AMD processors the kernel copies much more slowly to a place just past a page's start, where malloc would put it.
 */
#define CHUNK_ALIGNMENT (4 * KIB)

static bool is_standard_input(const char *path) {
    return strcmp(path, "-") == 0;
}

const char *trace_file_name(const char *path) {
    return is_standard_input(path) ? "standard input" : path;
}

static int open_trace(const char *path, struct error *err) {
    if (is_standard_input(path) && isatty(STDIN_FILENO))
        return error_set(err, -ENOTTY, "standard input is a terminal. Pipe a trace in, or give a file's name");
    int descriptor =
        is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 ? descriptor : error_system(err, -errno, "cannot open %s", trace_file_name(path));
}

static int keep(struct other_file *other, const uint8_t *chunk, size_t size, struct error *err) {
    if (size > other->limit - other->content.size)
        return error_set(err, -EMSGSIZE, "it unpacks to more than %zu MiB", other->limit / MIB);
    buffer_append(&other->content, chunk, size);
    return other->content.failed ? error_out_of_memory(err) : 0;
}

/* zlib passes through whatever is not gzip, and reads a large chunk of that straight into our buffer. */
static int feed_all(gzFile file, uint8_t *chunk, struct nettrace_parser *parser, struct other_file *other,
                    struct error *err) {
    bool is_other = false;
    int size;
    for (bool is_first = true; (size = gzread(file, chunk, CHUNK_SIZE)) > 0; is_first = false) {
        if (is_first && size >= 4 && memcmp(chunk, "PK\3\4", 4) == 0)
            return error_set(err, -ENOEXEC, "a zip archive, not a nettrace trace. Unzip it, or pipe `unzip -p` to -");
        int claim = is_first && other != NULL ? other->claims(chunk, (size_t)size, err) : 0;
        if (claim < 0)
            return claim;
        is_other |= claim > 0;
        int result =
            is_other ? keep(other, chunk, (size_t)size, err) : nettrace_parser_feed(parser, chunk, (size_t)size, err);
        if (result < 0)
            return result;
    }
    int read_error = errno;
    int status = Z_OK;
    gzerror(file, &status);
    if (status == Z_ERRNO)
        return error_system(err, -read_error, "cannot read it");
    if (status == Z_MEM_ERROR)
        return error_out_of_memory(err);
    if (status == Z_DATA_ERROR)
        return error_set(err, -EPROTO, "its gzip data is damaged. Copy the file again");
    if (is_other)
        return status == Z_OK ? 0 : error_set(err, -EPROTO, "its gzip data is cut short. Copy the file again");
    return nettrace_parser_finish(parser, err);
}

static int read_through_zlib(int descriptor, struct nettrace_parser *parser, struct other_file *other,
                             struct error *err) {
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return error_system(err, -errno, "cannot read it");
    gzFile file = gzdopen(copy, "rb");
    if (file == NULL) {
        close(copy);
        return error_out_of_memory(err);
    }
    gzbuffer(file, 16 * KIB);
    uint8_t *chunk = aligned_alloc(CHUNK_ALIGNMENT, CHUNK_SIZE);
    int result = chunk != NULL ? feed_all(file, chunk, parser, other, err) : error_out_of_memory(err);
    free(chunk);
    gzclose(file);
    return result;
}

static int name_file(int result, const char *path, struct error *err) {
    if (result == -ENODATA) {
        struct error cut = *err;
        error_set(err, result, "%s: %s; its whole blocks were read", trace_file_name(path), cut.text);
        return TRACE_FILE_CUT_SHORT;
    }
    return result < 0 ? error_prefix(err, "%s", trace_file_name(path)) : 0;
}

int trace_file_read_descriptor(int descriptor, const char *path, struct nettrace_parser *parser, struct error *err) {
    return name_file(read_through_zlib(descriptor, parser, NULL, err), path, err);
}

int trace_file_read(const char *path, struct nettrace_parser *parser, struct other_file *other, struct error *err) {
    int descriptor = open_trace(path, err);
    if (descriptor < 0)
        return descriptor;
    int result = name_file(read_through_zlib(descriptor, parser, other, err), path, err);
    close(descriptor);
    return result;
}

static int copy_all(int from, int to) {
    uint8_t chunk[64 * KIB];
    ssize_t size;
    while ((size = read(from, chunk, sizeof chunk)) > 0)
        for (ssize_t done = 0, written; done < size; done += written)
            if ((written = write(to, chunk + done, (size_t)(size - done))) < 0)
                return -errno;
    return size < 0 ? -errno : 0;
}

static int copy_to_temporary_file(int descriptor, const char *path, struct error *err) {
    const char *folder = getenv("TMPDIR");
    if (folder == NULL || *folder == '\0')
        folder = "/tmp";
    int copy = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    int result = copy < 0 ? -errno : copy_all(descriptor, copy);
    if (result == 0)
        return copy;
    if (copy >= 0)
        close(copy);
    return error_system(err, result, "cannot keep a copy of %s in %s (set TMPDIR, or give a file's name)",
                        trace_file_name(path), folder);
}

int trace_file_open_seekable(const char *path, struct error *err) {
    int descriptor = open_trace(path, err);
    if (descriptor < 0 || lseek(descriptor, 0, SEEK_CUR) == 0)
        return descriptor;
    int copy = copy_to_temporary_file(descriptor, path, err);
    close(descriptor);
    return copy;
}
