/* Which managed method lay at an address, and when. The rules are given in symbols.h, which is its only user. */
#ifndef DOTPROF_SYMBOLS_METHOD_MAP_H
#define DOTPROF_SYMBOLS_METHOD_MAP_H

#include "daemon/symbols/csharp_name.h"
#include "daemon/symbols/pdb_table.h"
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

/* What it takes to find the lines of a body. Borrowed until the map changes. */
struct method_source {
    const struct assembly_origin *assembly; /* NULL if it can have none */
    uint32_t method_row;
    uint64_t start;
    uint32_t size;
    bool is_precompiled;
    struct cursor il_map; /* empty if there is none */
};

/* From now on, it keeps IL maps and where modules come from. Maps take up to a quarter more than the limit. */
void method_map_keep_sources(struct method_map *map);
void method_map_add_il_map(struct method_map *map, const struct runtime_method *event,
                           const struct runtime_il_map *il_map);
bool method_map_find_source(const struct method_map *map, uint64_t address, int64_t time_ns,
                            struct method_source *source);

/* At the first address of an OSR body only its tier-0 body has a frame, so that one is given. */
bool method_map_find_body(const struct method_map *map, uint64_t address, int64_t time_ns, struct method_body *body);

const struct method_map_counts *method_map_counts(const struct method_map *map);
size_t method_map_bytes(const struct method_map *map);

#endif
