/* Profiles as pprof. What pprof has no field for (losses, labels, notes) travels in comments, so that writing a
 * profile and reading it back loses nothing. */
#ifndef DOTPROF_FORMAT_PPROF_H
#define DOTPROF_FORMAT_PPROF_H

#include "daemon/profile/profile.h"

/* All zero gives the whole profile but for its source text, gzipped. */
struct pprof_options {
    bool uncompressed;
    bool without_duration;                  /* Parca takes any profile that has a duration for a delta */
    bool by_count;                          /* make the count the default sample type */
    bool with_source_text;                  /* only dotprof reads it */
    const struct profile_type_alias *alias; /* in place of the type's own names; dotprof cannot read that back */
    /* With a nonzero `stack_count`, only these stacks and the frames that they use: to split a large profile. */
    size_t first_stack;
    size_t stack_count;
};

struct pprof_bytes {
    uint8_t *data; /* the caller frees it */
    size_t size;
    size_t uncompressed_size;
};

/* `options` may be NULL. Returns 0 or -ENOMEM. */
int pprof_encode(const struct profile *profile, const struct pprof_options *options, struct pprof_bytes *bytes,
                 struct error *err);

/* The most that pprof_decode unpacks. */
#define PPROF_MAX_BYTES ((size_t)512 << 20)

/* Reads a pprof that dotprof wrote, gzipped or not, into a new profile that the caller frees. Any bytes are safe.
 * Returns 0, -EPROTO, -EMSGSIZE or -ENOMEM. */
int pprof_decode(const void *data, size_t size, size_t limit_bytes, struct profile **profile, struct error *err);

/* The same, and also for the types that a snapshot gives. */
int pprof_decode_any(const void *data, size_t size, size_t limit_bytes, struct profile **profile, struct error *err);

/* The same as decoding followed by profile_merge, without the profile in between. After a failure `into` may hold
 * part of the stacks. */
int pprof_merge(struct profile *into, const void *data, size_t size, struct error *err);

#endif
