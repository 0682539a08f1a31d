#include "daemon/session/provider_list.h"

#include "base/macros.h"
#include "nettrace/runtime_events.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define SYNTAX "write Name[:keywords[:level[:key=value;key=value]]], with commas between providers"

/* EventSource adds these to the keywords of each of its events. */
#define EVENT_SOURCE_SESSION_KEYWORDS UINT64_C(0xF00000000000)

#define RUNTIME_DEFAULT_KEYWORDS                                                                      \
    (RUNTIME_KEYWORD_GC | RUNTIME_KEYWORD_LOADER | RUNTIME_KEYWORD_JIT | RUNTIME_KEYWORD_CONTENTION | \
     RUNTIME_KEYWORD_EXCEPTION | RUNTIME_KEYWORD_THREADING)

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]) != NULL; length--)
        text[length - 1] = '\0';
    return text;
}

/* Splits off what precedes the next separator outside double quotes. After the last part, `*rest` is empty. */
static char *next_part(char **rest, char separator) {
    char *part = *rest;
    char *end = part;
    for (bool quoted = false; *end != '\0' && (quoted || *end != separator); end++)
        quoted ^= *end == '"';
    *rest = *end != '\0' ? end + 1 : end;
    *end = '\0';
    return trim(part);
}

static int parse_keywords(const char *text, uint64_t *keywords, struct error *err) {
    if (*text == '\0')
        return 0;
    if (strcmp(text, "*") == 0 || strcmp(text, "-1") == 0) {
        *keywords = UINT64_MAX;
        return 0;
    }
    const char *digits = text + (strncasecmp(text, "0x", 2) == 0 ? 2 : 0);
    if (*digits == '\0' || digits[strspn(digits, "0123456789abcdefABCDEF")] != '\0' ||
        strlen(digits + strspn(digits, "0")) > 16)
        return error_set(err, -EINVAL, "the keywords '%.60s' are not a 64-bit number in hex, such as 0x8001", text);
    *keywords = strtoull(digits, NULL, 16);
    return 0;
}

static int parse_level(const char *text, uint32_t *level, struct error *err) {
    static const struct {
        const char *name;
        uint32_t level;
    } names[] = {{"LogAlways", 0}, {"Always", 0},        {"Critical", 1},    {"Error", 2}, {"Warning", 3},
                 {"Warn", 3},      {"Informational", 4}, {"Information", 4}, {"Info", 4},  {"Verbose", 5}};
    if (*text == '\0')
        return 0;
    if (text[strspn(text, "0123456789")] == '\0') {
        *level = (uint32_t)MIN(strtoull(text, NULL, 10), RUNTIME_LEVEL_VERBOSE);
        return 0;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (strcasecmp(text, names[i].name) == 0) {
            *level = names[i].level;
            return 0;
        }
    }
    return error_set(
        err, -EINVAL,
        "the level '%.60s' is none of 0 to 5, LogAlways, Critical, Error, Warning, Informational and Verbose", text);
}

static int check_arguments(const char *text, struct error *err) {
    size_t quotes = 0;
    for (const char *at = text; *at != '\0'; at++)
        quotes += *at == '"';
    if (quotes % 2 != 0)
        return error_set(err, -EINVAL, "a double quote in the arguments is not closed");
    if (*text != '\0' && strchr(text, '=') == NULL)
        return error_set(err, -EINVAL, "the arguments '%.60s' are not key=value;key=value", text);
    return 0;
}

/* The runtime matches names by their exact letters, so those that we know are corrected. */
static const char *exact_name(const char *name) {
    static const char *const known[] = {NETTRACE_RUNTIME_PROVIDER, NETTRACE_RUNDOWN_PROVIDER, NETTRACE_SAMPLER_PROVIDER,
                                        NETTRACE_EVENTPIPE_PROVIDER, "System.Runtime"};
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (strcasecmp(name, known[i]) == 0)
            return known[i];
    return name;
}

static int parse_provider(struct provider_list *list, char *text, struct error *err) {
    struct ipc_provider provider = {
        .name = exact_name(next_part(&text, ':')), .keywords = UINT64_MAX, .level = RUNTIME_LEVEL_VERBOSE};
    if (*provider.name == '\0')
        return error_set(err, -EINVAL, "a provider has no name: " SYNTAX);
    if (strcmp(provider.name, "*") == 0)
        return error_set(err, -EINVAL, "* would turn on every event of the runtime, and force collections: " SYNTAX);
    if (!list->is_filter && strcmp(provider.name, NETTRACE_RUNTIME_PROVIDER) == 0) {
        provider.keywords = RUNTIME_DEFAULT_KEYWORDS;
        provider.level = RUNTIME_LEVEL_INFORMATIONAL;
    }
    const char *keywords = next_part(&text, ':');
    const char *level = next_part(&text, ':');
    const char *arguments = trim(text);
    if (parse_keywords(keywords, &provider.keywords, err) < 0 || parse_level(level, &provider.level, err) < 0 ||
        check_arguments(arguments, err) < 0)
        return error_prefix(err, "%.100s", provider.name);
    provider.arguments = *arguments != '\0' ? arguments : NULL;
    return provider_list_add(list, &provider, err);
}

int provider_list_parse(struct provider_list *list, const char *spec, struct error *err) {
    list->count = 0;
    if (strlen(spec) >= sizeof list->text)
        return error_set(err, -EINVAL, "--providers: longer than the limit of %zu bytes", sizeof list->text - 1);
    memcpy(list->text, spec, strlen(spec) + 1);
    for (char *rest = list->text; *rest != '\0';) {
        char *text = next_part(&rest, ',');
        if (*text != '\0' && parse_provider(list, text, err) < 0)
            return error_prefix(err, "--providers");
    }
    return list->count > 0 ? 0 : error_set(err, -EINVAL, "--providers: no provider is named: " SYNTAX);
}

static size_t position_of(const struct provider_list *list, const char *name) {
    size_t position = 0;
    while (position < list->count && strcasecmp(list->providers[position].name, name) != 0)
        position++;
    return position;
}

int provider_list_add(struct provider_list *list, const struct ipc_provider *provider, struct error *err) {
    size_t position = position_of(list, provider->name);
    if (position == PROVIDER_LIST_MAX)
        return error_set(err, -EINVAL, "more than %d providers", PROVIDER_LIST_MAX);
    struct ipc_provider *listed = &list->providers[position];
    if (position == list->count) {
        *listed = *provider;
        list->count++;
        return 0;
    }
    if (listed->arguments != NULL && provider->arguments != NULL)
        return error_set(err, -EINVAL, "%.100s is named twice with arguments: join them with ;", provider->name);
    listed->keywords |= provider->keywords;
    listed->level = MAX(listed->level, provider->level);
    if (provider->arguments != NULL)
        listed->arguments = provider->arguments;
    return 0;
}

bool provider_list_selects(const struct provider_list *list, const struct nettrace_metadata *metadata) {
    size_t position = position_of(list, metadata->provider_name);
    if (position == list->count)
        return false;
    const struct ipc_provider *provider = &list->providers[position];
    uint64_t keywords = metadata->keywords & ~EVENT_SOURCE_SESSION_KEYWORDS;
    return (keywords == 0 || (keywords & provider->keywords) != 0) &&
           (provider->level == 0 || metadata->level <= provider->level);
}
