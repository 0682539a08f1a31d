/* A small portable PDB, written by the rules of its specification. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_PDB_WRITER_H
#define DOTPROF_TESTS_UNIT_SUPPORT_PDB_WRITER_H

#include "base/buffer.h"

#define TEST_PDB_GUID "0123456789abcdef"

/* One document, "/src/A b.cs", with the checksum 0a0b. The statements of its one method:
 *
 *     IL     0      2    8    16      24   32     40
 *     line   2 "{"  3    200  hidden  5    6 "}"  7
 */
struct buffer test_pdb(const char *source_link, const char *embedded_source);

#endif
