/* The lines of one stretch of code, from a .debug_line section of DWARF 2 to 4, as the Native AOT compiler writes it.
 * libdw would first unpack every other section of the file too, which are ten times as large. No I/O. */
#ifndef DOTPROF_SYMBOLS_DWARF_LINES_H
#define DOTPROF_SYMBOLS_DWARF_LINES_H

#include "base/cursor.h"
#include "base/source_lines.h"

/* All zeros knows no line. Immutable once read. */
struct dwarf_lines {
    uint64_t address;
    struct dwarf_row *rows; /* by offset from that */
    size_t row_count;
    size_t row_capacity;
    struct source_file *files;
    size_t file_count;
    size_t file_capacity;
    size_t path_bytes;
};

struct dwarf_request {
    struct cursor section;
    uint64_t address;
    uint32_t size;
    size_t limit_bytes;
};

/* Returns 0, or -EFBIG or -ENOMEM and no line. A unit that is damaged or of another version is left out. */
int dwarf_lines_read(struct dwarf_lines *lines, const struct dwarf_request *request);
void dwarf_lines_free(struct dwarf_lines *lines);
size_t dwarf_lines_bytes(const struct dwarf_lines *lines);

/* Of an address in the function that starts at `start` and has `size` bytes. No file if it has none. */
struct source_lines dwarf_lines_find(const struct dwarf_lines *lines, uint64_t address, uint64_t start, uint32_t size);

#endif
