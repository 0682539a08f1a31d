/* What stacks are unwound from: a target's machine code, its libraries' tables, and the kernel's samples. */
#include "base/macros.h"
#include "daemon/perf/sample.h"
#include "daemon/symbols/elf_symbols.h"
#include "daemon/symbols/runtime_code.h"
#include "daemon/symbols/stub_kind.h"
#include "daemon/symbols/symbols_map.h"
#include "daemon/unwind/arm64_frame.h"
#include "daemon/unwind/arm64_vdso.h"
#include "daemon/unwind/bare_frame.h"
#include "daemon/unwind/managed_frame.h"
#include "daemon/unwind/native_frame.h"
#include "daemon/unwind/walk.h"
#include "nettrace/runtime_events.h"
#include "tests/fuzz/fuzz.h"

enum { PROBES = 32, INODE = 7, CODE_BYTES = 0x100, CHAIN_DEPTH = 8 };

static void assert_holds(struct rule_row row, uint64_t offset) {
    assert(offset - row.start < row.size && row.rule.base < REGISTER_COUNT);
}

static void check_method(const uint8_t *data, size_t size) {
    for (size_t offset = 0; offset < MIN(size, PROBES); offset++) {
        assert_holds(managed_frame_row(data, size, offset, false), offset);
        assert_holds(managed_frame_row(data, size, size - 1 - offset, true), size - 1 - offset);
        assert(bare_frame_rule(data, size, offset).base < REGISTER_COUNT);
        assert_holds(arm64_method_row(data, size, offset), offset);
        assert_holds(arm64_method_row(data, size, size - 1 - offset), size - 1 - offset);
        struct stub stub = stub_recognise(offset % 2 == 0 ? STUBS_X64 : STUBS_ARM64, data, size, offset);
        assert(stub.name == NULL || offset - stub.start < stub.size);
    }
}

static void check_library(const uint8_t *data, size_t size) {
    elf_version(EV_CURRENT); /* or libelf refuses every file */
    int fd = fuzz_file(data, size);
    Elf *elf = elf_open_untrusted(fd);
    struct native_frames *frames = elf != NULL ? native_frames_open(elf) : NULL;
    for (size_t offset = 0; frames != NULL && offset < size; offset += 13)
        assert_holds(native_frames_row(frames, offset), offset);
    native_frames_close(frames);
    elf_end(elf);
    close(fd);
}

static void check_vdso(const uint8_t *data, size_t size) {
    char *image = malloc(size + 1);
    assert(image != NULL);
    Elf *elf = elf_memory(memcpy(image, data, size), size);
    for (size_t offset = 0; elf != NULL && offset < size; offset += 1 + size / PROBES)
        assert_holds(arm64_vdso_row(elf, offset), offset);
    elf_end(elf);
    free(image);
}

static void assert_within_code(void *context, uint64_t address, uint32_t size, const char *name) {
    const struct runtime_image *image = context;
    assert(size > 0 && address - image->code_address + size <= image->code_size && name[0] == '[');
}

static void check_runtime(const uint8_t *data, size_t size) {
    struct runtime_image image = {data, size, .index = data, .index_size = size};
    runtime_code_recognise(&image, assert_within_code, &image);
}

/* The lowest addresses are code, with a rule of each kind and a method of each tier, so that small numbers are calls.
 */
static void describe_code(const struct walker *walker, const uint8_t *data, size_t size) {
    char text[] = "0-100 r-xp 00000000 08:01 7 /lib/a.so\n100-200 rwxp 00000000 00:00 0\n";
    struct memory_map map = {0};
    memory_map_parse(&map, text, "/bin/app");
    symbols_set_map(walker->symbols, &map, 1);
    for (uint32_t i = 0; i < MIN(size, PROBES); i++) {
        struct unwind_rule rule = {data[i] % (RULE_ROOT + 1),  data[i] % REGISTER_COUNT,
                                   (int8_t)data[size - 1 - i], .fp_offset = -(int32_t)i,
                                   .frame_bytes = data[i],     .link_offset = WORD - (int32_t)i};
        struct runtime_method method = {.address = CODE_BYTES + i * WORD, .size = WORD, .flags = i << 7};
        symbols_add_method(walker->symbols, &method, 0, false);
        rule_table_add(walker->rules, &(struct rule_row){(uint64_t)i * WORD, WORD, INODE, rule});
        rule_table_add(walker->rules, &(struct rule_row){method.address, WORD, method.address * 31 + WORD, rule});
    }
}

static void check_stack(const uint8_t *data, size_t size) {
    uint64_t chain[CHAIN_DEPTH];
    struct stack_copy copy = {1, .bytes = data, .size = size, .chain = chain, .chain_depth = CHAIN_DEPTH};
    if (size < REGISTER_COUNT + CHAIN_DEPTH)
        return;
    for (size_t i = 0; i < REGISTER_COUNT + CHAIN_DEPTH; i++)
        *(i < REGISTER_COUNT ? &copy.registers[i] : &chain[i - REGISTER_COUNT]) = UINT64_C(2) * data[i];
    struct rule_table rules = {0};
    struct walker walker = {symbols_new(MIB), &rules, size % 2 == 0, size % 4 < 2 ? &MACHINE_X64 : &MACHINE_ARM64};
    describe_code(&walker, data, size);
    struct walk walk;
    walk_stack(&walker, &copy, &walk);
    assert(walk.depth >= 1 && walk.depth <= WALK_MAX_DEPTH && walk.addresses[0] == copy.registers[REGISTER_IP]);
    symbols_free(walker.symbols);
    rule_table_free(&rules);
}

/* A record's size has 16 bits, so the kernel writes no greater depth. */
static void check_record(const uint8_t *data, size_t size) {
    uint64_t *words = calloc(1, MAX(size, sizeof *words));
    assert(words != NULL);
    memcpy(words, data, size);
    words[0] &= UINT16_MAX;
    struct kernel_sample sample = {0};
    struct cursor record = cursor_over(words, size);
    if (kernel_sample_read_stack(&sample, &record, CHAIN_DEPTH)) {
        assert(sample.depth == 0 || (const uint8_t *)(sample.addresses + sample.depth) <= record.end);
        assert(sample.stack_size == 0 || sample.stack + sample.stack_size <= record.end);
    }
    free(words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_method(data, size);
    check_library(data, size);
    check_vdso(data, size);
    check_runtime(data, size);
    check_stack(data, size);
    check_record(data, size);
    return 0;
}
