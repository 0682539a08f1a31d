#include "daemon/format/source_file.h"

#include "base/byte_order_mark.h"
#include "base/macros.h"
#include "base/text_decoder.h"

#include <fcntl.h>
#include <limits.h>
#include <sha1.h>
#include <sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SOURCE_BYTES (8 * MIB)

enum { MAX_PATH_PARTS = 32 };

/* The path comes from the target, and may hold ".." or lead through a link. */
static int open_within(const char *folder, const char *relative) {
    char path[PATH_MAX];
    char resolved[PATH_MAX];
    struct stat status;
    if (snprintf(path, sizeof path, "%s/%s", folder, relative) >= (int)sizeof path || stat(path, &status) < 0 ||
        !S_ISREG(status.st_mode) || realpath(path, resolved) == NULL || realpath(folder, path) == NULL)
        return -1;
    size_t length = strcmp(path, "/") == 0 ? 0 : strlen(path);
    if (strncmp(resolved, path, length) != 0 || resolved[length] != '/')
        return -1;
    return open(resolved, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
}

static bool read_within(const char *folder, const char *relative, struct buffer *content) {
    int descriptor = open_within(folder, relative);
    if (descriptor < 0)
        return false;
    struct stat status;
    content->size = 0;
    bool is_read = fstat(descriptor, &status) == 0 && (size_t)status.st_size <= MAX_SOURCE_BYTES &&
                   buffer_reserve(content, (size_t)status.st_size + 1) != NULL &&
                   read(descriptor, content->bytes, (size_t)status.st_size) == status.st_size;
    content->size = is_read ? (size_t)status.st_size : 0;
    close(descriptor);
    return is_read;
}

static bool has_at(const struct buffer *content, size_t at, const char *bytes) {
    return content->size - at >= strlen(bytes) && memcmp(content->bytes + at, bytes, strlen(bytes)) == 0;
}

static bool has_checksum(const struct buffer *content, const char *checksum) {
    char digest[SHA256_DIGEST_STRING_LENGTH];
    if (strlen(checksum) + 1 == SHA1_DIGEST_STRING_LENGTH)
        SHA1Data(content->bytes, content->size, digest);
    else
        SHA256Data(content->bytes, content->size, digest);
    return strcasecmp(digest, checksum) == 0;
}

static bool has_checksum_as(const struct buffer *content, const char *mark, const char *line_end,
                            const char *checksum) {
    struct buffer variant = {0};
    buffer_append_text(&variant, mark);
    for (size_t at = has_at(content, 0, UTF8_MARK) ? strlen(UTF8_MARK) : 0; at < content->size;) {
        const uint8_t *feed = memchr(content->bytes + at, '\n', content->size - at);
        size_t end = feed != NULL ? (size_t)(feed - content->bytes) : content->size;
        buffer_append(&variant, content->bytes + at, end - at - (feed != NULL && end > at && feed[-1] == '\r'));
        buffer_append_text(&variant, feed != NULL ? line_end : "");
        at = end + 1;
    }
    bool fits = variant.size > 0 && !variant.failed && has_checksum(&variant, checksum);
    buffer_free(&variant);
    return fits;
}

/* A checkout on another system, or an editor, changes these and no line. */
static bool is_same_source(const struct buffer *content, const char *checksum) {
    return has_checksum(content, checksum) || has_checksum_as(content, "", "\n", checksum) ||
           has_checksum_as(content, "", "\r\n", checksum) || has_checksum_as(content, UTF8_MARK, "\n", checksum) ||
           has_checksum_as(content, UTF8_MARK, "\r\n", checksum);
}

static void recode_utf16(struct buffer *content) {
    struct text_decoder decoder = {0};
    struct error ignored;
    struct utf16 units = {content->bytes + strlen(UTF16_MARK), content->size / 2 - 1};
    struct buffer recoded = {0};
    char *room = (char *)buffer_reserve(&recoded, 3 * units.units + 1);
    if (room != NULL && text_decoder_open(&decoder, &ignored) == 0)
        recoded.size = text_decode(&decoder, units, room, 3 * units.units + 1);
    text_decoder_close(&decoder);
    buffer_free(content);
    *content = recoded;
}

/* Of what the compilers count as the end of a line; 0 if there is none. */
static size_t line_end_length(const struct buffer *content, size_t at) {
    static const char *const ENDS[] = {"\r\n", "\n", "\r", "\xc2\x85", "\xe2\x80\xa8", "\xe2\x80\xa9"};
    for (size_t i = 0; i < ARRAY_LENGTH(ENDS); i++)
        if (content->bytes[at] == (uint8_t)ENDS[i][0] && has_at(content, at, ENDS[i]))
            return strlen(ENDS[i]);
    return 0;
}

static void normalise(struct buffer *content) {
    if (has_at(content, 0, UTF16_MARK))
        recode_utf16(content);
    size_t kept = 0;
    for (size_t at = has_at(content, 0, UTF8_MARK) ? strlen(UTF8_MARK) : 0; at < content->size;) {
        size_t end_length = line_end_length(content, at);
        content->bytes[kept++] = end_length > 0 ? '\n' : content->bytes[at];
        at += MAX(end_length, 1);
    }
    content->size = kept;
}

enum source_search source_file_find(const struct source_file *file, const struct text_list *folders,
                                    struct buffer *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/%s", file->path);
    size_t parts = 0;
    for (char *at = path; (at = strpbrk(at, "/\\")) != NULL; parts++)
        *at++ = '/';
    enum source_search result = SOURCE_MISSING;
    for (const char *end = path; end != NULL; end = strchr(end + 1, '/'), parts--) {
        for (size_t i = 0; i < folders->count && parts <= MAX_PATH_PARTS; i++) {
            if (!read_within(folders->items[i], end + 1, text))
                continue;
            if (is_same_source(text, file->checksum)) {
                normalise(text);
                return text->failed ? SOURCE_MISSING : SOURCE_FOUND;
            }
            result = SOURCE_DIFFERENT;
        }
    }
    return result;
}
