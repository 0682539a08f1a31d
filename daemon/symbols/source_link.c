#include "daemon/symbols/source_link.h"

#include "base/macros.h"

#include <ctype.h>
#include <jansson.h>

#define RECORD_LIMIT_BYTES (64 * KIB)

enum { MAX_RULES = 256, MAX_ADDRESS_BYTES = 1024 };

json_t *source_link_parse(struct cursor record) {
    if (cursor_left(&record) > RECORD_LIMIT_BYTES)
        return NULL;
    json_t *document = json_loadb((const char *)record.at, cursor_left(&record), 0, NULL);
    json_t *rules = json_object_get(document, "documents");
    rules = json_is_object(rules) && json_object_size(rules) <= MAX_RULES ? json_incref(rules) : NULL;
    json_decref(document);
    return rules;
}

/* What the pattern's closing star stands for; NULL if it does not fit. */
static const char *match(const char *pattern, const char *path) {
    size_t length = strlen(pattern) - text_ends_with(pattern, "*");
    bool fits = strncasecmp(pattern, path, length) == 0 && (pattern[length] == '*' || path[length] == '\0');
    return fits ? path + length : NULL;
}

static bool is_safe(const char *address) {
    if (address == NULL || !(text_starts_with(address, "https://") || text_starts_with(address, "http://")))
        return false;
    size_t length = 0;
    while (isgraph((unsigned char)address[length]))
        length++;
    const char *host = strstr(address, "//") + 2;
    return address[length] == '\0' && length <= MAX_ADDRESS_BYTES && host[strcspn(host, "@/")] != '@';
}

static void append_escaped(struct buffer *link, const char *path) {
    for (const unsigned char *at = (const void *)path; *at != '\0'; at++) {
        if (*at == '\\')
            buffer_append_text(link, "/");
        else if ((*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at) != NULL)
            buffer_append(link, at, 1);
        else
            buffer_printf(link, "%%%02X", *at);
    }
}

/* The rule that fits most of the path wins. */
void source_link_append(json_t *rules, const char *path, struct buffer *link) {
    const char *address = NULL;
    const char *rest = NULL;
    for (void *rule = json_object_iter(rules); rule != NULL; rule = json_object_iter_next(rules, rule)) {
        const char *left = match(json_object_iter_key(rule), path);
        if (left != NULL && (rest == NULL || left > rest)) {
            rest = left;
            address = json_string_value(json_object_iter_value(rule));
        }
    }
    if (!is_safe(address))
        return;
    size_t star = strcspn(address, "*");
    buffer_append(link, address, star);
    if (address[star] == '*') {
        append_escaped(link, rest);
        buffer_append_text(link, address + star + 1);
    }
}
