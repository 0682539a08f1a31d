/* What an address is called. */
#ifndef DOTPROF_SYMBOLS_SYMBOL_H
#define DOTPROF_SYMBOLS_SYMBOL_H

#include "base/source_lines.h"

#include <stdbool.h>
#include <stdint.h>

enum symbol_kind {
    SYMBOL_UNMAPPED, /* not executable memory, or no map is known: "[unknown]", or "[stub]" if a rundown missed it */
    SYMBOL_METHOD,   /* a managed method, or a stub that the runtime named */
    SYMBOL_NATIVE,   /* a named function of a native library */
    SYMBOL_LIBRARY,  /* nameless, in a native library: "[libz.so.1]" */
    SYMBOL_ASSEMBLY, /* nameless, in an assembly's precompiled code: "[Shop.dll]" */
    SYMBOL_UNLISTED, /* among the JIT-compiled code, of which we lack a list: "[unknown]" */
    SYMBOL_STUB,     /* in no method, but among the runtime's code or an assembly's: "[stub]", or its kind */
};

enum library_role {
    LIBRARY_OTHER,
    LIBRARY_RUNTIME, /* libcoreclr.so, which holds the default collector too; or a runtime inside the executable */
    LIBRARY_JIT,
    LIBRARY_GC, /* a stand-alone collector */
    LIBRARY_LIBC,
    LIBRARY_HOST, /* the executable, libhostfxr.so and libhostpolicy.so */
};

/* The strings are UTF-8, never NULL, and borrowed until the next call on the same table. */
struct symbol {
    enum symbol_kind kind;
    const char *name;          /* the frame as it is shown; bracketed for the nameless kinds */
    const char *module;        /* an assembly's simple name, a library's file name, or "" */
    enum library_role role;    /* of SYMBOL_NATIVE and SYMBOL_LIBRARY */
    bool module_known;         /* false for a method whose module's event is yet to come */
    bool final;                /* false while the native loader may still improve the answer */
    struct source_lines lines; /* borrowed likewise; symbols_locate fills it */
    bool awaits_lines;         /* its assembly's PDB is yet to be looked for */
    uint64_t start;            /* of the method or function; 0 if that is not known */
};

/* One compiled body of a managed method, with its funclets. */
struct method_body {
    uint64_t start;
    uint32_t size;
    uint8_t tier; /* an enum runtime_tier */
};

/* What a Native AOT program's frames lack. */
struct aot_shortfall {
    bool lacks_names; /* of most of its methods */
    int lines_code;   /* 0, -ENOENT without a debug file, -EFBIG, -ENOMEM or -EPROTO */
};

#endif
