#include "daemon/symbols/ready_to_run.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"
#include "daemon/symbols/method_signature.h"
#include "daemon/symbols/native_format.h"

#include <stdlib.h>

enum {
    SIGNATURE = 0x00525452,
    MACHINE_LINUX_X64 = 0xfd1d,
    MACHINE_LINUX_ARM64 = 0xd11d,
    SECTION_FUNCTIONS = 102,
    SECTION_ENTRY_POINTS = 103,
    SECTION_DEBUG_INFO = 105,
    SECTION_INSTANCES = 109,
    SECTION_COMPONENTS = 115,
    SECTION_COMPOSITE_NAME = 116,
    SECTION_BUILD_IDS = 118,
    SECTION_COLD_CODE = 120,
    MAX_SECTIONS = 64,
    MAX_COMPONENTS = 4096,
    COMPONENT_BYTES = 16,
    FIRST_COMPONENT_MODULE = 2, /* as signatures number them */
    MAX_FUNCLETS = 1024,
    MAX_RESUME_STUB_BYTES = 512,
    MAX_FUNCTIONS = 1 << 20,
    MAX_ENTRY_POINT_BYTES = 16 << 20,
    MAX_SIGNATURE_BYTES = 1024,
    BLOCK_ELEMENTS = 16,
};

#define INSTANCE_BIT UINT32_C(0x80000000)
#define OTHER_COMPONENT (INSTANCE_BIT - 1)
#define NO_COMPONENT UINT32_MAX

struct ready_to_run {
    struct pe_file file;
    struct assembly_metadata metadata;
    uint64_t functions_rva; /* a table sorted by each function's start, which comes first in its entry */
    uint32_t function_bytes;
    uint32_t function_count;
    uint32_t *owners;   /* by function: 0, the row of the method that it starts, or INSTANCE_BIT and an offset */
    uint8_t *instances; /* the section that those offsets lead into */
    size_t instances_size;
    bool knows_all_entries; /* so any other function is an exception handler of the method before it */
    bool is_composite;      /* and so has no metadata */
    uint32_t component;     /* of that: the one whose rows are wanted. The others' are OTHER_COMPONENT. */
    uint32_t format;
    uint8_t *debug_info; /* read when it is first needed */
    size_t debug_info_size;
    struct map async_rows; /* of the methods that have an async variant; read with the debug information */
};

/* A list has a word of flags, a count, and its sections. */
static struct pe_range find_listed(struct pe_file *file, uint64_t list, uint32_t wanted) {
    uint32_t count = pe_file_number(file, list + 4, 4);
    for (size_t i = 0; i < MIN(count, MAX_SECTIONS); i++) {
        struct {
            uint32_t type;
            struct pe_range range;
        } section;
        pe_file_read(file, list + 8 + i * sizeof section, &section, sizeof section);
        if (section.type == wanted)
            return section.range;
    }
    return (struct pe_range){0};
}

static struct pe_range find_section(struct pe_file *file, uint32_t wanted) {
    uint64_t header = file->ready_to_run.rva;
    return pe_file_number(file, header, 4) == SIGNATURE ? find_listed(file, header + 8, wanted) : (struct pe_range){0};
}

static bool take_entry_point(struct ready_to_run *image, struct cursor *cursor, uint32_t owner) {
    uint32_t entry = native_format_number(cursor);
    uint32_t function = entry >> ((entry & 1) != 0 ? 2 : 1);
    if (cursor->failed || function >= image->function_count)
        return false;
    image->owners[function] = owner;
    return true;
}

/* Moves from the root of a block's binary tree to one of its elements. False if that is absent. */
static bool seek_element(struct cursor *cursor, uint32_t element) {
    for (uint32_t bit = BLOCK_ELEMENTS / 2; bit > 0; bit /= 2) {
        struct cursor node = *cursor;
        uint32_t links = native_format_number(cursor);
        if ((element & bit) != 0 && (links & 2) != 0) {
            *cursor = node;
            cursor_skip(cursor, links >> 2);
        } else if ((element & bit) != 0 || (links & 1) == 0) {
            return links == element << 2; /* a branch with a single element ends early */
        }
    }
    return true;
}

/* Moves from the start of a sparse array to one of its elements. False if that is absent. */
static bool seek_in_array(struct cursor *array, uint32_t index) {
    uint32_t header = native_format_number(array);
    size_t offset_bytes = (size_t)1 << MIN(header & 3, 2);
    struct cursor offsets = *array;
    uint32_t block_offset = 0;
    cursor_skip(&offsets, index / BLOCK_ELEMENTS * offset_bytes);
    cursor_copy(&offsets, &block_offset, offset_bytes);
    cursor_skip(array, block_offset);
    return index < header >> 2 && !offsets.failed && seek_element(array, index % BLOCK_ELEMENTS);
}

/* The section is a sparse array, by method, of function numbers. */
static void invert_entry_points(struct ready_to_run *image, struct cursor section, bool is_wanted) {
    struct cursor header = section;
    size_t methods = native_format_number(&header) >> 2;
    methods = MIN(methods, cursor_left(&header) * BLOCK_ELEMENTS);
    for (uint32_t method = 0; method < MIN(methods, MAX_FUNCTIONS); method++) {
        struct cursor element = section;
        if (seek_in_array(&element, method))
            image->knows_all_entries &= take_entry_point(image, &element, is_wanted ? method + 1 : OTHER_COMPONENT);
    }
}

/* The section is a hash table, whose entries lead to a signature and a function number. */
static void invert_instances(struct ready_to_run *image) {
    struct native_entries entries = native_format_entries(cursor_over(image->instances, image->instances_size));
    for (struct cursor data; image->knows_all_entries && native_format_next(&entries, &data);) {
        struct cursor signature = cursor_over(data.at, MIN(cursor_left(&data), MAX_SIGNATURE_BYTES));
        method_signature_skip(&signature);
        image->knows_all_entries =
            take_entry_point(image, &signature, INSTANCE_BIT | (uint32_t)(data.at - image->instances));
    }
    image->knows_all_entries &= !entries.left.failed;
}

/* The caller frees it. NULL if it is empty or too large, or memory is short. */
static uint8_t *read_section(struct pe_file *file, struct pe_range range) {
    uint8_t *bytes = range.size > 0 && range.size <= MAX_ENTRY_POINT_BYTES ? malloc(range.size) : NULL;
    if (bytes != NULL)
        pe_file_read(file, range.rva, bytes, range.size);
    return bytes;
}

static bool read_entry_points(struct ready_to_run *image, struct pe_range section, bool is_wanted) {
    uint8_t *bytes = read_section(&image->file, section);
    if (bytes == NULL)
        return false;
    invert_entry_points(image, cursor_over(bytes, section.size), is_wanted);
    free(bytes);
    return true;
}

/* Each component has a list of sections of its own. */
static bool read_components(struct ready_to_run *image, struct pe_range components) {
    struct pe_file *file = &image->file;
    uint64_t bytes = 0;
    bool is_read = components.size <= MAX_COMPONENTS * COMPONENT_BYTES;
    for (uint32_t i = 0; is_read && i < components.size / COMPONENT_BYTES; i++) {
        uint32_t list =
            pe_file_number(file, components.rva + (uint64_t)i * COMPONENT_BYTES + sizeof(struct pe_range), 4);
        struct pe_range section = find_listed(file, list, SECTION_ENTRY_POINTS);
        bytes += section.size;
        is_read = bytes <= MAX_ENTRY_POINT_BYTES &&
                  (section.size == 0 || read_entry_points(image, section, i == image->component));
    }
    return is_read;
}

static bool read_tables(struct ready_to_run *image) {
    struct pe_file *file = &image->file;
    if (file->machine != MACHINE_LINUX_X64 && file->machine != MACHINE_LINUX_ARM64)
        return false;
    struct pe_range functions = find_section(file, SECTION_FUNCTIONS);
    struct pe_range components = find_section(file, SECTION_COMPONENTS);
    image->functions_rva = functions.rva;
    image->function_bytes = file->machine == MACHINE_LINUX_X64 ? 12 : 8;
    image->function_count = functions.size / image->function_bytes;
    if (image->function_count == 0 || image->function_count > MAX_FUNCTIONS)
        return false;
    image->owners = calloc(image->function_count, sizeof *image->owners);
    image->knows_all_entries = true;
    image->is_composite = components.size > 0;
    if (image->owners == NULL ||
        !(image->is_composite ? read_components(image, components)
                              : read_entry_points(image, find_section(file, SECTION_ENTRY_POINTS), true)))
        return false;
    struct pe_range instances = find_section(file, SECTION_INSTANCES);
    image->instances = read_section(file, instances);
    image->instances_size = instances.size;
    if (image->instances != NULL)
        invert_instances(image);
    image->knows_all_entries &=
        (image->instances != NULL || instances.size == 0) && find_section(file, SECTION_COLD_CODE).size == 0;
    return !file->failed;
}

struct ready_to_run *ready_to_run_open(int fd) {
    return ready_to_run_open_at(fd, 0);
}

struct ready_to_run *ready_to_run_open_at(int fd, uint64_t base) {
    struct ready_to_run *image = calloc(1, sizeof *image);
    if (image == NULL)
        return NULL;
    image->component = NO_COMPONENT;
    if (pe_file_open(&image->file, fd, base) && read_tables(image) &&
        (image->is_composite || assembly_metadata_open(&image->metadata, &image->file)))
        return image;
    ready_to_run_close(image);
    return NULL;
}

bool ready_to_run_composite_name(struct file_part assembly, char name[NAME_MAX + 1]) {
    struct pe_file file;
    if (assembly.fd < 0 || !pe_file_open(&file, assembly.fd, assembly.offset))
        return false;
    struct pe_range section = find_section(&file, SECTION_COMPOSITE_NAME);
    if (section.size == 0 || section.size > NAME_MAX)
        return false;
    pe_file_read(&file, section.rva, name, section.size);
    name[section.size] = '\0';
    return !file.failed && strchr(name, '/') == NULL;
}

static uint32_t find_component(struct pe_file *composite, struct file_part assembly) {
    struct pe_file file;
    struct assembly_metadata metadata;
    uint8_t wanted[METADATA_BUILD_ID_BYTES];
    uint8_t listed[METADATA_BUILD_ID_BYTES];
    if (!pe_file_open(&file, assembly.fd, assembly.offset) || !assembly_metadata_open(&metadata, &file) ||
        !assembly_metadata_build_id(&metadata, wanted))
        return NO_COMPONENT;
    struct pe_range ids = find_section(composite, SECTION_BUILD_IDS);
    for (uint32_t i = 0; i < MIN(ids.size / sizeof listed, MAX_COMPONENTS); i++) {
        pe_file_read(composite, ids.rva + i * sizeof listed, listed, sizeof listed);
        if (memcmp(listed, wanted, sizeof listed) == 0)
            return i;
    }
    return NO_COMPONENT;
}

struct ready_to_run *ready_to_run_open_component(struct file_part composite, struct file_part assembly) {
    struct ready_to_run *image = calloc(1, sizeof *image);
    if (image != NULL && pe_file_open(&image->file, composite.fd, composite.offset) &&
        (image->component = find_component(&image->file, assembly)) != NO_COMPONENT && read_tables(image) &&
        image->is_composite)
        return image;
    ready_to_run_close(image);
    return NULL;
}

void ready_to_run_close(struct ready_to_run *image) {
    if (image == NULL)
        return;
    free(image->owners);
    free(image->instances);
    free(image->debug_info);
    map_free(&image->async_rows);
    free(image);
}

static uint32_t function_word(struct ready_to_run *image, uint32_t function, size_t word) {
    return pe_file_number(&image->file, image->functions_rva + (uint64_t)function * image->function_bytes + 4 * word,
                          4);
}

/* On arm64 the entry holds no end. It leads to unwind data, or is that in a packed form, which counts instructions. */
static uint32_t function_end(struct ready_to_run *image, uint32_t function) {
    uint32_t word = function_word(image, function, 1);
    if (image->file.machine == MACHINE_LINUX_X64)
        return word;
    bool is_packed = (word & 3) != 0;
    uint32_t instructions = is_packed ? word >> 2 & 0x7ff : pe_file_number(&image->file, word, 4) & 0x3ffff;
    return function_word(image, function, 0) + 4 * instructions;
}

/* An exception handler is a function with no entry point, after its method's. */
static uint32_t main_function_of(const struct ready_to_run *image, uint32_t function) {
    uint32_t main = function;
    while (function - main < MAX_FUNCLETS && image->knows_all_entries && main > 0 && image->owners[main] == 0)
        main--;
    return image->owners[main] != 0 ? main : function;
}

/* Of an owner that has INSTANCE_BIT. */
static struct cursor signature_of(const struct ready_to_run *image, uint32_t owner) {
    struct cursor signature = cursor_over(image->instances, image->instances_size);
    cursor_skip(&signature, owner & ~INSTANCE_BIT);
    return signature;
}

static bool is_async_variant(const struct ready_to_run *image, uint32_t owner) {
    return (owner & INSTANCE_BIT) != 0 && method_signature_is_async_variant(signature_of(image, owner));
}

/* Whether the instruction at `rva`, which `code` begins with, is `call target` or `bl target`. */
static bool calls_directly(const struct ready_to_run *image, struct cursor code, uint32_t rva, uint32_t target) {
    if (image->file.machine == MACHINE_LINUX_X64)
        return cursor_u8(&code) == 0xe8 && rva + 5 + cursor_u32(&code) == target && !code.failed;
    return rva % 4 == 0 && cursor_u32(&code) == (UINT32_C(0x94000000) | ((target - rva) >> 2 & 0x3ffffff));
}

/* The stub that resumes an async variant has no entry point either, and follows its handlers. Nothing else calls a
 * method but through a cell. */
static bool is_resume_stub(struct ready_to_run *image, uint32_t function, uint32_t main) {
    if (function == main || !is_async_variant(image, image->owners[main]))
        return false;
    uint8_t code[MAX_RESUME_STUB_BYTES];
    uint32_t start = function_word(image, function, 0);
    uint32_t size = function_end(image, function) - start;
    uint32_t target = function_word(image, main, 0);
    if (size > sizeof code)
        return false;
    pe_file_read(&image->file, start, code, size);
    for (uint32_t at = 0; at < size; at++)
        if (calls_directly(image, cursor_over(code + at, size - at), start + at, target))
            return true;
    return false;
}

static bool name_function(struct ready_to_run *image, uint32_t function, char name[CSHARP_NAME_MAX]) {
    uint32_t owner = image->owners[function];
    if ((owner & INSTANCE_BIT) == 0)
        return owner != 0 && assembly_metadata_name(&image->metadata, owner, "", name);
    return method_signature_name(signature_of(image, owner), &image->metadata, name);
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
    uint32_t main = main_function_of(image, index);
    if (is_resume_stub(image, index, main)) {
        function->offset_in_method = 0;
        text_copy(function->name, sizeof function->name, "IL_STUB_AsyncResume");
        return true;
    }
    function->offset_in_method =
        (uint32_t)MIN(start - MIN(function_word(image, main, 0), start), function->file_offset);
    if (image->is_composite || !name_function(image, main, function->name))
        function->name[0] = '\0';
    return true;
}

static void read_debug_info(struct ready_to_run *image) {
    struct pe_range section = find_section(&image->file, SECTION_DEBUG_INFO);
    image->format = pe_file_number(&image->file, (uint64_t)image->file.ready_to_run.rva + 4, 2);
    free(image->debug_info);
    image->debug_info = read_section(&image->file, section);
    image->debug_info_size = image->debug_info != NULL ? section.size : 0;
}

/* An element holds its data, or says how far back equal data lies. */
static struct cursor debug_info_of(const struct ready_to_run *image, uint32_t function) {
    struct cursor section = cursor_over(image->debug_info, image->debug_info_size);
    struct cursor element = section;
    if (!seek_in_array(&element, function))
        return cursor_over(NULL, 0);
    size_t position = (size_t)(element.at - section.at);
    uint32_t distance = native_format_number(&element);
    cursor_skip(&section, position - distance);
    return distance == 0 ? element : section;
}

static uint32_t method_row_of(const struct ready_to_run *image, uint32_t owner) {
    if ((owner & INSTANCE_BIT) == 0)
        return owner != OTHER_COMPONENT ? owner : 0;
    struct cursor signature = signature_of(image, owner);
    return image->is_composite ? method_signature_row_in(signature, FIRST_COMPONENT_MODULE + image->component)
                               : method_signature_row(signature);
}

static void find_async_rows(struct ready_to_run *image) {
    for (uint32_t function = 0; function < image->function_count; function++)
        if (is_async_variant(image, image->owners[function]))
            (void)map_insert(&image->async_rows, method_row_of(image, image->owners[function]));
}

/* Beside an async variant, a method may be a wrapper that makes its task, whose IL offsets are not those of the PDB. */
static struct cursor true_debug_info_of(const struct ready_to_run *image, uint32_t function, uint32_t row) {
    bool may_be_wrapper =
        map_find(&image->async_rows, row) != NULL && !is_async_variant(image, image->owners[function]);
    return may_be_wrapper ? cursor_over(NULL, 0) : debug_info_of(image, function);
}

bool ready_to_run_next_body(struct ready_to_run *image, uint32_t *position, struct precompiled_body *body) {
    if (*position == 0) {
        read_debug_info(image);
        find_async_rows(image);
    }
    while (*position < image->function_count) {
        uint32_t first = (*position)++;
        while (image->knows_all_entries && *position < image->function_count && image->owners[*position] == 0)
            ++*position;
        uint32_t row = method_row_of(image, image->owners[first]);
        uint32_t start = row != 0 ? function_word(image, first, 0) : 0;
        uint32_t last = *position - 1 - is_resume_stub(image, *position - 1, first);
        uint32_t end = row != 0 ? function_end(image, last) : 0;
        if (end > start) {
            *body = (struct precompiled_body){row, start, end - start, image->format,
                                              true_debug_info_of(image, first, row)};
            return true;
        }
    }
    return false;
}
