#include "daemon/symbols/ready_to_run.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/symbols/assembly_metadata.h"

#include <stdlib.h>

enum {
    SIGNATURE = 0x00525452,
    MACHINE_LINUX_X64 = 0xfd1d,
    MACHINE_LINUX_ARM64 = 0xd11d,
    SECTION_FUNCTIONS = 102,
    SECTION_ENTRY_POINTS = 103,
    MAX_SECTIONS = 64,
    MAX_FUNCTIONS = 1 << 20,
    MAX_ENTRY_POINT_BYTES = 16 << 20,
    BLOCK_ELEMENTS = 16,
};

struct ready_to_run {
    struct pe_file file;
    struct assembly_metadata metadata;
    uint64_t functions_rva; /* a table sorted by each function's start, which comes first in its entry */
    uint32_t function_bytes;
    uint32_t function_count;
    uint32_t *method_rows; /* by function: the method that it is the entry point of, or 0 */
};

static struct pe_range find_section(struct pe_file *file, uint32_t wanted) {
    uint64_t header = file->ready_to_run.rva;
    uint32_t count = pe_file_number(file, header, 4) == SIGNATURE ? pe_file_number(file, header + 12, 4) : 0;
    for (size_t i = 0; i < MIN(count, MAX_SECTIONS); i++) {
        struct {
            uint32_t type;
            struct pe_range range;
        } section;
        pe_file_read(file, header + 16 + i * sizeof section, &section, sizeof section);
        if (section.type == wanted)
            return section.range;
    }
    return (struct pe_range){0};
}

/* The count of low bits that are set gives the count of further bytes. */
static uint32_t take_number(struct cursor *cursor) {
    uint32_t first = cursor_u8(cursor);
    unsigned more = (unsigned)__builtin_ctz(~first);
    if (more >= 4)
        return cursor_u32(cursor);
    uint32_t rest = 0;
    cursor_copy(cursor, &rest, more);
    return (first | rest << 8) >> (more + 1);
}

/* Moves from the root of a block's binary tree to one of its elements. False if that is absent. */
static bool seek_element(struct cursor *cursor, uint32_t element) {
    for (uint32_t bit = BLOCK_ELEMENTS / 2; bit > 0; bit /= 2) {
        struct cursor node = *cursor;
        uint32_t links = take_number(cursor);
        if ((element & bit) != 0 && (links & 2) != 0) {
            *cursor = node;
            cursor_skip(cursor, links >> 2);
        } else if ((element & bit) != 0 || (links & 1) == 0) {
            return links == element << 2; /* a branch with a single element ends early */
        }
    }
    return true;
}

/* The section is a sparse array, by method, of function numbers. */
static void invert_entry_points(struct ready_to_run *image, struct cursor section) {
    uint32_t header = take_number(&section);
    size_t offset_bytes = (size_t)1 << MIN(header & 3, 2);
    size_t methods = MIN(header >> 2, cursor_left(&section) / offset_bytes * BLOCK_ELEMENTS);
    for (uint32_t method = 0; method < MIN(methods, MAX_FUNCTIONS); method++) {
        struct cursor offsets = section;
        uint32_t block_offset = 0;
        cursor_skip(&offsets, method / BLOCK_ELEMENTS * offset_bytes);
        cursor_copy(&offsets, &block_offset, offset_bytes);
        struct cursor block = section;
        cursor_skip(&block, block_offset);
        if (!seek_element(&block, method % BLOCK_ELEMENTS))
            continue;
        uint32_t entry = take_number(&block);
        uint32_t function = entry >> ((entry & 1) != 0 ? 2 : 1);
        if (!block.failed && function < image->function_count)
            image->method_rows[function] = method + 1;
    }
}

static bool read_tables(struct ready_to_run *image) {
    struct pe_file *file = &image->file;
    if (file->machine != MACHINE_LINUX_X64 && file->machine != MACHINE_LINUX_ARM64)
        return false;
    struct pe_range functions = find_section(file, SECTION_FUNCTIONS);
    struct pe_range entry_points = find_section(file, SECTION_ENTRY_POINTS);
    image->functions_rva = functions.rva;
    image->function_bytes = file->machine == MACHINE_LINUX_X64 ? 12 : 8;
    image->function_count = functions.size / image->function_bytes;
    if (image->function_count == 0 || image->function_count > MAX_FUNCTIONS || entry_points.size == 0 ||
        entry_points.size > MAX_ENTRY_POINT_BYTES)
        return false;
    image->method_rows = calloc(image->function_count, sizeof *image->method_rows);
    uint8_t *bytes = image->method_rows != NULL ? malloc(entry_points.size) : NULL;
    if (bytes == NULL)
        return false;
    pe_file_read(file, entry_points.rva, bytes, entry_points.size);
    invert_entry_points(image, cursor_over(bytes, entry_points.size));
    free(bytes);
    return !file->failed;
}

struct ready_to_run *ready_to_run_open(int fd) {
    struct ready_to_run *image = calloc(1, sizeof *image);
    if (image != NULL && pe_file_open(&image->file, fd) && read_tables(image) &&
        assembly_metadata_open(&image->metadata, &image->file))
        return image;
    ready_to_run_close(image);
    return NULL;
}

void ready_to_run_close(struct ready_to_run *image) {
    if (image != NULL)
        free(image->method_rows);
    free(image);
}

static uint32_t function_word(struct ready_to_run *image, uint32_t function, size_t word) {
    return pe_file_number(&image->file, image->functions_rva + (uint64_t)function * image->function_bytes + 4 * word,
                          4);
}

/* On arm64 the entry holds no end, so the next function's start stands in for it. */
static uint32_t function_end(struct ready_to_run *image, uint32_t function) {
    if (image->file.machine == MACHINE_LINUX_X64)
        return function_word(image, function, 1);
    return function + 1 < image->function_count ? function_word(image, function + 1, 0) : 0;
}

bool ready_to_run_find(struct ready_to_run *image, uint64_t file_offset, struct precompiled_function *function) {
    uint32_t rva = pe_file_rva(&image->file, file_offset);
    uint32_t index = 0;
    for (uint32_t high = image->function_count; high - index > 1;) {
        uint32_t middle = index + (high - index) / 2;
        if (function_word(image, middle, 0) <= rva)
            index = middle;
        else
            high = middle;
    }
    uint32_t start = function_word(image, index, 0);
    uint32_t end = function_end(image, index);
    if (rva < start || rva >= end || rva - start > file_offset)
        return false;
    function->file_offset = file_offset - (rva - start);
    function->size = end - start;
    uint32_t row = image->method_rows[index];
    if (row == 0 || !assembly_metadata_name(&image->metadata, row, function->name))
        function->name[0] = '\0';
    return true;
}
