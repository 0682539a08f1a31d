#include "daemon/collect/route_template.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BETWEEN_PAIRS "],["

enum { MAX_VALUES = 16 };

struct route_value {
    const char *key;
    const char *text;
    size_t start;  /* in the path */
    size_t length; /* 0 until it is placed */
};

struct placing {
    const char *path;
    struct route_value values[MAX_VALUES];
    size_t count;
};

void route_path_normalize(char *path) {
    char *out = path;
    for (const char *in = path; *in != '\0'; in++) {
        bool is_escape = in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]);
        long byte = is_escape ? strtol((char[]){in[1], in[2], '\0'}, NULL, 16) : 0;
        is_escape = byte != 0 && byte != '/';
        *out++ = (char)(is_escape ? byte : *in);
        in += is_escape ? 2 : 0;
    }
    out -= out > path + 1 && out[-1] == '/';
    *out = '\0';
}

/* MVC and Razor Pages choose the endpoint by these, so they are part of its name. */
static bool names_endpoint(const char *key, const char *text) {
    return strcmp(key, "controller") == 0 || strcmp(key, "action") == 0 || strcmp(key, "area") == 0 ||
           (strcmp(key, "page") == 0 && text[0] == '/');
}

static bool split_values(char *values, struct placing *placing) {
    size_t length = strlen(values);
    if (length < 2 || values[0] != '[' || values[length - 1] != ']')
        return length == 0;
    values[length - 1] = '\0';
    for (char *pair = values + 1, *next; pair != NULL; pair = next) {
        next = strstr(pair, BETWEEN_PAIRS);
        if (next != NULL) {
            *next = '\0';
            next += strlen(BETWEEN_PAIRS);
        }
        char *text = strstr(pair, ", ");
        if (text == NULL || placing->count == MAX_VALUES)
            return false;
        *text = '\0';
        text += 2;
        route_path_normalize(text);
        if (text[0] != '\0' && !names_endpoint(pair, text))
            placing->values[placing->count++] = (struct route_value){pair, text, 0, 0};
    }
    return true;
}

static bool is_free(const struct placing *placing, size_t start, size_t length) {
    for (const struct route_value *value = placing->values; value < placing->values + placing->count; value++)
        if (value->length > 0 && start < value->start + value->length && value->start < start + length)
            return false;
    return true;
}

enum fit { FIT_SEGMENTS, FIT_WORDS, FIT_ANYWHERE, FIT_COUNT };

static bool is_edge(char neighbour, enum fit fit) {
    return neighbour == '/' || neighbour == '\0' || fit == FIT_ANYWHERE ||
           (fit == FIT_WORDS && !isalnum((unsigned char)neighbour));
}

/* From the right, since a template's literals tend to come first. */
static void place(struct placing *placing, struct route_value *value, enum fit fit) {
    const char *path = placing->path;
    size_t length = strlen(value->text);
    for (size_t end = strlen(path); end > length && value->length == 0; end--) {
        size_t start = end - length;
        if (is_edge(path[start - 1], fit) && is_edge(path[end], fit) &&
            memcmp(path + start, value->text, length) == 0 && is_free(placing, start, length))
            *value = (struct route_value){value->key, value->text, start, length};
    }
}

static int by_start(const void *left, const void *right) {
    const struct route_value *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

bool route_template_recover(char path[ROUTE_PATH_SIZE], char *values) {
    struct placing placing = {.path = path};
    if (strstr(path, BETWEEN_PAIRS) != NULL || !split_values(values, &placing))
        return false;
    for (enum fit fit = 0; fit < FIT_COUNT; fit++)
        for (size_t i = placing.count; i-- > 0;)
            place(&placing, &placing.values[i], fit);
    qsort(placing.values, placing.count, sizeof *placing.values, by_start);
    char template[ROUTE_PATH_SIZE];
    size_t used = 0, copied = 0;
    bool has_all = true;
    for (const struct route_value *value = placing.values; value < placing.values + placing.count; value++) {
        has_all &= value->length > 0; /* a default, or the path was rewritten */
        if (value->length == 0 || used >= sizeof template)
            continue;
        used += (size_t)snprintf(template + used, sizeof template - used, "%.*s{%s%s}", (int)(value->start - copied),
                                 path + copied, strchr(value->text, '/') != NULL ? "*" : "", value->key);
        copied = value->start + value->length;
    }
    if (used < sizeof template)
        snprintf(template + used, sizeof template - used, "%s", path + copied);
    memcpy(path, template, strlen(template) + 1);
    return has_all;
}

int route_template_fit(const char *template, const char *path) {
    int literals = 0;
    while (*template == '/' && *path == '/') {
        size_t wanted = strcspn(++template, "/"), given = strcspn(++path, "/");
        if (strncmp(template, "{*", 2) == 0)
            return literals;
        bool is_literal = memchr(template, '{', wanted) == NULL;
        if (is_literal ? wanted != given || strncasecmp(template, path, given) != 0 : given == 0)
            return -1;
        literals += is_literal;
        template += wanted;
        path += given;
    }
    return *template == '\0' && *path == '\0' ? literals : -1;
}
