#include "daemon/symbols/dwarf_lines.h"

#include "base/buffer.h"
#include "base/macros.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_VERSION = 2, LAST_VERSION = 4, HIDDEN_LINE = 0xfeefee, LAST_OPCODE = 255 };

struct dwarf_row {
    uint32_t offset;
    uint32_t line;
    uint32_t file;
};

struct unit {
    struct dwarf_lines *lines;
    const struct dwarf_request *request;
    int failure;

    uint8_t instruction_bytes;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *operand_counts;
    const char **folders;
    size_t folder_count;
    size_t folder_capacity;
    size_t first_file;

    uint64_t address;
    uint64_t line;
    uint64_t file;
};

size_t dwarf_lines_bytes(const struct dwarf_lines *lines) {
    return lines->row_capacity * sizeof *lines->rows + lines->file_capacity * sizeof *lines->files + lines->path_bytes;
}

static bool has_room(struct unit *unit, bool is_reserved) {
    if (!is_reserved)
        unit->failure = -ENOMEM;
    else if (dwarf_lines_bytes(unit->lines) + unit->folder_capacity * sizeof(char *) > unit->request->limit_bytes)
        unit->failure = -EFBIG;
    return unit->failure == 0;
}

/* "" past the end. */
static const char *take_text(struct cursor *cursor) {
    const uint8_t *text = cursor_take(cursor, strnlen((const char *)cursor->at, cursor_left(cursor)) + 1);
    return text != NULL ? (const char *)text : "";
}

static uint64_t take_signed(struct cursor *cursor) {
    const uint8_t *start = cursor->at;
    uint64_t number = cursor_varint(cursor);
    size_t bits = 7 * (size_t)(cursor->at - start);
    return bits > 0 && bits < 64 && number >> (bits - 1) != 0 ? number - (UINT64_C(1) << bits) : number;
}

static void add_file(struct unit *unit, const char *name, uint64_t folder) {
    struct dwarf_lines *lines = unit->lines;
    bool has_folder = folder - 1 < unit->folder_count && name[0] != '/';
    char joined[PATH_MAX];
    snprintf(joined, sizeof joined, "%s%s%s", has_folder ? unit->folders[folder - 1] : "", has_folder ? "/" : "", name);
    text_clean(joined);
    char *path = ARRAY_RESERVE(lines->files, lines->file_capacity, lines->file_count + 1) ? strdup(joined) : NULL;
    if (path != NULL) {
        lines->files[lines->file_count++] = (struct source_file){path, "", ""};
        lines->path_bytes += strlen(path) + 1;
    }
    (void)has_room(unit, path != NULL);
}

static void read_files(struct unit *unit, struct cursor *header) {
    unit->folder_count = 0;
    unit->first_file = unit->lines->file_count;
    for (const char *folder; *(folder = take_text(header)) != '\0';) {
        if (!has_room(unit, ARRAY_RESERVE(unit->folders, unit->folder_capacity, unit->folder_count + 1)))
            return;
        unit->folders[unit->folder_count++] = folder;
    }
    for (const char *name; unit->failure == 0 && *(name = take_text(header)) != '\0';) {
        add_file(unit, name, cursor_varint(header));
        (void)cursor_varint(header); /* its time */
        (void)cursor_varint(header); /* its size */
    }
}

/* Leaves `program` at its first instruction. */
static bool read_header(struct unit *unit, struct cursor *program) {
    uint16_t version = cursor_u16(program);
    if (version < FIRST_VERSION || version > LAST_VERSION)
        return false;
    struct cursor header = cursor_part(program, cursor_u32(program));
    unit->instruction_bytes = cursor_u8(&header);
    cursor_skip(&header, version >= 4 ? 2 : 1); /* what concerns other processors, and debuggers */
    unit->line_base = (int8_t)cursor_u8(&header);
    unit->line_range = cursor_u8(&header);
    unit->opcode_base = cursor_u8(&header);
    unit->operand_counts = cursor_take(&header, (size_t)unit->opcode_base - 1);
    read_files(unit, &header);
    return !header.failed && unit->line_range > 0;
}

/* Code that the C# compiler adds keeps the statement before it. Of rows for one address, the last counts. */
static void add_row(struct unit *unit) {
    struct dwarf_lines *lines = unit->lines;
    uint64_t offset = unit->address - lines->address;
    if (offset >= unit->request->size || unit->line == 0 || unit->line >= HIDDEN_LINE ||
        unit->file - 1 >= lines->file_count - unit->first_file)
        return;
    lines->row_count -= lines->row_count > 0 && lines->rows[lines->row_count - 1].offset == offset;
    if (has_room(unit, ARRAY_RESERVE(lines->rows, lines->row_capacity, lines->row_count + 1)))
        lines->rows[lines->row_count++] =
            (struct dwarf_row){(uint32_t)offset, (uint32_t)unit->line, (uint32_t)(unit->first_file + unit->file - 1)};
}

static void begin_sequence(struct unit *unit) {
    unit->address = 0;
    unit->line = unit->file = 1;
}

static void run_extended(struct unit *unit, struct cursor *program) {
    struct cursor instruction = cursor_part(program, cursor_varint(program));
    uint8_t opcode = cursor_u8(&instruction);
    if (opcode == DW_LNE_end_sequence)
        begin_sequence(unit);
    else if (opcode == DW_LNE_set_address)
        unit->address = cursor_u64(&instruction);
}

static void run_standard(struct unit *unit, struct cursor *program, uint8_t opcode) {
    switch (opcode) {
    case DW_LNS_copy:
        add_row(unit);
        break;
    case DW_LNS_advance_pc:
        unit->address += cursor_varint(program) * unit->instruction_bytes;
        break;
    case DW_LNS_advance_line:
        unit->line += take_signed(program);
        break;
    case DW_LNS_set_file:
        unit->file = cursor_varint(program);
        break;
    case DW_LNS_const_add_pc:
        unit->address += (uint64_t)((LAST_OPCODE - unit->opcode_base) / unit->line_range) * unit->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        unit->address += cursor_u16(program);
        break;
    default:
        for (uint8_t i = 0; i < unit->operand_counts[opcode - 1] && !program->failed; i++)
            (void)cursor_varint(program);
    }
}

static void run(struct unit *unit, struct cursor program) {
    begin_sequence(unit);
    while (cursor_left(&program) > 0 && unit->failure == 0) {
        uint8_t opcode = cursor_u8(&program);
        if (opcode == 0) {
            run_extended(unit, &program);
        } else if (opcode < unit->opcode_base) {
            run_standard(unit, &program, opcode);
        } else {
            int steps = opcode - unit->opcode_base;
            unit->address += (uint64_t)(steps / unit->line_range) * unit->instruction_bytes;
            unit->line += (uint64_t)(int64_t)(unit->line_base + steps % unit->line_range);
            add_row(unit);
        }
    }
}

static int compare_rows(const void *left, const void *right) {
    const struct dwarf_row *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

int dwarf_lines_read(struct dwarf_lines *lines, const struct dwarf_request *request) {
    *lines = (struct dwarf_lines){.address = request->address};
    struct unit unit = {lines, .request = request};
    for (struct cursor section = request->section; cursor_left(&section) > 0 && unit.failure == 0;) {
        struct cursor program = cursor_part(&section, cursor_u32(&section));
        if (read_header(&unit, &program))
            run(&unit, program);
    }
    free(unit.folders);
    if (unit.failure != 0)
        dwarf_lines_free(lines);
    else if (lines->row_count > 1)
        qsort(lines->rows, lines->row_count, sizeof *lines->rows, compare_rows);
    return unit.failure;
}

void dwarf_lines_free(struct dwarf_lines *lines) {
    for (size_t i = 0; i < lines->file_count; i++)
        free((char *)lines->files[i].path);
    free(lines->files);
    free(lines->rows);
    *lines = (struct dwarf_lines){0};
}

/* A prologue has the first statement. */
struct source_lines dwarf_lines_find(const struct dwarf_lines *lines, uint64_t address, uint64_t start, uint32_t size) {
    size_t after = 0;
    for (size_t high = lines->row_count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (lines->address + lines->rows[middle].offset <= address)
            after = middle + 1;
        else
            high = middle;
    }
    for (size_t i = after - (after > 0); i < MIN(after + 1, lines->row_count); i++) {
        const struct dwarf_row *row = &lines->rows[i];
        if (lines->address + row->offset - start < size)
            return (struct source_lines){&lines->files[row->file], row->line, .last = row->line};
    }
    return (struct source_lines){0};
}
