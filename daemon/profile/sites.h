/* Which code is the user's, and which frame answers for a stack: its *site*. */
#ifndef DOTPROF_PROFILE_SITES_H
#define DOTPROF_PROFILE_SITES_H

#include "daemon/profile/profile.h"

/* Whether a frame is a `new T` or `throw T` leaf. */
bool profile_frame_is_type(const struct profile *profile, uint32_t frame);

/* Whether it is a managed method: not native, no such leaf, and not in brackets. */
bool profile_frame_is_method(const struct profile *profile, uint32_t frame);

/* Whether it is a compiled expression. */
bool profile_frame_is_generated(const struct profile *profile, uint32_t frame);

/* Whether a name begins with one of the prefixes: in any letter case, and up to a dot unless the prefix ends in '*'. */
bool own_code_lists(const struct text_list *prefixes, const char *name);

/* Whether it is a method whose name or assembly profile_own_code lists. With no prefix, whether it is any but .NET's.
 */
bool profile_frame_is_own(const struct profile *profile, uint32_t frame);

/* A profile's frames, each judged once. */
struct sites {
    const struct profile *profile;
    uint8_t *roles; /* by frame */
};

/* False if out of memory. Close it in either case. */
bool sites_open(struct sites *sites, const struct profile *profile);
void sites_close(struct sites *sites);

bool sites_is_own(const struct sites *sites, uint32_t frame);

/* These two give a level of a stack that has a frame. */

size_t sites_innermost_method(const struct sites *sites, const struct profile_stack *stack);

/* The innermost own method, unless that only passes a web request on. Failing that, the generated code that the
 * request's handler may be inlined into, or else the innermost method. */
size_t sites_find(const struct sites *sites, const struct profile_stack *stack);

#endif
