#include "daemon/format/json_put.h"

#include "base/error.h"
#include "base/text.h"

#include <math.h>

void put(json_t **object, const char *key, json_t *value) {
    if (json_object_set_new(*object, key, value) < 0) {
        json_decref(*object);
        *object = NULL;
    }
}

void put_at(json_t **array, size_t index, json_t *value) {
    if (json_array_insert_new(*array, index, value) < 0) {
        json_decref(*array);
        *array = NULL;
    }
}

void put_last(json_t **array, json_t *value) {
    put_at(array, json_array_size(*array), value);
}

void put_count(json_t **object, const char *key, uint64_t count) {
    put(object, key, json_integer((json_int_t)count));
}

void put_real(json_t **object, const char *key, double value) {
    put(object, key, json_real(isfinite(value) ? round(value * 1e6) / 1e6 : 0));
}

void put_text(json_t **object, const char *key, const char *text) {
    char clean[sizeof(struct error)];
    text_copy(clean, sizeof clean, text);
    put(object, key, clean[0] != '\0' ? json_string(clean) : json_null());
}

int put_print(FILE *out, json_t *document, struct error *err) {
    if (document == NULL)
        return error_out_of_memory(err);
    (void)json_dumpf(document, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    (void)fputc('\n', out);
    json_decref(document);
    return 0;
}
