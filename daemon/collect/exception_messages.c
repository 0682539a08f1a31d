#include "daemon/collect/exception_messages.h"

#include "base/text.h"

#include <string.h>
#include <xxhash.h>

#define SEPARATORS " '\"()[]{},;="
#define NUMBER "{n}"

static void fold_numbers(char message[MESSAGE_SIZE]) {
    char folded[sizeof NUMBER * MESSAGE_SIZE];
    char *end = folded;
    for (const char *word = message; *word != '\0';) {
        size_t length = strcspn(word, SEPARATORS);
        end = strcspn(word, "0123456789") < length ? stpcpy(end, NUMBER) : mempcpy(end, word, length);
        size_t gap = strspn(word + length, SEPARATORS);
        end = mempcpy(end, word + length, gap);
        word += length + gap;
    }
    *end = '\0';
    text_copy(message, MESSAGE_SIZE, folded);
}

static bool admits(struct exception_messages *messages, uint64_t type, const char *message, uint64_t limit) {
    uint64_t hash = XXH3_64bits_withSeed(message, strlen(message), type) >> 1;
    if (map_find(&messages->known, hash) != NULL)
        return true;
    uint64_t *count = map_insert_within(&messages->counts, type, MESSAGES_IN_ALL);
    if (count == NULL || *count >= limit || map_insert_within(&messages->known, hash, MESSAGES_IN_ALL) == NULL)
        return false;
    ++*count;
    return true;
}

void exception_messages_admit(struct exception_messages *messages, const char *type, char message[MESSAGE_SIZE]) {
    message[strcspn(message, "\r\n")] = '\0';
    text_clean(message);
    uint64_t type_hash = XXH3_64bits(type, strlen(type)) >> 1;
    if (admits(messages, type_hash, message, MESSAGES_EXACT))
        return;
    fold_numbers(message);
    if (!admits(messages, type_hash, message, MESSAGES_PER_TYPE))
        text_copy(message, MESSAGE_SIZE, MESSAGE_OTHER);
}

void exception_messages_free(struct exception_messages *messages) {
    map_free(&messages->known);
    map_free(&messages->counts);
}
