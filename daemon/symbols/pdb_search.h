/* Finds and reads assemblies' PDBs. Every call blocks. */
#ifndef DOTPROF_SYMBOLS_PDB_SEARCH_H
#define DOTPROF_SYMBOLS_PDB_SEARCH_H

#include "daemon/symbols/pdb_table.h"

#include <sys/types.h>

enum { PDB_MAX_FOLDERS = 16, PDB_FOLDER_SIZE = 256, PDB_QUESTIONS_AT_ONCE = 32 };

struct pdb_places {
    pid_t pid;          /* under our /proc; 0 if the process is not there */
    bool uses_own_root; /* in place of the root of a process that is not there, or has ended */
    bool with_text;
    size_t folder_count;
    char folders[PDB_MAX_FOLDERS][PDB_FOLDER_SIZE]; /* ours */
    char program[PATH_MAX];                         /* which may be a bundle, for when the process cannot tell; or "" */
};

/* Fills in each question's answer. */
void pdb_search(struct debug_cache *cache, const struct pdb_places *places, struct pdb_question *questions,
                size_t count);

/* Answers all that the table asks. Not for the loop. Returns 0 or -ENOMEM. */
int pdb_search_all(const struct pdb_places *places, struct pdb_table *table);

#endif
