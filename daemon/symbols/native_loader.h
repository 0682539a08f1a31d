/* Reads processes' memory maps, their libraries' symbols and the names of their precompiled code off the loop.
 * One serves all targets, which share the symbols of equal libraries. What has been read survives a SIGKILL. */
#ifndef DOTPROF_SYMBOLS_NATIVE_LOADER_H
#define DOTPROF_SYMBOLS_NATIVE_LOADER_H

#include <stdbool.h>
#include <sys/types.h>
#include <uv.h>

#include "daemon/symbols/library_cache.h"
#include "daemon/symbols/symbols.h"

struct native_loader;
struct native_refresh;

/* NULL when out of memory. */
struct native_loader *native_loader_new(uv_loop_t *loop);

/* Cancel or await every refresh first. Tables that it has filled remain valid. */
void native_loader_free(struct native_loader *loader);

/* Of the libraries' symbols together. PDBs may take half as much again. */
void native_loader_set_limit(struct native_loader *loader, size_t limit_bytes);

/* Borrowed: the PDBs that the targets share. */
struct debug_cache *native_loader_debug_cache(const struct native_loader *loader);

/* See library_cache.h. */
void native_loader_use_server(struct native_loader *loader, const struct symbol_server_options *options);
void native_loader_use_folders(struct native_loader *loader, const struct debug_folders *folders);
bool native_loader_is_fetching(const struct native_loader *loader);

/* Whether look-ups have called for a refresh, or no map has been read yet. Cheap: ask at every tick.
 * Except at the last chance, addresses outside the map call for one ever more seldom while it brings nothing new. */
bool native_loader_is_wanted(const struct symbols *symbols, bool is_last_chance);

/* Reads the map of `pid` (under our /proc) and the files that look-ups have hit, updates `symbols` on the loop,
 * then calls `done`, never from inside this call. A process that is gone or unreadable keeps its last map.
 * At most one refresh per table may be in flight. The handle is valid until `done`; NULL means out of memory. */
struct native_refresh *native_loader_refresh(struct native_loader *loader, pid_t pid, struct symbols *symbols,
                                             void (*done)(void *context), void *context);

/* After this, `done` is not called and the table may be freed. Accepts NULL. */
void native_refresh_cancel(struct native_refresh *refresh);

#endif
