#include "config/spelling.h"

#include <ctype.h>
#include <string.h>

/* Longer than any known word, so cutting a longer one cannot make it match. */
#define WORD_SIZE 48

static size_t normalise(const char *word, char out[WORD_SIZE]) {
    size_t length = 0;
    for (; *word != '\0' && length < WORD_SIZE - 1; word++)
        if (*word != '-' && *word != '_')
            out[length++] = (char)tolower((unsigned char)*word);
    out[length] = '\0';
    return length;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours each count one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t cost[WORD_SIZE][WORD_SIZE] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

bool spelling_equal(const char *a, const char *b) {
    char plain_a[WORD_SIZE];
    char plain_b[WORD_SIZE];
    normalise(a, plain_a);
    normalise(b, plain_b);
    return strcmp(plain_a, plain_b) == 0;
}

void spelling_consider(struct spelling *search, const char *word) {
    char typed[WORD_SIZE] = "";
    char known[WORD_SIZE] = "";
    size_t typed_length = normalise(search->typed, typed);
    size_t known_length = normalise(word, known);
    size_t distance = edit_distance(typed, typed_length, known, known_length);
    /* An abbreviation, or a word written out in full, is as near as two slips. */
    size_t shared = least(typed_length, known_length);
    if (shared >= 3 && strncmp(typed, known, shared) == 0)
        distance = least(distance, 2);
    if (search->nearest == NULL || distance < search->distance) {
        search->nearest = word;
        search->distance = distance;
    }
}

bool spelling_is_close(const struct spelling *search) {
    size_t length = strlen(search->typed);
    return search->nearest != NULL && search->distance <= (length < 3 ? 1 : length < 12 ? 2 : 3);
}
