#define ZLIB_CONST
#include "daemon/symbols/file_part.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

struct file_part file_part_whole(int fd) {
    struct stat file;
    return (struct file_part){fd, .size = fd >= 0 && fstat(fd, &file) == 0 ? (uint64_t)file.st_size : 0};
}

bool file_part_inflate(struct cursor packed, uint8_t *out, size_t size) {
    z_stream stream = {.next_in = packed.at, .avail_in = (uInt)cursor_left(&packed), .avail_out = (uInt)size};
    stream.next_out = out;
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return false;
    bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_out == size;
    inflateEnd(&stream);
    return is_whole;
}

static int read_stored(struct file_part part, uint8_t *out, size_t size) {
    return pread(part.fd, out, size, (off_t)part.offset) == (ssize_t)size ? 0 : -EPROTO;
}

static int read_deflated(struct file_part part, uint8_t *out) {
    uint8_t *packed = malloc(part.deflated_size);
    int code = packed != NULL ? read_stored(part, packed, part.deflated_size) : -ENOMEM;
    if (code == 0 && !file_part_inflate(cursor_over(packed, part.deflated_size), out, part.size))
        code = -EPROTO;
    free(packed);
    return code;
}

int file_part_read(struct file_part part, size_t limit_bytes, uint8_t **bytes) {
    *bytes = NULL;
    if (part.size == 0)
        return -EPROTO;
    if (part.size > limit_bytes || part.deflated_size > limit_bytes)
        return -EFBIG;
    uint8_t *content = malloc(part.size);
    if (content == NULL)
        return -ENOMEM;
    int code = part.deflated_size != 0 ? read_deflated(part, content) : read_stored(part, content, part.size);
    if (code == 0)
        *bytes = content;
    else
        free(content);
    return code;
}
