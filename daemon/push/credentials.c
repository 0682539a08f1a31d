#include "daemon/push/credentials.h"

#include "base/macros.h"

#include <stdio.h>
#include <string.h>

/* A server that shortens what it echoes still gives away a piece. */
enum { TELLTALE_BYTES = 8 };

static int read_basic(const char *path, struct credentials *credentials, struct error *err) {
    if (secret_file_read(path, credentials->secret, err) < 0)
        return error_prefix(err, "push_basic_auth_file");
    char *colon = strchr(credentials->secret, ':');
    if (colon == NULL)
        return error_set(err, -EINVAL,
                         "push_basic_auth_file: %s must hold USER:PASSWORD; for a bearer token, use "
                         "push_token_file",
                         path);
    *colon = '\0';
    credentials->password = colon + 1;
    return 0;
}

int credentials_read(const struct settings *settings, struct credentials *credentials, struct error *err) {
    *credentials = (struct credentials){0};
    if (settings->push_basic_auth_file[0] != '\0')
        return read_basic(settings->push_basic_auth_file, credentials, err);
    if (settings->push_token_file[0] != '\0' &&
        secret_file_read(settings->push_token_file, credentials->secret, err) < 0)
        return error_prefix(err, "push_token_file");
    return 0;
}

void credentials_see_headers(struct credentials *credentials, const char *headers, size_t size) {
    static const char start[] = "uthorization: Basic "; /* HTTP/2 has no capitals */
    const char *value = memmem(headers, size, start, strlen(start));
    if (value == NULL)
        return;
    value += strlen(start);
    const char *end = memchr(value, '\r', size - (size_t)(value - headers));
    snprintf(credentials->sent, sizeof credentials->sent, "%.*s", (int)(end != NULL ? end - value : 0), value);
}

static bool holds_piece_of(const char *text, const char *secret) {
    size_t length = strlen(secret), piece = MIN(length, TELLTALE_BYTES);
    for (size_t start = 0; piece > 0 && start + piece <= length; start++)
        if (memmem(text, strlen(text), secret + start, piece) != NULL)
            return true;
    return false;
}

bool credentials_appear_in(const struct credentials *credentials, const char *text) {
    return holds_piece_of(text, credentials->sent) ||
           holds_piece_of(text, credentials->password != NULL ? credentials->password : credentials->secret);
}
