/* The assemblies of one process that stacks have hit, and what is known of their PDBs. Used on the loop only. It does
 * no I/O: pdb_search.h answers its questions. */
#ifndef DOTPROF_SYMBOLS_PDB_TABLE_H
#define DOTPROF_SYMBOLS_PDB_TABLE_H

#include "base/map.h"
#include "daemon/symbols/debug_directory.h"
#include "daemon/symbols/debug_info.h"

/* An assembly as an event or the memory map gives it. The strings are borrowed. */
struct assembly_origin {
    uint64_t key;     /* the same only for the same build in the same place */
    const char *path; /* only a name if it has no file */
    const char *pdb_name;
    uint8_t guid[16];
    bool is_from_map; /* so the file itself must tell which PDB is its own */
    uint64_t inode;   /* then of that file */
};

struct pdb_question {
    uint64_t key;
    char path[PATH_MAX];
    struct pdb_identity pdb;
    bool is_from_map;
    uint64_t inode;
    /* The answer. */
    struct debug_info *info; /* a reference, or NULL */
    int code;                /* why there is none: -ENODATA if the build made none, -ENOENT, or as pdb_open fails */
};

/* All zeros is an empty table. */
struct pdb_table {
    struct pdb_entry *entries;
    size_t count;
    size_t capacity;
    struct map positions; /* by key */
    size_t path_bytes;
    bool has_questions;
    uint64_t changes; /* of any answer */
    uint64_t reuses;  /* of an answer that was settled */
};

/* Borrowed until the table changes; NULL if there is none, or none yet. The first call for an assembly asks for it. */
const struct debug_info *pdb_table_find(struct pdb_table *table, const struct assembly_origin *origin,
                                        bool *is_settled);

/* Hands over as many open questions as fit, and returns how many. */
size_t pdb_table_take_questions(struct pdb_table *table, struct pdb_question *questions, size_t room);

/* Takes over the question's reference. */
void pdb_table_answer(struct pdb_table *table, struct pdb_question *question);

/* Call it about once a minute. It forgets assemblies that are long out of use, and looks for missing PDBs again. */
void pdb_table_review(struct pdb_table *table);

/* Tells of each assembly that has no usable PDB, perhaps twice. */
void pdb_table_visit_missing(const struct pdb_table *table, void (*visit)(void *context, const char *path, int code),
                             void *context);

/* Without the PDBs, which processes share. */
size_t pdb_table_bytes(const struct pdb_table *table);

/* Leaves an empty table, which asks everything again. */
void pdb_table_clear(struct pdb_table *table);

#endif
