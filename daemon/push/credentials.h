/* What the push server is told of who we are. */
#ifndef DOTPROF_PUSH_CREDENTIALS_H
#define DOTPROF_PUSH_CREDENTIALS_H

#include "config/secret_file.h"
#include "config/settings.h"

struct credentials {
    const char *scheme;                  /* "Basic", "Bearer", or NULL if there are none */
    char value[SECRET_SIZE / 3 * 4 + 8]; /* what follows the scheme in the header */
    char password[SECRET_SIZE];          /* of basic authentication, as typed */
};

/* Reads the file that the settings name, if any. */
int credentials_read(const struct settings *settings, struct credentials *credentials, struct error *err);

/* Whether a server's answer repeats the secret, and so must stay out of the log. */
bool credentials_appear_in(const struct credentials *credentials, const char *text);

#endif
