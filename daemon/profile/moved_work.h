/* The JIT starts to inline a method at another moment in each run, so a part of its work moves to its caller or back.
 * inlining.h deals with the methods that vanish altogether. */
#ifndef DOTPROF_PROFILE_MOVED_WORK_H
#define DOTPROF_PROFILE_MOVED_WORK_H

#include "daemon/profile/measured.h"

/* By frame of `now`: how much its near callers and callees have lost since `base`. The caller frees it. NULL if out of
 * memory. */
double *moved_work_find(const struct measured *base, const struct measured *now);

#endif
