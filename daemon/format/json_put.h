/* Building JSON without a check at each step. Each call takes the reference of `value`. If anything is missing, the
 * object or array is given up and becomes NULL. */
#ifndef DOTPROF_FORMAT_JSON_PUT_H
#define DOTPROF_FORMAT_JSON_PUT_H

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

void put(json_t **object, const char *key, json_t *value);
void put_count(json_t **object, const char *key, uint64_t count);

/* To six decimals. */
void put_real(json_t **object, const char *key, double value);

/* Empty text is null. */
void put_text(json_t **object, const char *key, const char *text);

void put_at(json_t **array, size_t index, json_t *value);
void put_last(json_t **array, json_t *value);

/* Prints and releases the document, which may have been given up. */
int put_print(FILE *out, json_t *document, struct error *err);

#endif
