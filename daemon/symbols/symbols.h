/* Address to name for one process: managed methods from the runtime's events, everything else from its memory map.
 * Used on the loop only. It does no I/O: native_loader.h supplies the map and the libraries' symbols. */
#ifndef DOTPROF_SYMBOLS_SYMBOLS_H
#define DOTPROF_SYMBOLS_SYMBOLS_H

#include "daemon/symbols/symbol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pdb_table;
struct runtime_il_map;
struct runtime_method;
struct runtime_module;
struct symbols;

/* Method names take at most `limit_bytes`. NULL when out of memory. */
struct symbols *symbols_new(size_t limit_bytes);
void symbols_free(struct symbols *symbols);
void symbols_set_limit(struct symbols *symbols, size_t limit_bytes);

/* Adds a method's code, replacing whatever it overlaps. Listing it again changes nothing. A rundown's entry yields to
 * code that was loaded or unloaded there after `time_ns`. Returns 0, -ENOSPC past the limit, or -ENOMEM; after either
 * error the range has no name, and the table remains usable. */
int symbols_add_method(struct symbols *symbols, const struct runtime_method *method, int64_t time_ns,
                       bool from_rundown);

/* Gives a map to the body that `method`, whose names may be empty, has just added. */
void symbols_add_il_map(struct symbols *symbols, const struct runtime_method *method, const struct runtime_il_map *map);

/* The method still names addresses seen up to `time_ns`, until its room or its addresses are needed. */
void symbols_remove_method(struct symbols *symbols, const struct runtime_method *method, int64_t time_ns);

/* Returns 0, -ENOSPC or -ENOMEM. */
int symbols_add_module(struct symbols *symbols, const struct runtime_module *module);

/* Unloads the module's methods too. A rundown that lists them afterwards, as at exit, brings them back. */
void symbols_remove_module(struct symbols *symbols, const struct runtime_module *module, int64_t time_ns);

/* Call when a rundown that began at `began_ns` has proved complete. Methods known before then which it did not list
 * count as unloaded: their unload events were lost. */
void symbols_rundown_complete(struct symbols *symbols, int64_t began_ns);

/* The same for a rundown that left out JIT-compiled methods. */
void symbols_precompiled_listed(struct symbols *symbols, int64_t began_ns);

/* While this is set, an address that no method has may still be a method's. */
void symbols_lack_jitted(struct symbols *symbols, bool lacks);

/* Names `address` as of `time_ns`; pass a return address minus one. A method does not match before its load event or
 * after its unload event. An answer that is not final makes the native loader want a refresh. */
void symbols_lookup(struct symbols *symbols, uint64_t address, int64_t time_ns, struct symbol *symbol);

typedef void symbols_namer(void *context, uint64_t address, int64_t time_ns, struct symbol *symbol);

/* For a trace that has its own mappings and names: `namer` stands in for the map, and the runtime's events name only
 * code for which it knows no start. NULL ends that. Call it again when an answer may have changed, with `is_reuse` if
 * a final one may have. */
void symbols_ask_first(struct symbols *symbols, symbols_namer *namer, void *context, bool is_reuse);

/* Call it before the first event, or no frame has lines. The caller answers the table's questions. */
struct pdb_table *symbols_enable_lines(struct symbols *symbols);

/* A look-up that also gives a managed method's lines, or makes the table ask for its PDB. */
void symbols_locate(struct symbols *symbols, uint64_t address, int64_t time_ns, struct symbol *symbol);

/* The body that an event or a Native AOT program places at `address` as of `time_ns`. Unlike a look-up, this wants
 * nothing. */
bool symbols_find_body(const struct symbols *symbols, uint64_t address, int64_t time_ns, struct method_body *body);

/* All zeros until a Native AOT program has been read. Else `program` is its file's name, borrowed as a symbol's is. */
struct aot_shortfall symbols_shortfall(const struct symbols *symbols, const char **program);

/* Without one, nothing tells precompiled code from the noise of a broken call chain. */
bool symbols_has_map(const struct symbols *symbols);

/* Changes whenever any answer may have. */
uint64_t symbols_generation(const struct symbols *symbols);

/* Changes only when an address that had a final name lost it or got another: a cache of final names needs no more. */
uint64_t symbols_reuse_generation(const struct symbols *symbols);

/* Memory held, without the libraries' symbols, which processes share. */
size_t symbols_bytes(const struct symbols *symbols);

/* Methods left without a name because of the limit or a failed allocation. */
uint64_t symbols_methods_dropped(const struct symbols *symbols);

#endif
