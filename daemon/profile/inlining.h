/* Makes two profiles comparable where the JIT inlined a method in only one of them. An inlined method has no frame, so
 * it would read as gone, and its caller as slower. */
#ifndef DOTPROF_PROFILE_INLINING_H
#define DOTPROF_PROFILE_INLINING_H

#include "daemon/profile/profile.h"

struct comparison {
    const struct profile *base;
    const struct profile *profile;
    struct profile *copies[2]; /* NULL where nothing had to change */
};

/* Takes out of both each method that has vanished from one while its callers took over its work, and names them in a
 * note. Of holders it makes the roots steady instead. `base` may be NULL. Returns 0 or -ENOMEM; close it in either
 * case. */
int comparison_open(struct comparison *comparison, const struct profile *base, const struct profile *profile,
                    struct error *err);
void comparison_close(struct comparison *comparison);

#endif
