/* Every UTF-8 locale is a built-in C.UTF-8, and every other is C. The machine may have no locales, or another glibc's.
 *
 * glibc has no public way to use a locale from memory, so this takes two of its inner functions. */
#include "static/stand_ins.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

extern const char UTF8_CTYPE[], UTF8_CTYPE_END[]; /* data.S */

void *locale_from_memory(int category, const void *data, size_t size) __asm__("_nl_intern_locale_data");
void *find_on_disk(const char *path, size_t path_size, int category, const char **name) THE_LIBRARYS(_nl_find_locale);
void *find_locale(const char *path, size_t path_size, int category, const char **name) IN_PLACE_OF(_nl_find_locale);

static const char *name_in_environment(void) {
    static const char *const VARIABLES[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < sizeof VARIABLES / sizeof *VARIABLES; i++) {
        const char *name = getenv(VARIABLES[i]);
        if (name != NULL && *name != '\0')
            return name;
    }
    return "C";
}

void *find_locale(const char *path, size_t path_size, int category, const char **name) {
    const char *wanted = **name != '\0' ? *name : name_in_environment();
    if (category == LC_CTYPE && (strcasestr(wanted, "UTF-8") != NULL || strcasestr(wanted, "UTF8") != NULL)) {
        *name = "C.UTF-8";
        return locale_from_memory(category, UTF8_CTYPE, (size_t)(UTF8_CTYPE_END - UTF8_CTYPE));
    }
    *name = "C";
    return find_on_disk(path, path_size, category, name);
}
