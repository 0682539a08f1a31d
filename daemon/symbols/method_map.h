/* Which managed method lay at an address, and when. The rules are given in symbols.h, which is its only user. */
#ifndef DOTPROF_SYMBOLS_METHOD_MAP_H
#define DOTPROF_SYMBOLS_METHOD_MAP_H

#include "daemon/symbols/csharp_name.h"
#include "daemon/symbols/symbol.h"
#include "nettrace/runtime_events.h"

struct method_map;

struct method_map_counts {
    uint64_t changes;
    uint64_t reuses; /* changes that took a name away from an address */
    uint64_t dropped;
};

/* NULL when out of memory. */
struct method_map *method_map_new(size_t limit_bytes);
void method_map_free(struct method_map *map);
void method_map_set_limit(struct method_map *map, size_t limit_bytes);

int method_map_add(struct method_map *map, const struct runtime_method *event, int64_t time_ns, bool from_rundown);
void method_map_remove(struct method_map *map, const struct runtime_method *event, int64_t time_ns);
int method_map_add_module(struct method_map *map, const struct runtime_module *event);
void method_map_remove_module(struct method_map *map, const struct runtime_module *event, int64_t time_ns);
void method_map_rundown_complete(struct method_map *map, int64_t began_ns);

/* False if no method lay there then. The name may be written to `scratch`. */
bool method_map_lookup(struct method_map *map, uint64_t address, int64_t time_ns, char scratch[CSHARP_NAME_MAX],
                       struct symbol *symbol);

bool method_map_find_body(const struct method_map *map, uint64_t address, int64_t time_ns, struct method_body *body);

const struct method_map_counts *method_map_counts(const struct method_map *map);
size_t method_map_bytes(const struct method_map *map);

#endif
