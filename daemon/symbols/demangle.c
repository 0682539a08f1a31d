#include "daemon/symbols/demangle.h"

#include "base/macros.h"
#include "base/text.h"

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where binutils itself installs it */
#endif
#include <setjmp.h>
#include <string.h>

enum { MAX_BYTES = 1024 };

struct output {
    char text[MAX_BYTES];
    size_t length;
    jmp_buf full;
};

/* Substitutions let a short symbol stand for an exponentially long name, so stop as soon as there is enough. This
 * form of the demangler keeps all its state on the stack. */
static void append(const char *part, size_t length, void *context) {
    struct output *output = context;
    size_t taken = MIN(length, sizeof output->text - 1 - output->length);
    memcpy(output->text + output->length, part, taken);
    output->length += taken;
    if (taken < length)
        longjmp(output->full, 1);
}

static bool demangle_cpp(const char *symbol, struct output *output) {
    if (setjmp(output->full) != 0)
        return true;
    return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, output) != 0;
}

void demangle(const char *symbol, char *out, size_t size) {
    char bare[MAX_BYTES];
    text_copy(bare, sizeof bare, symbol);
    bare[strcspn(bare, "@")] = '\0';
    struct output output = {0};
    if (text_starts_with(bare, "_Z") && demangle_cpp(bare, &output)) {
        text_copy(out, size, output.text);
        return;
    }
    static const char *const suffixes[] = {".cold", ".part.", ".isra.", ".constprop.", ".llvm.", ".lto_priv."};
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++) {
        char *suffix = strstr(bare, suffixes[i]);
        if (suffix != NULL && suffix > bare)
            *suffix = '\0';
    }
    text_copy(out, size, bare);
}
