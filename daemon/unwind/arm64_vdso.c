#include "daemon/unwind/arm64_vdso.h"

#include "daemon/unwind/arm64_frame.h"

#include <gelf.h>
#include <string.h>

enum { INSTRUCTION = 4 };

static const uint32_t SIGNAL_RETURN[] = {0xd2801168, 0xd4000001}; /* mov x8, __NR_rt_sigreturn; svc 0 */

static bool find_symbol(Elf *elf, uint64_t offset, GElf_Sym *symbol) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        bool has_symbols = gelf_getshdr(section, &header) != NULL && header.sh_type == SHT_DYNSYM;
        Elf_Data *symbols = has_symbols ? elf_getdata(section, NULL) : NULL;
        for (int i = 0; symbols != NULL && gelf_getsym(symbols, i, symbol) != NULL; i++)
            if (offset - symbol->st_value < symbol->st_size)
                return true;
    }
    return false;
}

/* A handler returns to its first byte, so the instruction before it is what is asked about. A thread that is in the
 * system call is just past its end, where a function may start instead. */
static struct rule_row signal_row(Elf *elf, const char *image, size_t size) {
    const char *found = memmem(image + INSTRUCTION, size - INSTRUCTION, SIGNAL_RETURN, sizeof SIGNAL_RETURN);
    if (found == NULL)
        return (struct rule_row){0};
    struct rule_row row = {(uint64_t)(found - image) - INSTRUCTION, INSTRUCTION + sizeof SIGNAL_RETURN,
                           .rule.kind = RULE_SIGNAL};
    GElf_Sym next;
    row.size += !find_symbol(elf, row.start + row.size, &next);
    return row;
}

struct rule_row arm64_vdso_row(Elf *elf, uint64_t offset) {
    struct rule_row unknown = {offset, .size = 1};
    size_t size = 0;
    const char *image = elf_rawfile(elf, &size);
    if (image == NULL || size < INSTRUCTION)
        return unknown;
    struct rule_row row = signal_row(elf, image, size);
    if (offset - row.start < row.size)
        return row;
    GElf_Sym symbol;
    if (!find_symbol(elf, offset, &symbol) || symbol.st_value > size || symbol.st_size > size - symbol.st_value)
        return unknown;
    /* A C compiler may put a prolog on some paths only, so nothing is taken from a function that has one. */
    row = arm64_method_row((const uint8_t *)image + symbol.st_value, symbol.st_size, 0);
    row.start = symbol.st_value;
    return row.rule.kind == RULE_LINK && row.size == symbol.st_size ? row : unknown;
}
