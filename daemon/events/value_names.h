/* The names of the numbers in the runtime's own events that stand for one of a few choices. */
#ifndef DOTPROF_EVENTS_VALUE_NAMES_H
#define DOTPROF_EVENTS_VALUE_NAMES_H

#include "nettrace/runtime_layouts.h"

/* NULL if that field is no such choice, or the value is not known. */
const char *events_value_name(const struct runtime_layout *layout, const char *field, uint64_t value);

#endif
