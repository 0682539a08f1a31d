#include "daemon/push/credentials.h"

#include "base/macros.h"

#include <string.h>

/* A server that shortens what it echoes still gives away a piece. */
enum { TELLTALE_BYTES = 8 };

static void encode_base64(const char *text, char *out) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = strlen(text);
    for (size_t start = 0; start < size; start += 3) {
        size_t present = MIN(size - start, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < present ? (uint8_t)text[start + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            *out++ = (char)(i <= present ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
    *out = '\0';
}

static int read_basic(const char *path, struct credentials *credentials, struct error *err) {
    if (secret_file_read(path, credentials->password, err) < 0)
        return error_prefix(err, "push_basic_auth_file");
    const char *colon = strchr(credentials->password, ':');
    if (colon == NULL)
        return error_set(err, -EINVAL,
                         "push_basic_auth_file: %s must hold USER:PASSWORD; for a bearer token, use "
                         "push_token_file",
                         path);
    credentials->scheme = "Basic";
    encode_base64(credentials->password, credentials->value);
    memmove(credentials->password, colon + 1, strlen(colon));
    return 0;
}

int credentials_read(const struct settings *settings, struct credentials *credentials, struct error *err) {
    credentials->scheme = NULL;
    credentials->value[0] = credentials->password[0] = '\0';
    if (settings->push_basic_auth_file[0] != '\0')
        return read_basic(settings->push_basic_auth_file, credentials, err);
    if (settings->push_token_file[0] == '\0')
        return 0;
    if (secret_file_read(settings->push_token_file, credentials->value, err) < 0)
        return error_prefix(err, "push_token_file");
    credentials->scheme = "Bearer";
    return 0;
}

static bool holds_piece_of(const char *text, const char *secret) {
    size_t length = strlen(secret), piece = MIN(length, TELLTALE_BYTES);
    for (size_t start = 0; piece > 0 && start + piece <= length; start++)
        if (memmem(text, strlen(text), secret + start, piece) != NULL)
            return true;
    return false;
}

bool credentials_appear_in(const struct credentials *credentials, const char *text) {
    return holds_piece_of(text, credentials->value) || holds_piece_of(text, credentials->password);
}
