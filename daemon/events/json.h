/* JSON values, appended to a buffer. jansson will not do here: it has no unsigned 64-bit or 32-bit floating numbers,
 * and leaves the control characters above ASCII for a terminal to obey. */
#ifndef DOTPROF_EVENTS_JSON_H
#define DOTPROF_EVENTS_JSON_H

#include "base/buffer.h"

/* `text` is valid UTF-8. */
void events_json_string(struct buffer *out, const char *text, size_t length);
void events_json_text(struct buffer *out, const char *text);

/* Bytes that should be UTF-8, up to a NUL if they have one. What is not, and any control character, becomes '?'. */
void events_json_bytes(struct buffer *out, const uint8_t *bytes, size_t size);

/* `"name":`, after a comma unless it opens its object. */
void events_json_key(struct buffer *out, const char *name);

/* A comma, unless the next value opens its array or object. */
void events_json_separator(struct buffer *out);

/* With the fewest digits that read back the same. What is not finite becomes "NaN", "Infinity" or "-Infinity". */
void events_json_real(struct buffer *out, double value, bool single_precision);

/* "2024-02-29T12:34:56.789000000Z". */
void events_json_time(struct buffer *out, int64_t unix_seconds, uint32_t nanoseconds);

void events_json_hex(struct buffer *out, const uint8_t *bytes, size_t size);

#endif
