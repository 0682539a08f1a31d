#include "daemon/symbols/bundle.h"

#include "base/macros.h"

#include <stdlib.h>
#include <unistd.h>

#define HOST_LIMIT_BYTES (32 * MIB) /* the host comes first in the file, and may hold the whole runtime */
#define MANIFEST_LIMIT_BYTES MIB

enum { SCAN_BYTES = 1 << 15, FIRST_VERSION_WITH_LOCATIONS = 2, FIRST_VERSION_WITH_DEFLATE = 6 };

/* In the host's data, after the manifest's offset. */
static const uint8_t MARK[] = {0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93,
                               0x02, 0x14, 0xd7, 0xa0, 0x32, 0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae,
                               0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae};

static uint64_t find_manifest(int fd) {
    uint64_t offset = 0;
    uint8_t bytes[sizeof offset + SCAN_BYTES + sizeof MARK];
    for (size_t at = 0; at < HOST_LIMIT_BYTES; at += SCAN_BYTES) {
        ssize_t size = pread(fd, bytes, sizeof bytes, (off_t)at);
        if (size <= (ssize_t)sizeof offset)
            break;
        const uint8_t *mark = memmem(bytes + sizeof offset, (size_t)size - sizeof offset, MARK, sizeof MARK);
        if (mark != NULL) {
            memcpy(&offset, mark - sizeof offset, sizeof offset);
            break;
        }
    }
    return offset;
}

void bundle_open(struct bundle *bundle, int fd) {
    *bundle = (struct bundle){.fd = fd};
    uint64_t size = file_part_whole(fd).size;
    uint64_t offset = size > 0 ? find_manifest(fd) : 0;
    if (offset == 0 || offset >= size)
        return;
    struct file_part manifest = {fd, offset, .size = MIN(size - offset, MANIFEST_LIMIT_BYTES)};
    if (file_part_read(manifest, MANIFEST_LIMIT_BYTES, &bundle->manifest) == 0)
        bundle->manifest_size = manifest.size;
}

void bundle_close(struct bundle *bundle) {
    free(bundle->manifest);
    *bundle = (struct bundle){0};
}

struct bundle_walk bundle_walk(const struct bundle *bundle) {
    struct cursor cursor = cursor_over(bundle->manifest, bundle->manifest_size);
    uint32_t version = cursor_u32(&cursor);
    cursor_skip(&cursor, sizeof(uint32_t)); /* the minor version */
    uint32_t count = cursor_u32(&cursor);
    cursor_skip(&cursor, cursor_varint(&cursor)); /* the bundle's id */
    cursor_skip(&cursor, version >= FIRST_VERSION_WITH_LOCATIONS ? 5 * sizeof(uint64_t) : 0);
    return (struct bundle_walk){bundle->fd, version, count, cursor};
}

bool bundle_next(struct bundle_walk *walk, struct bundle_entry *entry) {
    enum { KIND_ASSEMBLY = 1 };
    if (walk->count == 0)
        return false;
    walk->count--;
    struct cursor *cursor = &walk->cursor;
    entry->part.fd = walk->fd;
    entry->part.offset = cursor_u64(cursor);
    entry->part.size = cursor_u64(cursor);
    entry->part.deflated_size = walk->version >= FIRST_VERSION_WITH_DEFLATE ? cursor_u64(cursor) : 0;
    entry->is_assembly = cursor_u8(cursor) == KIND_ASSEMBLY;
    entry->path = cursor_part(cursor, cursor_varint(cursor));
    return !cursor->failed;
}

static bool is_named(struct cursor path, const char *name) {
    size_t size = cursor_left(&path), length = strlen(name);
    return size >= length && memcmp(path.end - length, name, length) == 0 &&
           (size == length || path.at[size - length - 1] == '/');
}

struct file_part bundle_find(const struct bundle *bundle, const char *name) {
    struct bundle_entry entry;
    for (struct bundle_walk walk = bundle_walk(bundle); bundle_next(&walk, &entry);)
        if (is_named(entry.path, name))
            return entry.part;
    return (struct file_part){.fd = -1};
}
