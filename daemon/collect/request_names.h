/* The names under which one process's requests are counted. Pure. Each kind has a limit, past which, as without memory,
 * requests share one name. */
#ifndef DOTPROF_COLLECT_REQUEST_NAMES_H
#define DOTPROF_COLLECT_REQUEST_NAMES_H

#include "base/map.h"

enum { REQUEST_MAX_TEMPLATES = 250, REQUEST_MAX_GUESSES = 100, REQUEST_MAX_HOSTS = 100 };

enum request_key {
    REQUEST_KEY_NONE,
    REQUEST_KEY_NO_ROUTE,
    REQUEST_KEY_OTHER_ROUTES,
    REQUEST_KEY_OTHER_HOSTS,
    REQUEST_KEY_FIRST,
    REQUEST_KEY_LIMIT = REQUEST_KEY_FIRST + REQUEST_MAX_TEMPLATES + REQUEST_MAX_GUESSES + REQUEST_MAX_HOSTS,
};

enum request_name_kind { NAME_TEMPLATE, NAME_GUESS, NAME_HOST, NAME_KIND_COUNT };

/* All zeros has only the shared names. The fields are private. */
struct request_names {
    struct request_name {
        char *text;
        enum request_name_kind kind;
    } * items; /* from REQUEST_KEY_FIRST */
    size_t count;
    size_t capacity;
    size_t counts[NAME_KIND_COUNT];
    struct map keys; /* by a hash of the text in lower case */
};

void request_names_free(struct request_names *names);

/* A static name: "GET", or "OTHER" for one that HTTP does not define. */
const char *request_method(const char *text);

/* These yield keys. Paths are normalized. */
uint32_t request_name_of_template(struct request_names *names, const char *method, const char *template);
uint32_t request_name_of_host(struct request_names *names, const char *host, uint32_t port);

/* For a request that routing has not told of: a known template that fits, or else the path up to its second
 * word, without what looks like an id. Unless `may_add`, a name that is new yields REQUEST_KEY_NONE. */
uint32_t request_name_guess(struct request_names *names, const char *method, const char *path, bool may_add);

/* Clean text that lasts as long as the names; NULL for REQUEST_KEY_NONE. */
const char *request_name_text(const struct request_names *names, uint32_t key);
bool request_name_is_outbound(const struct request_names *names, uint32_t key);

#endif
