/* What a Native AOT program's names and lines come from: its tables, its metadata, its symbols and its DWARF. */
#include "base/macros.h"
#include "daemon/symbols/aot_metadata.h"
#include "daemon/symbols/aot_symbol.h"
#include "daemon/symbols/dwarf_lines.h"
#include "daemon/symbols/elf_symbols.h"
#include "tests/fuzz/fuzz.h"

#define LIMIT_BYTES MIB

enum { PROBES = 64, CODE_BYTES = 0x2000, FUNCTION_BYTES = 16 };

static void check_lines(struct source_lines lines) {
    assert(lines.file == NULL || (lines.first > 0 && lines.first <= lines.last && fuzz_is_clean(lines.file->path)));
}

static void check_name(const struct aot_name *name) {
    assert(fuzz_is_clean(name->method) && fuzz_is_clean(name->assembly));
}

static void check_program(const uint8_t *data, size_t size) {
    elf_version(EV_CURRENT); /* or libelf refuses every file */
    int fd = fuzz_file(data, size);
    Elf *elf = elf_open_untrusted(fd);
    struct elf_symbols *symbols = elf != NULL ? elf_symbols_read(elf, NULL, LIMIT_BYTES) : NULL;
    if (symbols != NULL)
        elf_symbols_add_methods(symbols, fd, elf, NULL, LIMIT_BYTES);
    for (uint64_t offset = 0; elf_symbols_has_methods(symbols) && offset < size; offset += FUNCTION_BYTES - 1) {
        struct elf_method method;
        struct aot_name name = {0};
        (void)elf_symbols_is_runtime(symbols, offset);
        if (!elf_symbols_find_method(symbols, offset, &method))
            continue;
        assert(method.distance < method.size);
        check_lines(method.lines);
        if (elf_symbols_name_method(symbols, offset, &name))
            check_name(&name);
    }
    elf_symbols_release(symbols);
    elf_end(elf);
    close(fd);
}

static void check_line_section(struct cursor section) {
    struct dwarf_lines lines;
    if (dwarf_lines_read(&lines, &(struct dwarf_request){section, 0, CODE_BYTES, LIMIT_BYTES}) < 0)
        return;
    for (uint64_t address = 0; address < CODE_BYTES; address += CODE_BYTES / PROBES - 1)
        check_lines(dwarf_lines_find(&lines, address, address - address % FUNCTION_BYTES, FUNCTION_BYTES));
    dwarf_lines_free(&lines);
}

/* It ends with the id of the method to spell. */
static void check_metadata(const uint8_t *data, size_t size) {
    struct aot_method_id id;
    if (size < sizeof id)
        return;
    memcpy(&id, data + size - sizeof id, sizeof id);
    for (unsigned kind_bits = 7; kind_bits <= 8; kind_bits++) {
        struct aot_name name = {0};
        if (aot_metadata_spell(&(struct aot_metadata){cursor_over(data, size), kind_bits}, id, &name))
            check_name(&name);
    }
}

static void check_symbol(const uint8_t *data, size_t size) {
    char *symbol = fuzz_text(data, size);
    text_clean(symbol);
    struct aot_name name;
    if (aot_symbol_spell(symbol, &name))
        check_name(&name);
    free(symbol);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_program(data, size);
    check_line_section(cursor_over(data, size));
    check_metadata(data, size);
    check_symbol(data, size);
    return 0;
}
