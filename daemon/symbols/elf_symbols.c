#include "daemon/symbols/elf_symbols.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "daemon/symbols/aot_methods.h"
#include "daemon/symbols/aot_symbol.h"
#include "daemon/symbols/demangle.h"
#include "daemon/symbols/dwarf_lines.h"
#include "daemon/symbols/runtime_code.h"

#include <gelf.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SEGMENTS = 8, MAX_NAME_BYTES = 1024, MAX_RECOGNISED = 4096 };
enum { ENTRY_BYTES = 64 }; /* of the function that a process starts in */

struct function {
    uint64_t address;
    uint32_t size;
    uint32_t name; /* an offset in `names` */
};

struct segment {
    uint64_t file_offset;
    uint64_t size;
    uint64_t address;
};

struct elf_symbols {
    atomic_size_t references;
    struct segment segments[MAX_SEGMENTS]; /* the executable ones */
    size_t segment_count;
    struct function *functions; /* by address, one for each */
    size_t function_count;
    char *names;
    size_t names_size;
    bool has_full_table;
    bool holds_runtime; /* in a program */
    uint64_t entry;
    struct aot_methods methods;
    struct dwarf_lines lines;
    int lines_code;
    atomic_bool awaits_better;
    _Atomic(struct elf_symbols *) better; /* owned, and set once; only its functions and names count */
};

static void read_segments(struct elf_symbols *symbols, Elf *elf) {
    GElf_Ehdr file;
    symbols->entry = gelf_getehdr(elf, &file) != NULL ? file.e_entry : 0;
    GElf_Phdr header;
    for (int i = 0; symbols->segment_count < MAX_SEGMENTS && gelf_getphdr(elf, i, &header) != NULL; i++)
        if (header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0)
            symbols->segments[symbols->segment_count++] =
                (struct segment){header.p_offset, header.p_filesz, header.p_vaddr};
}

/* Of several names for one address, the public one comes first: "write" before "__write" and "__GI___libc_write". */
static int compare_functions(const void *left_item, const void *right_item, void *context) {
    const struct function *left = left_item;
    const struct function *right = right_item;
    if (left->address != right->address)
        return left->address < right->address ? -1 : 1;
    const char *left_name = (const char *)context + left->name;
    const char *right_name = (const char *)context + right->name;
    int order = (*left_name == '_') - (*right_name == '_');
    if (order == 0)
        order = (int)strnlen(left_name, MAX_NAME_BYTES) - (int)strnlen(right_name, MAX_NAME_BYTES);
    return order != 0 ? order : strncmp(left_name, right_name, MAX_NAME_BYTES);
}

static size_t list_functions(Elf_Data *table, const Elf_Data *strings, struct function *functions) {
    size_t count = 0;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol) != NULL; i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF && symbol.st_size > 0 &&
            symbol.st_size <= UINT32_MAX && symbol.st_name > 0 && symbol.st_name < strings->d_size)
            functions[count++] = (struct function){symbol.st_value, (uint32_t)symbol.st_size, symbol.st_name};
    qsort_r(functions, count, sizeof *functions, compare_functions, strings->d_buf);
    return count;
}

/* Keeps the first name of each address, and copies those names alone. */
static size_t copy_names(struct function *functions, size_t count, const char *strings, struct buffer *names,
                         size_t limit_bytes) {
    size_t kept = 0;
    for (size_t i = 0; i < count && names->size < limit_bytes; i++) {
        if (kept > 0 && functions[kept - 1].address == functions[i].address)
            continue;
        const char *name = strings + functions[i].name;
        functions[kept] = functions[i];
        functions[kept++].name = (uint32_t)names->size;
        buffer_append(names, name, strnlen(name, MAX_NAME_BYTES));
        buffer_append(names, "", 1);
    }
    return kept;
}

static void *shrink(void *memory, size_t size) {
    void *smaller = size > 0 ? realloc(memory, size) : NULL;
    return smaller != NULL ? smaller : memory;
}

/* Returns 1, 0 if there is no usable table of this type, or -ENOMEM. */
static int read_table(struct elf_symbols *symbols, Elf *elf, GElf_Word type, size_t limit_bytes) {
    GElf_Shdr header;
    Elf_Scn *section = elf != NULL ? elf_next_section(elf, NULL, type, &header) : NULL;
    Elf_Data *table = section != NULL ? elf_section_data(section, limit_bytes / 2) : NULL;
    Elf_Data *strings = table != NULL ? elf_section_data(elf_getscn(elf, header.sh_link), limit_bytes / 2) : NULL;
    if (strings == NULL || ((const char *)strings->d_buf)[strings->d_size - 1] != '\0')
        return 0;
    struct function *functions = calloc(table->d_size / sizeof(Elf32_Sym) + 1, sizeof *functions);
    if (functions == NULL)
        return -ENOMEM;
    struct buffer names = {0};
    size_t count = list_functions(table, strings, functions);
    count = copy_names(functions, count, strings->d_buf, &names, limit_bytes / 2);
    if (count == 0 || names.failed) {
        int status = names.failed ? -ENOMEM : 0;
        free(functions);
        buffer_free(&names);
        return status;
    }
    symbols->functions = shrink(functions, count * sizeof *functions);
    symbols->function_count = count;
    symbols->names = shrink(names.bytes, names.size);
    symbols->names_size = names.size;
    return 1;
}

/* Functions of a stripped runtime */

static Elf_Data *named_section(Elf *elf, const char *name, size_t limit_bytes, uint64_t *address) {
    GElf_Shdr header = {0};
    Elf_Scn *section = elf_find_section(elf, name, limit_bytes, &header);
    *address = header.sh_addr;
    return elf_section_data(section, limit_bytes);
}

static bool is_single_file_host(Elf *elf, size_t limit_bytes) {
    static const char export[] = "DotNetRuntimeInfo";
    GElf_Shdr header;
    const Elf_Data *names = elf_section_data(elf_find_section(elf, ".dynstr", limit_bytes, &header), limit_bytes);
    return names != NULL && memmem(names->d_buf, names->d_size, export, sizeof export) != NULL &&
           elf_find_section(elf, ".interp", limit_bytes, &header) != NULL;
}

struct recognised {
    struct elf_symbols *symbols;
    size_t capacity;
    struct buffer names;
};

static void add_recognised(void *context, uint64_t address, uint32_t size, const char *name) {
    struct recognised *found = context;
    struct elf_symbols *symbols = found->symbols;
    if (symbols->function_count >= MAX_RECOGNISED || found->names.failed ||
        !ARRAY_RESERVE(symbols->functions, found->capacity, symbols->function_count + 1))
        return;
    size_t offset = found->names.size;
    buffer_append(&found->names, name, strlen(name) + 1);
    if (!found->names.failed)
        symbols->functions[symbols->function_count++] = (struct function){address, size, (uint32_t)offset};
}

static void drop_overlaps(struct elf_symbols *symbols) {
    struct function *functions = symbols->functions;
    qsort_r(functions, symbols->function_count, sizeof *functions, compare_functions, symbols->names);
    size_t kept = 1;
    for (size_t i = 1; i < symbols->function_count; i++)
        if (functions[i].address - functions[kept - 1].address >= functions[kept - 1].size)
            functions[kept++] = functions[i];
    symbols->function_count = kept;
}

static void recognise_runtime(struct elf_symbols *symbols, Elf *elf, size_t limit_bytes) {
    static const char export[] = "coreclr_initialize";
    if (!symbols->holds_runtime && memmem(symbols->names, symbols->names_size, export, sizeof export) == NULL)
        return;
    struct runtime_image image = {0};
    const Elf_Data *code = named_section(elf, ".text", limit_bytes, &image.code_address);
    const Elf_Data *index = named_section(elf, ".eh_frame_hdr", limit_bytes, &image.index_address);
    if (code == NULL || index == NULL)
        return;
    image = (struct runtime_image){code->d_buf,  code->d_size,  image.code_address,
                                   index->d_buf, index->d_size, image.index_address};
    struct recognised found = {symbols, .capacity = symbols->function_count};
    buffer_append(&found.names, symbols->names, symbols->names_size);
    if (found.names.failed)
        return;
    runtime_code_recognise(&image, add_recognised, &found);
    free(symbols->names);
    symbols->names = (char *)found.names.bytes;
    symbols->names_size = found.names.size;
    drop_overlaps(symbols);
}

struct elf_symbols *elf_symbols_read(Elf *elf, Elf *debug, size_t limit_bytes) {
    struct elf_symbols *symbols = calloc(1, sizeof *symbols);
    if (symbols == NULL)
        return NULL;
    atomic_init(&symbols->references, 1);
    read_segments(symbols, elf);
    symbols->holds_runtime = is_single_file_host(elf, limit_bytes);
    int status = read_table(symbols, debug, SHT_SYMTAB, limit_bytes);
    if (status == 0)
        status = read_table(symbols, elf, SHT_SYMTAB, limit_bytes);
    symbols->has_full_table = status > 0;
    if (status == 0 && (status = read_table(symbols, elf, SHT_DYNSYM, limit_bytes)) > 0)
        recognise_runtime(symbols, elf, limit_bytes);
    if (status >= 0)
        return symbols;
    free(symbols);
    return NULL;
}

/* Methods of a Native AOT program */

static int read_lines(struct elf_symbols *symbols, Elf *elf, size_t limit_bytes) {
    GElf_Shdr header;
    GElf_Chdr packed;
    Elf_Scn *section = elf_find_section(elf, ".debug_line", limit_bytes, &header);
    if (section == NULL)
        return -ENOENT;
    if (header.sh_size > limit_bytes)
        return -EFBIG;
    if ((header.sh_flags & SHF_COMPRESSED) != 0 && gelf_getchdr(section, &packed) != NULL) {
        if (packed.ch_size > limit_bytes)
            return -EFBIG;
        if (elf_compress(section, 0, 0) < 0)
            return -EPROTO;
    }
    const Elf_Data *data = elf_section_data(section, limit_bytes);
    if (data == NULL)
        return -EPROTO;
    const struct aot_range *code = &symbols->methods.code;
    int status =
        dwarf_lines_read(&symbols->lines, &(struct dwarf_request){cursor_over(data->d_buf, data->d_size), code->address,
                                                                  (uint32_t)code->size, limit_bytes});
    return status == 0 && symbols->lines.row_count == 0 ? -EPROTO : status;
}

static size_t table_bytes(const struct elf_symbols *symbols) {
    return sizeof *symbols + symbols->function_count * sizeof *symbols->functions + symbols->names_size +
           aot_methods_bytes(&symbols->methods) + dwarf_lines_bytes(&symbols->lines);
}

static size_t room_left(const struct elf_symbols *symbols, size_t limit_bytes) {
    return limit_bytes - MIN(table_bytes(symbols), limit_bytes);
}

void elf_symbols_add_methods(struct elf_symbols *symbols, int fd, Elf *elf, Elf *debug, size_t limit_bytes) {
    struct aot_image image;
    if (!aot_image_open(&image, fd))
        return;
    symbols->holds_runtime = true;
    aot_methods_read(&symbols->methods, &image, room_left(symbols, limit_bytes));
    symbols->lines_code = read_lines(symbols, debug != NULL ? debug : elf, room_left(symbols, limit_bytes));
}

struct elf_symbols *elf_symbols_retain(struct elf_symbols *symbols) {
    atomic_fetch_add(&symbols->references, 1);
    return symbols;
}

static void free_tables(struct elf_symbols *symbols) {
    if (symbols == NULL)
        return;
    free(symbols->functions);
    free(symbols->names);
    aot_methods_free(&symbols->methods);
    dwarf_lines_free(&symbols->lines);
    free(symbols);
}

void elf_symbols_release(struct elf_symbols *symbols) {
    if (symbols == NULL || atomic_fetch_sub(&symbols->references, 1) > 1)
        return;
    free_tables(symbols->better);
    free_tables(symbols);
}

bool elf_symbols_are_stripped(const struct elf_symbols *symbols) {
    return !symbols->has_full_table;
}

void elf_symbols_await_better(struct elf_symbols *symbols, bool awaits) {
    symbols->awaits_better = awaits;
}

bool elf_symbols_are_final(const struct elf_symbols *symbols) {
    return symbols == NULL || !symbols->awaits_better;
}

bool elf_symbols_improve(struct elf_symbols *symbols, Elf *debug, size_t limit_bytes) {
    struct elf_symbols *better = calloc(1, sizeof *better);
    if (better == NULL || read_table(better, debug, SHT_SYMTAB, limit_bytes) <= 0) {
        free(better);
        return false;
    }
    symbols->better = better;
    return true;
}

size_t elf_symbols_users(const struct elf_symbols *symbols) {
    return atomic_load(&symbols->references);
}

size_t elf_symbols_bytes(const struct elf_symbols *symbols) {
    const struct elf_symbols *better = symbols->better;
    return table_bytes(symbols) + (better != NULL ? table_bytes(better) : 0);
}

static const struct segment *segment_at(const struct elf_symbols *symbols, uint64_t file_offset) {
    for (size_t i = 0; i < symbols->segment_count; i++)
        if (file_offset - symbols->segments[i].file_offset < symbols->segments[i].size)
            return &symbols->segments[i];
    return NULL;
}

bool elf_symbols_covers(const struct elf_symbols *symbols, uint64_t file_offset) {
    return segment_at(symbols, file_offset) != NULL;
}

static int compare_to_function(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct function *function = item;
    return address < function->address ? -1 : address - function->address >= function->size;
}

bool elf_symbols_lookup(const struct elf_symbols *symbols, uint64_t file_offset, char *name, size_t size,
                        uint64_t *distance) {
    const struct segment *segment = segment_at(symbols, file_offset);
    const struct elf_symbols *better = symbols->better;
    symbols = better != NULL ? better : symbols;
    if (segment == NULL || symbols->function_count == 0)
        return false;
    uint64_t address = file_offset - segment->file_offset + segment->address;
    const struct function *function =
        bsearch(&address, symbols->functions, symbols->function_count, sizeof *function, compare_to_function);
    if (function == NULL)
        return false;
    demangle(symbols->names + function->name, name, size);
    *distance = address - function->address;
    return true;
}

/* 0 outside the code. */
static uint64_t address_at(const struct elf_symbols *symbols, uint64_t file_offset) {
    const struct segment *segment = segment_at(symbols, file_offset);
    return segment != NULL ? file_offset - segment->file_offset + segment->address : 0;
}

bool elf_symbols_is_runtime(const struct elf_symbols *symbols, uint64_t file_offset) {
    uint64_t address = address_at(symbols, file_offset);
    return symbols->holds_runtime && address != 0 && address - symbols->entry >= ENTRY_BYTES &&
           address - symbols->methods.code.address >= symbols->methods.code.size;
}

bool elf_symbols_has_methods(const struct elf_symbols *symbols) {
    return symbols != NULL && symbols->methods.code.size > 0;
}

bool elf_symbols_find_method(const struct elf_symbols *symbols, uint64_t file_offset, struct elf_method *method) {
    if (!elf_symbols_has_methods(symbols))
        return false;
    uint64_t address = address_at(symbols, file_offset);
    const struct aot_method *found = aot_methods_find(&symbols->methods, address);
    if (found == NULL)
        return false;
    uint64_t start = symbols->methods.code.address + found->offset;
    *method = (struct elf_method){address - start, found->size,
                                  dwarf_lines_find(&symbols->lines, address, start, found->size)};
    return true;
}

bool elf_symbols_name_method(const struct elf_symbols *symbols, uint64_t file_offset, struct aot_name *name) {
    const struct aot_method *method = aot_methods_find(&symbols->methods, address_at(symbols, file_offset));
    if (method == NULL)
        return false;
    char symbol[CSHARP_NAME_MAX - 2];
    uint64_t distance = 0;
    return aot_metadata_spell(&symbols->methods.metadata, method->id, name) ||
           (elf_symbols_lookup(symbols, file_offset, symbol, sizeof symbol, &distance) &&
            aot_symbol_spell(symbol, name));
}

struct aot_shortfall elf_symbols_shortfall(const struct elf_symbols *symbols) {
    bool has_symbols = symbols->has_full_table || symbols->better != NULL;
    return (struct aot_shortfall){!has_symbols && symbols->methods.named_count <= symbols->methods.count / 2,
                                  symbols->lines_code};
}
