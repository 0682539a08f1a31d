/* A portable PDB: from a method and its IL to a file and lines. Immutable once it is open. No I/O. */
#ifndef DOTPROF_SYMBOLS_PDB_H
#define DOTPROF_SYMBOLS_PDB_H

#include "base/source_lines.h"
#include "daemon/symbols/il_map.h"

struct pdb;

struct pdb_options {
    const uint8_t *guid; /* the 16 bytes that the assembly asks for */
    size_t limit_bytes;  /* embedded source is the first to go */
    bool with_text;
};

/* Takes over `bytes`, also if it fails. Returns 0, -ESTALE for the PDB of another build, -EPROTO if it is damaged or
 * no portable PDB, -EFBIG or -ENOMEM. */
int pdb_open(uint8_t *bytes, size_t size, const struct pdb_options *options, struct pdb **opened);
void pdb_free(struct pdb *pdb); /* accepts NULL */
size_t pdb_bytes(const struct pdb *pdb);

/* Borrowed from the PDB. Methods are rows of the assembly's MethodDef table. */
struct source_lines pdb_lines(const struct pdb *pdb, uint32_t method_row, struct il_span span);

#endif
