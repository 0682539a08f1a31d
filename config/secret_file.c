#include "config/secret_file.h"

#include "base/byte_order_mark.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int trim_secret(const char *path, char *secret, size_t size, struct error *err) {
    size_t start = text_starts_with(secret, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    while (start < size && isspace((unsigned char)secret[start]))
        start++;
    while (size > start && isspace((unsigned char)secret[size - 1]))
        size--;
    if (start == size)
        return error_set(err, -EINVAL, "%s is empty; put the secret in it, on one line", path);
    for (size_t i = start; i < size; i++)
        if ((unsigned char)secret[i] < ' ' || secret[i] == '\x7f')
            return error_set(err, -EINVAL, "%s must hold one line of UTF-8 text, with no control character", path);
    memmove(secret, secret + start, size - start);
    secret[size - start] = '\0';
    return 0;
}

int secret_file_read(const char *path, char secret[SECRET_SIZE], struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_system(err, -errno, "cannot open %s", path);
    ssize_t size = read(fd, secret, SECRET_SIZE);
    int code = -errno;
    close(fd);
    if (size < 0)
        return error_system(err, code, "cannot read %s", path);
    if (size == SECRET_SIZE)
        return error_set(err, -EFBIG, "%s is too long for a secret: the limit is %d bytes", path, SECRET_SIZE - 1);
    secret[size] = '\0';
    return trim_secret(path, secret, (size_t)size, err);
}
