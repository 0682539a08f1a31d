/* Two files, made ready to be compared: the types that both have, on one basis. */
#ifndef DOTPROF_FILES_PAIR_H
#define DOTPROF_FILES_PAIR_H

#include "daemon/files/profiles.h"

enum { PAIR_BASE, PAIR_NEW, PAIR_SIDES };

struct pair_request {
    struct file_request files[PAIR_SIDES];
    const char *per; /* "run" or "second"; NULL goes by the files */
    bool is_strict;  /* refuse what would otherwise get a warning: a build depends on the result */
    double share;    /* with is_strict: the growth that is to be told */
};

struct file_pair {
    struct file_profiles files[PAIR_SIDES];
    struct profile *profiles[PAIR_SIDES][PROFILE_TYPE_COUNT]; /* borrowed from the files */
    size_t count;
};

/* Returns 0 or -errno. Close it in either case. */
int file_pair_load(struct file_pair *pair, const struct pair_request *request, struct error *err);
void file_pair_close(struct file_pair *pair);

#endif
