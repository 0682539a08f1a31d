/* Text from a target, made safe to keep and show. *Clean* text is valid UTF-8 with no control character. */
#ifndef DOTPROF_BASE_TEXT_H
#define DOTPROF_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Turns control characters and bytes that are not UTF-8 into '?', in place. */
void text_clean(char *text);

/* Copies and cleans; what does not fit is cut between characters. NULL copies as "". */
void text_copy(char *out, size_t size, const char *text);

/* The same for a name that tells things apart: one that does not fit ends in "~" and a hash of all `length` bytes. */
void text_copy_distinct(char *out, size_t size, const char *text, size_t length);

bool text_starts_with(const char *text, const char *prefix);
bool text_starts_with_any(const char *text, const char *const *prefixes); /* which end with NULL */
bool text_ends_with(const char *text, const char *suffix);

/* What follows the last '/'. */
const char *text_base_name(const char *path);

#endif
