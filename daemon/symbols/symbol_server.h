/* Fetches the debug files of stripped libraries by their build id, in the background, and keeps them in a folder of
 * bounded size. It knows the keys of Microsoft's symbol server and of debuginfod. */
#ifndef DOTPROF_SYMBOLS_SYMBOL_SERVER_H
#define DOTPROF_SYMBOLS_SYMBOL_SERVER_H

#include "daemon/symbols/elf_symbols.h"

struct symbol_server_options {
    const char *url;
    const char *state_dir; /* the files go to its folder "symbols" */
    uint64_t cache_bytes;
};

/* Copies the options, and touches neither the network nor the disk. NULL if out of memory. */
struct symbol_server *symbol_server_new(const struct symbol_server_options *options);

/* Breaks off a transfer, and waits a moment for that. Accepts NULL. */
void symbol_server_close(struct symbol_server *server);

/* Improves `symbols` if the server has their file. While the server cannot be reached, it is asked again ever more
 * seldom, for as long as they are in use. For any thread. */
void symbol_server_fetch(struct symbol_server *server, struct elf_symbols *symbols, const struct build_id *id,
                         const char *library, size_t limit_bytes);

/* Whether a first attempt is under way. Accepts NULL. */
bool symbol_server_is_busy(const struct symbol_server *server);

#endif
