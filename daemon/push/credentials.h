/* What the push server is told of who we are. */
#ifndef DOTPROF_PUSH_CREDENTIALS_H
#define DOTPROF_PUSH_CREDENTIALS_H

#include "config/secret_file.h"
#include "config/settings.h"

struct credentials {
    char secret[SECRET_SIZE];   /* a bearer token, a user's name, or "" */
    const char *password;       /* that goes with the name, and lies in `secret` too; or NULL */
    char sent[2 * SECRET_SIZE]; /* as it was spelled in the latest request */
};

/* Reads the file that the settings name, if any. */
int credentials_read(const struct settings *settings, struct credentials *credentials, struct error *err);

/* Takes a request's headers as they were sent. */
void credentials_see_headers(struct credentials *credentials, const char *headers, size_t size);

/* Whether a server's answer repeats the secret, and so must stay out of the log. */
bool credentials_appear_in(const struct credentials *credentials, const char *text);

#endif
