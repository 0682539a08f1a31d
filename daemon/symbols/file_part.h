/* A stretch of an untrusted file: all of it, or one of the files that it holds. Every call blocks. */
#ifndef DOTPROF_SYMBOLS_FILE_PART_H
#define DOTPROF_SYMBOLS_FILE_PART_H

#include "base/cursor.h"

struct file_part {
    int fd; /* borrowed; negative if there is no such file */
    uint64_t offset;
    uint64_t size;          /* of the content */
    uint64_t deflated_size; /* 0 if the content lies there as it is */
};

/* An empty part if `fd` is negative. */
struct file_part file_part_whole(int fd);

/* Gives the content, which the caller frees. Returns 0, -EFBIG past the limit, -ENOMEM, or -EPROTO for damage. */
int file_part_read(struct file_part part, size_t limit_bytes, uint8_t **bytes);

/* Unpacks raw deflate data. False unless that gives exactly `size` bytes. */
bool file_part_inflate(struct cursor packed, uint8_t *out, size_t size);

#endif
