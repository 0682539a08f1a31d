#include "daemon/collect/activity_route.h"

#include <stdbool.h>
#include <string.h>

#define DIGITS "0123456789"
#define ID_SEGMENT "{id}"
#define CUT_MARK "/..."

enum { HEX_ID_LENGTH = 8, TOKEN_LENGTH = 20, DIGITS_IN_ID = 3 };

static size_t count_of(const char *segment, size_t length, const char *characters) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += strchr(characters, segment[i]) != NULL;
    return count;
}

/* Numbers, dates, GUIDs, hashes, tokens, codes such as "ORD-1234" and e-mail addresses; not "v2" or "oauth2". */
static bool is_id(const char *segment, size_t length) {
    size_t digits = count_of(segment, length, DIGITS);
    if (memchr(segment, '@', length) != NULL || digits >= DIGITS_IN_ID)
        return true;
    if (digits == 0)
        return false;
    return count_of(segment, length, DIGITS "-.,:") == length ||
           (length >= HEX_ID_LENGTH && count_of(segment, length, DIGITS "abcdefABCDEF-") == length) ||
           (length >= TOKEN_LENGTH && count_of(segment, length, "-.") == 0);
}

void activity_route_from_path(const char *path, char *route, size_t size) {
    char *end = route;
    while (*path != '\0' && *path != '?' && *path != '#') {
        size_t slash = *path == '/';
        size_t length = strcspn(path + slash, "/?#");
        bool folds = is_id(path + slash, length);
        size_t shown = folds ? strlen(ID_SEGMENT) : length;
        if ((size_t)(end - route) + slash + shown + sizeof CUT_MARK > size) {
            end = stpcpy(end, CUT_MARK);
            break;
        }
        end = mempcpy(end, "/", slash);
        end = mempcpy(end, folds ? ID_SEGMENT : path + slash, shown);
        path += slash + length;
    }
    *end = '\0';
}
