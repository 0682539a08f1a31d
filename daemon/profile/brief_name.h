/* A frame's name as people read it. Generic code can have names of 700 bytes, with the method at the far end. Profiles,
 * and whatever a program reads, keep the whole name. */
#ifndef DOTPROF_PROFILE_BRIEF_NAME_H
#define DOTPROF_PROFILE_BRIEF_NAME_H

#include "daemon/profile/flat.h"

enum { BRIEF_NAME_BYTES = 100 };

/* Leaves out as few type arguments as bring it within BRIEF_NAME_BYTES, the innermost first and then the last:
 * "Store.Table<Key, Page<...>, ...>.Find". All else stays, however long. A line that follows the name does not count.
 */
struct frame_name brief_name(const char *name);

/* For a screen that cuts what does not fit. It may drop namespaces and outer types too: "...Table<...>.Find". */
struct frame_name brief_name_within(const char *name, size_t room);

#endif
