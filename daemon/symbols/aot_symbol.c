#include "daemon/symbols/aot_symbol.h"

#include "base/macros.h"

#include <stdio.h>

static const char *assembly_of(const char *symbol) {
    if (text_starts_with(symbol, "S_P_") || text_starts_with(symbol, "System_") ||
        text_starts_with(symbol, "Internal_CompilerGenerated_"))
        return "System.*";
    return text_starts_with(symbol, "Microsoft_") ? "Microsoft.*" : "";
}

/* The one run of two or more "_" outside type arguments, or NULL. */
static const char *only_run(const char *symbol) {
    const char *run = NULL;
    int depth = 0;
    for (const char *at = symbol; *at != '\0'; at += MAX(strspn(at, "_"), 1)) {
        depth += (*at == '<') - (*at == '>');
        if (depth != 0 || !text_starts_with(at, "__"))
            continue;
        if (run != NULL)
            return NULL;
        run = at;
    }
    return run;
}

bool aot_symbol_spell(const char *symbol, struct aot_name *name) {
    const char *run = only_run(symbol);
    if (run == NULL || run == symbol || run[2] == '\0')
        return false;
    const char *method = run + 2;
    bool is_constructor = strcmp(method, "_ctor") == 0 || strcmp(method, "_cctor") == 0;
    if (*method == '_' && !is_constructor)
        return false;
    snprintf(name->method, sizeof name->method, "%.*s.%s%s", (int)(run - symbol), symbol, is_constructor ? "." : "",
             method + is_constructor);
    text_copy(name->assembly, sizeof name->assembly, assembly_of(symbol));
    return true;
}
