/* A dump names a nested type without the classes around it. This finds them in the process's assemblies. */
#ifndef DOTPROF_HEAP_NESTED_NAMES_H
#define DOTPROF_HEAP_NESTED_NAMES_H

#include "daemon/heap/type_table.h"

#include <sys/types.h>

/* Call it once, when the whole dump has been read. It blocks. `pid` is under our /proc. A type keeps its bare name
 * where several classes could be meant, or its assembly cannot be read. Returns 0 or -ENOMEM. */
int heap_name_nested_types(struct heap_type_table *table, pid_t pid, struct error *err);

#endif
