/* Folded stacks: one line "root;middle;leaf 123" per stack. Files reach hundreds of megabytes, so the inner loop is
 * nothing but copying. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "daemon/format/decimal.h"
#include "daemon/format/format.h"

enum {
    FLUSH_BYTES = 128 * 1024,
    /* Most names are copied as one block of this size, which needs no branch on their length. */
    COPY_BLOCK = 64,
    BUFFER_BYTES = FLUSH_BYTES + PROFILE_MAX_NAME_BYTES + COPY_BLOCK + DECIMAL_MAX_DIGITS + 2,
};

struct folded_name {
    const char *text; /* ends in ';' */
    size_t length;
};

/* The format has no escapes, so a name's own semicolons become colons. One allocation holds the list and its text. */
static struct folded_name *prepare_names(const struct profile *profile) {
    size_t count = profile_frame_count(profile);
    size_t text_bytes = COPY_BLOCK;
    for (uint32_t frame = 0; frame < count; frame++)
        text_bytes += strlen(profile_frame_name(profile, frame)) + 1;
    struct folded_name *names = calloc(1, count * sizeof *names + text_bytes);
    if (names == NULL)
        return NULL;
    char *at = (char *)(names + count);
    for (uint32_t frame = 0; frame < count; frame++) {
        names[frame].text = at;
        for (const char *name = profile_frame_name(profile, frame); *name != '\0'; name++)
            *at++ = (char)(*name == ';' ? ':' : *name);
        *at++ = ';';
        names[frame].length = (size_t)(at - names[frame].text);
    }
    return names;
}

static void write_lines(FILE *out, const struct profile *profile, bool by_count, const struct folded_name *names,
                        char *buffer) {
    char *at = buffer;
    size_t stack_count = profile_stack_count(profile);
    for (size_t i = 0; i < stack_count; i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        int64_t amount = by_count ? stack.count : stack.value;
        if (amount == 0)
            continue;
        for (size_t level = stack.depth; level-- > 0;) {
            if (at >= buffer + FLUSH_BYTES) {
                if (fwrite(buffer, (size_t)(at - buffer), 1, out) != 1)
                    return;
                at = buffer;
            }
            struct folded_name name = names[stack.frames[level]];
            if (name.length <= COPY_BLOCK)
                memcpy(at, name.text, COPY_BLOCK);
            else
                memcpy(at, name.text, name.length);
            at += name.length;
        }
        at[-1] = ' ';
        at = decimal_put(at, (uint64_t)amount);
        *at++ = '\n';
    }
    fwrite(buffer, 1, (size_t)(at - buffer), out);
}

int folded_write(FILE *out, const struct profile_set *set, struct error *err) {
    struct flat_profile flat;
    int rc = flat_profile_open(&flat, set->profiles[0], profile_set_detail(set), err);
    struct folded_name *names = rc == 0 ? prepare_names(flat.profile) : NULL;
    char *buffer = malloc(BUFFER_BYTES);
    if (names != NULL && buffer != NULL)
        write_lines(out, flat.profile, set->by_count, names, buffer);
    else
        rc = error_out_of_memory(err);
    free(buffer);
    free(names);
    flat_profile_close(&flat);
    return rc;
}
