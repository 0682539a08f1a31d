#include "daemon/collect/request_names.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/collect/activity_route.h"
#include "daemon/collect/route_template.h"
#include "daemon/profile/requests.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

void request_names_free(struct request_names *names) {
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i].text);
    free(names->items);
    map_free(&names->keys);
    *names = (struct request_names){0};
}

const char *request_method(const char *text) {
    static const char *const methods[] = {"GET",  "POST",    "PUT",     "DELETE", "PATCH",
                                          "HEAD", "OPTIONS", "CONNECT", "TRACE",  "QUERY"};
    for (size_t i = 0; i < ARRAY_LENGTH(methods); i++)
        if (strcmp(text, methods[i]) == 0)
            return methods[i];
    return "OTHER";
}

/* Neither routing nor DNS minds the case. */
static uint64_t hash_of(const char *text, size_t length) {
    char lower[REQUEST_NAME_SIZE];
    length = MIN(length, sizeof lower);
    for (size_t i = 0; i < length; i++)
        lower[i] = (char)tolower((unsigned char)text[i]);
    return XXH3_64bits(lower, length) >> 1;
}

static uint32_t key_of(struct request_names *names, enum request_name_kind kind, const char *raw, bool may_add) {
    static const size_t limits[NAME_KIND_COUNT] = {REQUEST_MAX_TEMPLATES, REQUEST_MAX_GUESSES, REQUEST_MAX_HOSTS};
    char text[REQUEST_NAME_SIZE];
    text_copy(text, sizeof text, raw);
    uint64_t hash = hash_of(text, strlen(text)) ^ (kind == NAME_HOST);
    const uint64_t *known = map_find(&names->keys, hash);
    if (known != NULL || !may_add)
        return known != NULL ? (uint32_t)*known : REQUEST_KEY_NONE;
    uint32_t key = (uint32_t)(REQUEST_KEY_FIRST + names->count);
    bool has_room =
        names->counts[kind] < limits[kind] && ARRAY_RESERVE(names->items, names->capacity, names->count + 1);
    char *copy = has_room ? strdup(text) : NULL;
    if (copy == NULL || !map_put(&names->keys, hash, key)) {
        free(copy);
        return kind == NAME_HOST ? REQUEST_KEY_OTHER_HOSTS : REQUEST_KEY_OTHER_ROUTES;
    }
    names->items[names->count++] = (struct request_name){copy, kind};
    names->counts[kind]++;
    return key;
}

static uint32_t key_of_route(struct request_names *names, enum request_name_kind kind, const char *method,
                             const char *route, bool may_add) {
    char text[2 * REQUEST_NAME_SIZE];
    snprintf(text, sizeof text, "%s %s", method, route);
    return key_of(names, kind, text, may_add);
}

uint32_t request_name_of_template(struct request_names *names, const char *method, const char *template) {
    return key_of_route(names, NAME_TEMPLATE, method, template, true);
}

uint32_t request_name_of_host(struct request_names *names, const char *host, uint32_t port) {
    char text[2 * REQUEST_NAME_SIZE];
    snprintf(text, sizeof text, "%s:%" PRIu32, host, port);
    return key_of(names, NAME_HOST, port == 80 || port == 443 ? host : text, true);
}

static uint32_t best_template(const struct request_names *names, const char *method, const char *path) {
    uint32_t best = REQUEST_KEY_NONE;
    int best_fit = -1;
    size_t skip = strlen(method);
    for (size_t i = 0; i < names->count; i++) {
        const char *text = names->items[i].text;
        bool is_candidate =
            names->items[i].kind == NAME_TEMPLATE && strncmp(text, method, skip) == 0 && text[skip] == ' ';
        int fit = is_candidate ? route_template_fit(text + skip + 1, path) : -1;
        if (fit > best_fit) {
            best_fit = fit;
            best = (uint32_t)(REQUEST_KEY_FIRST + i);
        }
    }
    return best;
}

/* "api", or a version such as "v2". */
static bool is_prefix(const char *segment, size_t length) {
    return (length == 3 && strncasecmp(segment, "api", length) == 0) ||
           (length > 1 && tolower((unsigned char)segment[0]) == 'v' &&
            strspn(segment + 1, "0123456789.") == length - 1);
}

/* The first word of a path names what is asked for, unless it is a file. Any later one may be a user's name or a key,
 * and nothing tells which, so a star stands for it and for the rest. */
static void hide_later_words(char *route) {
    static const char id[] = "{id}";
    bool has_word = false;
    for (char *segment = route; *segment != '\0';) {
        segment += *segment == '/';
        size_t length = strcspn(segment, "/");
        bool is_word =
            length > 0 && !is_prefix(segment, length) && !(length == strlen(id) && memcmp(segment, id, length) == 0);
        if (is_word && (has_word || memchr(segment, '.', length) != NULL)) {
            memcpy(segment, "*", sizeof "*");
            return;
        }
        has_word |= is_word;
        segment += length;
    }
}

uint32_t request_name_guess(struct request_names *names, const char *method, const char *path, bool may_add) {
    uint32_t key = best_template(names, method, path);
    if (key != REQUEST_KEY_NONE)
        return key;
    char route[REQUEST_NAME_SIZE - 16];
    activity_route_from_path(path, route, sizeof route);
    hide_later_words(route);
    return key_of_route(names, NAME_GUESS, method, route, may_add);
}

const char *request_name_text(const struct request_names *names, uint32_t key) {
    static const char *const shared[REQUEST_KEY_FIRST] = {NULL, "[no route]", "[other routes]", "[other hosts]"};
    return key < REQUEST_KEY_FIRST ? shared[key] : names->items[key - REQUEST_KEY_FIRST].text;
}

bool request_name_is_outbound(const struct request_names *names, uint32_t key) {
    return key < REQUEST_KEY_FIRST ? key == REQUEST_KEY_OTHER_HOSTS
                                   : names->items[key - REQUEST_KEY_FIRST].kind == NAME_HOST;
}
