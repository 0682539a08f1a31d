/* Tells a profile about the user's code before it is shown: which methods are theirs, and what their lines say. */
#ifndef DOTPROF_FORMAT_USER_CODE_H
#define DOTPROF_FORMAT_USER_CODE_H

#include "daemon/profile/profile.h"

struct user_code {
    struct text_list prefixes; /* own_code */
    struct text_list source_dirs;
};

/* Refuses a source folder that is none. */
int user_code_check(const struct user_code *code, struct error *err);

/* Reads source files, so it blocks. `profile` may be NULL. Returns 0 or -ENOMEM. */
int user_code_apply(const struct user_code *code, struct profile *profile, struct error *err);

#endif
