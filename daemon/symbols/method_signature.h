/* The signatures by which a ReadyToRun image lists its instances of generic methods and of generic types' methods;
 * and those of fields. */
#ifndef DOTPROF_SYMBOLS_METHOD_SIGNATURE_H
#define DOTPROF_SYMBOLS_METHOD_SIGNATURE_H

#include "base/cursor.h"
#include "daemon/symbols/assembly_metadata.h"

/* Moves past one. The cursor fails if it is not understood. */
void method_signature_skip(struct cursor *cursor);

/* Whether it is the form of a method that runtime async calls and resumes, which returns no task. */
bool method_signature_is_async_variant(struct cursor cursor);

/* Its row among this assembly's methods; 0 if it is another's. */
uint32_t method_signature_row(struct cursor cursor);

/* The same in a composite image, for the assembly that has this number there. */
uint32_t method_signature_row_in(struct cursor cursor, uint32_t module);

/* False for a method that this assembly's metadata alone cannot name as the runtime does. */
bool method_signature_name(struct cursor cursor, const struct assembly_metadata *metadata, char name[CSHARP_NAME_MAX]);

/* Appends the field's type as the runtime spells it. False, with any text appended, for one that is not understood. */
bool field_signature_spell(const struct metadata_field *field, const struct assembly_metadata *metadata,
                           struct buffer *text);

#endif
