#include "daemon/format/gzip.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/macros.h"

enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };

bool gzip_is_packed(const void *bytes, size_t size) {
    const uint8_t *start = bytes;
    return size >= 2 && start[0] == 0x1f && start[1] == 0x8b;
}

/* Runs zlib, which has all its input, until it ends or fails, or `out` passes `limit`. Returns zlib's status. */
static int run(z_stream *stream, int (*step)(z_stream *, int), int flush, size_t limit, struct buffer *out) {
    int status = Z_OK;
    while (status == Z_OK && out->size <= limit) {
        size_t room = CLAMP(out->size, 32 * KIB, MIB);
        stream->next_out = buffer_reserve(out, room);
        if (stream->next_out == NULL)
            return Z_MEM_ERROR;
        stream->avail_out = (uInt)room;
        status = step(stream, flush);
        out->size += room - stream->avail_out;
    }
    return status;
}

int gzip_pack(const void *bytes, size_t size, struct buffer *out, struct error *err) {
    if (size > INT_MAX)
        return error_set(err, -EMSGSIZE, "the profile is over pprof's limit of 2 GiB; narrow it with --focus");
    /* Only a profile of stacks that hardly repeat is so large, and there the slower search finds little. */
    int level = size > 16 * MIB ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION;
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    if (deflateInit2(&stream, level, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return error_out_of_memory(err);
    int status = run(&stream, deflate, Z_FINISH, SIZE_MAX, out);
    deflateEnd(&stream);
    return status == Z_STREAM_END ? 0 : error_out_of_memory(err);
}

int gzip_unpack(const void *bytes, size_t size, size_t limit, struct buffer *out, struct error *err) {
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)MIN(size, UINT_MAX)};
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return error_out_of_memory(err);
    int status = run(&stream, inflate, Z_NO_FLUSH, limit, out);
    inflateEnd(&stream);
    if (out->size > limit)
        return error_set(err, -EMSGSIZE, "the profile unpacks to more than %zu MiB", limit / MIB);
    if (status == Z_MEM_ERROR)
        return error_out_of_memory(err);
    return status == Z_STREAM_END ? 0 : error_set(err, -EPROTO, "the profile's gzip data is damaged or cut short");
}
