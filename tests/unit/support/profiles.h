/* Profiles to and from text, for the tests of daemon/profile/ and daemon/store/. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_PROFILES_H
#define DOTPROF_TESTS_UNIT_SUPPORT_PROFILES_H

#include "daemon/format/format.h"

/* Adds one stack, written "root;middle;leaf". A frame may end in "@module" or "@module@File.cs:12-14", and labels may
 * follow as "|key=value". */
void add_stack(struct profile *profile, const char *stack, int64_t count, int64_t value);

/* From lines such as "root;leaf 30"; each counts once. */
struct profile *profile_of(enum profile_type type, const char *lines);

/* The value of the stack "root;leaf" as outputs show it, whatever its modules and lines; 0 if it is absent. */
int64_t value_of(const struct profile *profile, const char *stack);

/* What a format writes. The caller frees it. */
char *written_as(const char *format, const struct profile_set *set);

bool has_warning(const struct profile *profile, const char *part);

#define assert_contains(text, part) ck_assert_msg(strstr(text, part) != NULL, "no \"%s\" in:\n%.3000s", part, text)
#define assert_lacks(text, part) ck_assert_msg(strstr(text, part) == NULL, "\"%s\" in:\n%.3000s", part, text)

#endif
