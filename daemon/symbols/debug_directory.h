/* What an assembly says of its PDB. */
#ifndef DOTPROF_SYMBOLS_DEBUG_DIRECTORY_H
#define DOTPROF_SYMBOLS_DEBUG_DIRECTORY_H

#include "daemon/symbols/file_part.h"
#include "daemon/symbols/pe_file.h"

#include <limits.h>

struct pdb_identity {
    uint8_t guid[16];        /* all 0 if the assembly was built without one */
    char name[NAME_MAX + 1]; /* of its file, without a folder */
};

struct debug_directory {
    struct pdb_identity pdb;
    struct file_part embedded; /* its descriptor is negative if there is none */
};

/* Blocks. */
void debug_directory_read(struct pe_file *file, struct debug_directory *directory);

/* `path` is as the compiler wrote it, on any system. */
void pdb_identity_set_name(struct pdb_identity *identity, const char *path);

bool pdb_identity_is_empty(const struct pdb_identity *identity);

#endif
