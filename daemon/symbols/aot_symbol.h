/* The symbols that the Native AOT compiler gives methods. It writes "_" for every mark in a name and "__" between a
 * type and its method, so a symbol cannot tell where its assembly, its namespace or an outer type ends. */
#ifndef DOTPROF_SYMBOLS_AOT_SYMBOL_H
#define DOTPROF_SYMBOLS_AOT_SYMBOL_H

#include "daemon/symbols/aot_metadata.h"

/* "Shop_Shop_Cart__Add_Tax" gives "Shop_Shop_Cart.Add_Tax". False where more than one place could be that of the dot.
 * The assembly is "System.*" or "Microsoft.*" for the framework's, and else "". */
bool aot_symbol_spell(const char *symbol, struct aot_name *name);

#endif
