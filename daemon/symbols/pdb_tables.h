/* The tables and heaps of a portable PDB that lies in memory. Whatever is out of range reads as 0, or as empty. */
#ifndef DOTPROF_SYMBOLS_PDB_TABLES_H
#define DOTPROF_SYMBOLS_PDB_TABLES_H

#include "base/cursor.h"

enum { PDB_GUID_BYTES = 16 };

enum pdb_table { PDB_DOCUMENTS, PDB_METHODS, PDB_CUSTOM = 7, PDB_TABLE_COUNT };

enum pdb_column {
    PDB_DOCUMENT_NAME = 0,
    PDB_DOCUMENT_HASH = 2,
    PDB_METHOD_DOCUMENT = 0,
    PDB_METHOD_POINTS = 1,
    PDB_CUSTOM_PARENT = 0,
    PDB_CUSTOM_KIND = 1,
    PDB_CUSTOM_VALUE = 2,
    PDB_MAX_COLUMNS = 6,
};

/* Borrows the bytes. */
struct pdb_tables {
    uint8_t guid[PDB_GUID_BYTES];
    struct cursor blobs;
    struct cursor guids;
    struct pdb_rows {
        const uint8_t *bytes;
        uint32_t count;
        uint8_t offsets[PDB_MAX_COLUMNS + 1]; /* of the columns; the last is the size of a row */
    } rows[PDB_TABLE_COUNT];
};

/* False if it is no portable PDB, or is cut short. */
bool pdb_tables_open(struct pdb_tables *tables, struct cursor file);

/* Rows count from 1. */
uint32_t pdb_tables_cell(const struct pdb_tables *tables, enum pdb_table table, uint32_t row, enum pdb_column column);

struct cursor pdb_tables_blob(const struct pdb_tables *tables, uint32_t index);
bool pdb_tables_guid_is(const struct pdb_tables *tables, uint32_t index, const uint8_t guid[PDB_GUID_BYTES]);

#endif
