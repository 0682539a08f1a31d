#ifndef DOTPROF_SYMBOLS_DEMANGLE_H
#define DOTPROF_SYMBOLS_DEMANGLE_H

#include <stddef.h>

/* Writes an ELF symbol as a frame's name: clean, cut to `size`, without its version ("@GLIBC_2.34") or the compiler's
 * suffixes (".cold"), and if it is C++, demangled without parameters. */
void demangle(const char *symbol, char *out, size_t size);

#endif
