/* Tells the runtime's stubs apart by their machine code, since no event describes them. */
#ifndef DOTPROF_SYMBOLS_STUB_KIND_H
#define DOTPROF_SYMBOLS_STUB_KIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No stub reaches further than this to either side of an address in it. */
enum { STUB_REACH = 192 };

/* A stub is its telltale code, as a pattern, and a few bytes that vary on either side. */
struct stub_shape {
    const char *name;
    const char *code;
    uint8_t before;
    uint8_t after;
};

/* Each ends with a shape that has no name. */
extern const struct stub_shape STUBS_X64[];
extern const struct stub_shape STUBS_ARM64[];

#ifdef __aarch64__
#define STUBS_OF_THIS_MACHINE STUBS_ARM64
#else
#define STUBS_OF_THIS_MACHINE STUBS_X64
#endif

struct stub {
    const char *name; /* such as "[write barrier]"; NULL if it is not recognised */
    size_t start;     /* in the code that was shown */
    size_t size;
};

/* A pattern is hex, with '.' for any digit. */
bool code_matches(const char *pattern, const uint8_t *code);

/* The stub that holds `code[position]`. */
struct stub stub_recognise(const struct stub_shape *shapes, const uint8_t *code, size_t size, size_t position);

#endif
