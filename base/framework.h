/* What counts as .NET's own, where nothing but a name tells. */
#ifndef DOTPROF_BASE_FRAMEWORK_H
#define DOTPROF_BASE_FRAMEWORK_H

#include "base/text.h"

/* Of an assembly, or of a type or member with its namespace. */
static inline bool framework_has_name(const char *name) {
    return text_starts_with(name, "System.") || text_starts_with(name, "Microsoft.");
}

/* The same for a frame, which may also be of code that the runtime has generated. */
static inline bool framework_has_frame(const char *name) {
    return framework_has_name(name) || text_starts_with(name, "dynamicClass.");
}

#endif
