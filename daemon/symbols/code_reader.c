#include "daemon/symbols/code_reader.h"

#include "base/macros.h"
#include "daemon/symbols/ready_to_run.h"
#include "daemon/symbols/stub_kind.h"

#include <unistd.h>

static void name_stub(const struct mapping *mapping, int fd, uint64_t address, struct code_ranges *ranges) {
    uint8_t code[2 * STUB_REACH];
    uint64_t start = address - MIN(address - mapping->start, STUB_REACH);
    ssize_t size =
        pread(fd, code, MIN(sizeof code, mapping->end - start), (off_t)(start - mapping->start + mapping->file_offset));
    struct stub stub = stub_recognise(STUBS_OF_THIS_MACHINE, code, (size_t)MAX(size, 0), address - start);
    code_ranges_add(ranges, (struct code_range){start + stub.start, (uint32_t)stub.size, CODE_STUB,
                                                stub.name != NULL ? stub.name : ""});
}

static void name_function(const struct mapping *mapping, struct ready_to_run *image, uint64_t address,
                          struct code_ranges *ranges) {
    uint64_t file_start = mapping->start - mapping->file_offset;
    struct precompiled_function function;
    if (!ready_to_run_find(image, address - file_start, &function))
        code_ranges_add(ranges, (struct code_range){address, 1, CODE_STUB, ""});
    else if (function.file_offset < mapping->file_offset ||
             file_start + function.file_offset + function.size > mapping->end)
        code_ranges_add(ranges, (struct code_range){address, 1, CODE_UNREADABLE, ""});
    else
        code_ranges_add(ranges, (struct code_range){file_start + function.file_offset, function.size, CODE_FUNCTION,
                                                    function.name});
}

void code_reader_name(const struct mapping *mapping, int fd, const uint64_t *addresses, size_t count,
                      struct code_ranges *ranges) {
    struct ready_to_run *image = fd >= 0 && mapping->kind == SYMBOL_ASSEMBLY ? ready_to_run_open(fd) : NULL;
    struct code_range whole = {mapping->start, (uint32_t)MIN(mapping->end - mapping->start, UINT32_MAX),
                               CODE_UNREADABLE, ""};
    for (size_t i = 0; i < count; i++) {
        if (code_ranges_find(ranges, addresses[i]) != NULL)
            continue;
        if (image != NULL)
            name_function(mapping, image, addresses[i], ranges);
        else if (fd >= 0 && mapping->kind == SYMBOL_STUB)
            name_stub(mapping, fd, addresses[i], ranges);
        else
            code_ranges_add(ranges, whole);
    }
    ready_to_run_close(image);
}
