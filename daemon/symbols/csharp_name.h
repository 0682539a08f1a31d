/* Rewrites the runtime's spelling of types and methods as a C# programmer reads them. */
#ifndef DOTPROF_SYMBOLS_CSHARP_NAME_H
#define DOTPROF_SYMBOLS_CSHARP_NAME_H

#include <stddef.h>

/* Room for any name worth reading. Longer ones are cut at a character and end in "...". */
enum { CSHARP_NAME_MAX = 1024 };

/* Both take and give UTF-8, accept any input, and return the length of the NUL-terminated result. */

/* "System.Collections.Generic.List`1[System.Double][]" gives "System.Collections.Generic.List<Double>[]". */
size_t csharp_type_name(const char *type, char out[CSHARP_NAME_MAX]);

/* "Shop+<CheckoutAsync>d__4" and "MoveNext" give "Shop.CheckoutAsync". */
size_t csharp_method_name(const char *type, const char *method, char out[CSHARP_NAME_MAX]);

#endif
