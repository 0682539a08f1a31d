/* Reads the names that a runtime writes to its perf map, which is where a trace of a machine has them from. */
#ifndef DOTPROF_MACHINE_PERF_MAP_NAME_H
#define DOTPROF_MACHINE_PERF_MAP_NAME_H

#include "daemon/symbols/csharp_name.h"

#include <limits.h>
#include <stdbool.h>

enum method_tier {
    METHOD_OPTIMIZED,
    METHOD_UNOPTIMIZED,
    METHOD_REPLACEMENT, /* optimised code that took over in a loop of the unoptimised */
};

struct perf_map_name {
    char name[CSHARP_NAME_MAX];
    char module[NAME_MAX + 1];
    enum method_tier tier;
};

/* "instance void [Shop] Shop.Cart+<PayAsync>d__4::MoveNext()[QuickJitted]" gives "Shop.Cart.PayAsync" in "Shop". It
 * changes `text`, which is clean. False, with no change, for a name of another form. */
bool perf_map_name_parse(char *text, struct perf_map_name *parsed);

bool perf_map_name_is_stub(const char *text);

#endif
