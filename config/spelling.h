/* Matching what a user typed to a known word. Letter case, `-` and `_` never count, so `StateDir`, `state-dir` and
 * `STATE_DIR` are one word. */
#ifndef DOTPROF_CONFIG_SPELLING_H
#define DOTPROF_CONFIG_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

/* The search for the nearest word: set `typed`, zero the rest, and offer each known word to spelling_consider. */
struct spelling {
    const char *typed;
    const char *nearest;
    size_t distance;
};

bool spelling_equal(const char *a, const char *b);

/* `word` must outlive the search. */
void spelling_consider(struct spelling *search, const char *word);

/* Whether the nearest word is near enough to be what was meant. */
bool spelling_is_close(const struct spelling *search);

#endif
