/* What grew and shrank between two flat profiles of one type. */
#ifndef DOTPROF_PROFILE_DIFF_H
#define DOTPROF_PROFILE_DIFF_H

#include "daemon/profile/methods.h"

/* Amounts are divided by their profile's basis: by default the seconds covered, unless the type is a level. */
struct diff_row {
    const char *name; /* borrowed from either profile */
    double before;
    double after;
    bool may_be_chance; /* so few samples lie behind it that two ranges of the same load could differ as much */
};

struct diff_table {
    struct diff_row *rows; /* the largest gain first, the largest loss last; the caller frees them */
    size_t count;
};

/* Reads "second", "process", "request" or "run". Returns 0 or -EINVAL. */
int diff_parse_per(const char *text, enum profile_per *per, struct error *err);
const char *diff_per_name(enum profile_per per);

/* What a profile's amounts are multiplied by, and what then follows their unit: "/s". */
double diff_scale(const struct profile *profile);
const char *diff_suffix(const struct profile *profile);

double diff_scaled_total(const struct profile *profile, bool by_count);

/* As a row's may_be_chance, for two scaled values. */
bool diff_may_be_chance(const struct profile *before, double old, const struct profile *after, double now);

/* What may_be_chance rests on, for the viewer to judge its own rows by. */
struct diff_noise {
    double sample; /* what one adds to an unscaled amount; 0 if that is unknown */
    double error;  /* of an estimate from bursts, as a share of any amount */
};

struct diff_noise diff_noise_of(const struct profile *profile, bool by_count);

/* Compares the self amounts of the tables that `summarise` gives. Returns 0 or -ENOMEM. */
int diff_table_build(const struct profile *before, const struct profile *after, method_table_builder *summarise,
                     bool by_count, struct diff_table *table, struct error *err);

#endif
