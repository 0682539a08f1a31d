/* Where a source file can be had on the web, by the rules in a PDB's Source Link record. No I/O. */
#ifndef DOTPROF_SYMBOLS_SOURCE_LINK_H
#define DOTPROF_SYMBOLS_SOURCE_LINK_H

#include "base/buffer.h"
#include "base/cursor.h"

struct json_t;

/* NULL if the record is damaged or too large. Release it with json_decref. */
struct json_t *source_link_parse(struct cursor record);

/* Appends nothing unless a rule gives an http or https address that has no password in it. `rules` may be NULL. */
void source_link_append(struct json_t *rules, const char *path, struct buffer *link);

#endif
