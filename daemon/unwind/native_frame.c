#include "daemon/unwind/native_frame.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#define TABLE_LIMIT_BYTES (64 * MIB)

enum { MAX_NAMES_BYTES = 1 << 20, MAX_ROWS_PASSED = 64, PLT_EXPRESSION_LENGTH = 9, PLT_ENTRY_BYTES = 16 };

/* As DWARF numbers them. */
enum { ARM64_FP = 29, ARM64_LINK = 30, ARM64_SP = 31 };

struct native_frames {
    Elf *elf;
    bool is_arm64;
    Dwarf_CFI *table;
    GElf_Shdr plt; /* some linkers give it no rules */
};

/* libdw reads whole sections, and without one named .eh_frame the rest of the file. */
static bool has_bounded_table(Elf *elf, GElf_Shdr *plt) {
    size_t names = elf_section_names(elf, MAX_NAMES_BYTES);
    GElf_Shdr header;
    if (names == SHN_UNDEF)
        return false;
    bool has_table = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        const char *name = gelf_getshdr(section, &header) != NULL ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name != NULL && strcmp(name, ".plt") == 0)
            *plt = header;
        if (name == NULL || !text_starts_with(name, ".eh_frame"))
            continue;
        if (header.sh_size > TABLE_LIMIT_BYTES)
            return false;
        has_table |= strcmp(name, ".eh_frame") == 0;
    }
    return has_table;
}

struct native_frames *native_frames_open(Elf *elf) {
    GElf_Shdr plt = {0};
    GElf_Ehdr header;
    bool is_arm64 = gelf_getehdr(elf, &header) != NULL && header.e_machine == EM_AARCH64;
    Dwarf_CFI *table = has_bounded_table(elf, &plt) ? dwarf_getcfi_elf(elf) : NULL;
    struct native_frames *frames = table != NULL ? malloc(sizeof *frames) : NULL;
    if (frames != NULL)
        *frames = (struct native_frames){elf, is_arm64, table, plt};
    else
        dwarf_cfi_end(table);
    return frames;
}

void native_frames_close(struct native_frames *frames) {
    if (frames != NULL)
        dwarf_cfi_end(frames->table);
    free(frames);
}

static bool address_of(Elf *elf, uint64_t file_offset, uint64_t *address) {
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header) != NULL; i++) {
        *address = file_offset - header.p_offset + header.p_vaddr;
        if (header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0 && file_offset - header.p_offset < header.p_filesz)
            return true;
    }
    return false;
}

struct saved_register {
    int32_t offset; /* from the CFA; 0 if it is anywhere else */
    bool is_unchanged;
    bool is_undefined;
};

static struct saved_register saved_at(Dwarf_Frame *frame, int number) {
    Dwarf_Op room[3];
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, room, &ops, &count) < 0)
        return (struct saved_register){0};
    bool is_offset = count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst;
    return (struct saved_register){is_offset ? (int32_t)ops[1].number : 0, count == 0 && ops == NULL,
                                   count == 0 && ops != NULL};
}

/* Hand-written cryptography aligns its stack, and keeps the old pointer in its frame. */
static struct unwind_rule indirect_rule(const Dwarf_Op *ops, size_t count) {
    unsigned base = (unsigned)ops[0].atom - DW_OP_breg0;
    if (base >= REGISTER_IP || ops[1].atom != DW_OP_deref || (count == 3 && ops[2].atom != DW_OP_plus_uconst))
        return (struct unwind_rule){RULE_UNKNOWN};
    return (struct unwind_rule){RULE_INDIRECT, (uint8_t)base, (int32_t)ops[0].number,
                                .addend = count == 3 ? (int32_t)ops[2].number : 0};
}

/* Sets `varies` for the entries of a PLT, which push a word at some place within each. */
static struct unwind_rule cfa_rule(Dwarf_Frame *frame, uint64_t address, bool *varies) {
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &ops, &count) < 0)
        return (struct unwind_rule){RULE_UNKNOWN};
    if (count == 1 && ops[0].atom == DW_OP_bregx && ops[0].number < REGISTER_IP)
        return (struct unwind_rule){RULE_OFFSET, (uint8_t)ops[0].number, .cfa_offset = (int32_t)ops[0].number2};
    if (count == 2 || count == 3)
        return indirect_rule(ops, count);
    *varies = count == PLT_EXPRESSION_LENGTH && ops[0].atom == DW_OP_breg7 && ops[1].atom == DW_OP_breg16;
    if (!*varies)
        return (struct unwind_rule){RULE_UNKNOWN};
    bool has_pushed = address % PLT_ENTRY_BYTES >= (unsigned)ops[4].atom - DW_OP_lit0;
    return (struct unwind_rule){RULE_OFFSET, REGISTER_SP, .cfa_offset = has_pushed ? 2 * WORD : WORD};
}

static struct unwind_rule x64_rule(Dwarf_Frame *frame, uint64_t address, bool *varies) {
    struct saved_register ip = saved_at(frame, REGISTER_IP);
    if (ip.offset != -WORD)
        return (struct unwind_rule){.kind = ip.is_undefined ? RULE_ROOT : RULE_UNKNOWN};
    struct unwind_rule rule = cfa_rule(frame, address, varies);
    rule.fp_offset = saved_at(frame, REGISTER_FP).offset;
    return rule;
}

/* Hand-written code may keep its return address in another register. */
static struct unwind_rule arm64_rule(Dwarf_Frame *frame) {
    if (dwarf_frame_info(frame, NULL, NULL, NULL) != ARM64_LINK)
        return (struct unwind_rule){RULE_UNKNOWN};
    struct saved_register link = saved_at(frame, ARM64_LINK);
    if (link.offset == 0 && !link.is_unchanged)
        return (struct unwind_rule){.kind = link.is_undefined ? RULE_ROOT : RULE_UNKNOWN};
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &ops, &count) < 0 || count != 1 || ops[0].atom != DW_OP_bregx ||
        (ops[0].number != ARM64_FP && ops[0].number != ARM64_SP))
        return (struct unwind_rule){RULE_UNKNOWN};
    return (struct unwind_rule){RULE_OFFSET, ops[0].number == ARM64_FP ? REGISTER_FP : REGISTER_SP,
                                .cfa_offset = (int32_t)ops[0].number2, .fp_offset = saved_at(frame, ARM64_FP).offset,
                                .link_offset = link.offset};
}

/* After DW_CFA_restore_state, libdw gives the start of the remembered row. So the rows between are passed. */
static uint64_t true_start(Dwarf_CFI *table, uint64_t start, uint64_t end, uint64_t address) {
    for (int i = 0; i < MAX_ROWS_PASSED && start < address; i++) {
        Dwarf_Frame *frame = NULL;
        Dwarf_Addr next = 0;
        if (dwarf_cfi_addrframe(table, start, &frame) < 0)
            break;
        dwarf_frame_info(frame, NULL, &next, NULL);
        free(frame);
        if (next == end)
            return start;
        start = next;
    }
    return address;
}

struct rule_row native_frames_row(struct native_frames *frames, uint64_t file_offset) {
    struct rule_row row = {file_offset, .size = 1};
    uint64_t address = 0;
    Dwarf_Frame *frame = NULL;
    if (!address_of(frames->elf, file_offset, &address))
        return row;
    if (dwarf_cfi_addrframe(frames->table, address, &frame) < 0) {
        row.rule.kind = address - frames->plt.sh_addr < frames->plt.sh_size ? RULE_STUB : RULE_UNKNOWN;
        return row;
    }
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    bool is_signal = false;
    bool varies = false;
    dwarf_frame_info(frame, &start, &end, &is_signal);
    if (is_signal)
        row.rule.kind = RULE_SIGNAL;
    else
        row.rule = frames->is_arm64 ? arm64_rule(frame) : x64_rule(frame, address, &varies);
    free(frame);
    start = true_start(frames->table, start, end, address);
    if (!varies && end > address && end - start <= UINT32_MAX && address - start <= file_offset) {
        row.start -= address - start;
        row.size = (uint32_t)(end - start);
    }
    return row;
}
