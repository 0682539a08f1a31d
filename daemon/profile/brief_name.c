#include "daemon/profile/brief_name.h"

#include "base/macros.h"
#include "base/text.h"

#include <string.h>

#define ELLIPSIS "..."

enum { SHORT_LIST_BYTES = 12 };

/* What is kept of each list of type arguments. */
struct detail {
    size_t levels;
    size_t arguments; /* of an outermost list */
};

/* A C++ operator's brackets have no partner. */
static bool has_paired_brackets(const char *name) {
    size_t depth = 0;
    for (; *name != '\0'; name++) {
        if (*name == '>' && depth == 0)
            return false;
        depth += (*name == '<') - (*name == '>');
    }
    return depth == 0;
}

/* Whether the rest of a list says too little for its length. */
static bool is_worth_hiding(const char *rest) {
    size_t length = strcspn(rest, "<>");
    return rest[length] == '<' || length > SHORT_LIST_BYTES;
}

static void append(struct frame_name *out, size_t *length, const char *text, size_t size) {
    size = MIN(size, sizeof out->text - 1 - *length);
    memcpy(out->text + *length, text, size);
    *length += size;
    out->text[*length] = '\0';
}

/* Returns the length of the result. */
static size_t write_with(const char *name, struct detail detail, struct frame_name *out) {
    size_t length = 0, depth = 0, arguments = 0;
    size_t hidden_depth = 0; /* of the list whose rest is being left out */
    for (const char *at = name; *at != '\0'; at++) {
        if (*at == '>' && depth-- == hidden_depth)
            hidden_depth = 0;
        depth += *at == '<';
        if (hidden_depth != 0)
            continue;
        append(out, &length, at, 1);
        bool opens_list = *at == '<' && at > name && strchr(". <", at[-1]) == NULL; /* unlike "Cart.<closure>" */
        bool ends_argument = depth == 1 && *at == ' ' && at[-1] == ',';
        arguments = depth == 0 ? 0 : arguments + ends_argument;
        if (((opens_list && depth > detail.levels) || (ends_argument && arguments >= detail.arguments)) &&
            is_worth_hiding(at + 1)) {
            append(out, &length, ELLIPSIS, strlen(ELLIPSIS));
            hidden_depth = depth;
        }
    }
    return length;
}

static struct frame_name with_fewer_arguments(const char *name, size_t room) {
    static const struct detail DETAILS[] = {{2, SIZE_MAX}, {1, SIZE_MAX}, {1, 4}, {1, 3}, {1, 2}, {1, 1}, {0, 0}};
    struct frame_name brief;
    size_t length = 0;
    append(&brief, &length, name, strlen(name));
    if (!has_paired_brackets(name))
        return brief;
    for (size_t i = 0; i < ARRAY_LENGTH(DETAILS) && length > room; i++)
        length = write_with(name, DETAILS[i], &brief);
    return brief;
}

/* The " (File.cs:12)" that ends the name, or its end. */
static const char *lines_of(const char *name) {
    const char *lines = text_ends_with(name, ")") ? strstr(name, " (") : NULL;
    return lines != NULL ? lines : strchr(name, '\0');
}

struct frame_name brief_name(const char *name) {
    return with_fewer_arguments(name, BRIEF_NAME_BYTES + strlen(lines_of(name)));
}

/* The longest end of the name that begins after a dot and fits, or else the shortest such end. */
static const char *fitting_end(const char *name, size_t room) {
    const char *end = name, *lines = lines_of(name);
    int depth = 0;
    for (const char *at = name; at < lines && strlen(end) > room; at++) {
        depth += (*at == '<' || *at == '[') - (*at == '>' || *at == ']');
        if (depth == 0 && *at == '.' && at > name && at[-1] != '.') /* ".ctor" keeps its own */
            end = at + 1;
    }
    return end;
}

struct frame_name brief_name_within(const char *name, size_t room) {
    struct frame_name brief = with_fewer_arguments(name, MIN(room, BRIEF_NAME_BYTES + strlen(lines_of(name))));
    if (strlen(brief.text) <= room)
        return brief;
    size_t verb = text_starts_with(name, "new ") || text_starts_with(name, "throw ") ? strcspn(name, " ") + 1 : 0;
    const char *end = fitting_end(brief.text + verb, room - MIN(room, verb + strlen(ELLIPSIS)));
    if ((size_t)(end - brief.text) <= verb + strlen(ELLIPSIS))
        return brief;
    memcpy(brief.text + verb, ELLIPSIS, strlen(ELLIPSIS));
    memmove(brief.text + verb + strlen(ELLIPSIS), end, strlen(end) + 1);
    return brief;
}
