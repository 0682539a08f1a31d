/* Tells what some of a stripped runtime's functions do from their machine code, as stub_kind.h does for its stubs.
 * x86-64 only. What is not recognised stays nameless. */
#ifndef DOTPROF_SYMBOLS_RUNTIME_CODE_H
#define DOTPROF_SYMBOLS_RUNTIME_CODE_H

#include <stddef.h>
#include <stdint.h>

struct runtime_image {
    const uint8_t *code;
    size_t code_size;
    uint64_t code_address;
    const uint8_t *index; /* .eh_frame_hdr, which tells where functions start */
    size_t index_size;
    uint64_t index_address;
};

/* `name` is static, such as "[allocation]". Ranges come in no order, and may repeat or lie within each other. */
typedef void runtime_code_visitor(void *context, uint64_t address, uint32_t size, const char *name);

void runtime_code_recognise(const struct runtime_image *image, runtime_code_visitor *visit, void *context);

#endif
