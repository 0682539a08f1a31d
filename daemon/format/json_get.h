/* Reading JSON without a check at each step. What is missing, or of another kind, reads as 0 or "". */
#ifndef DOTPROF_FORMAT_JSON_GET_H
#define DOTPROF_FORMAT_JSON_GET_H

#include <jansson.h>

static inline long long get_count(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline double get_real(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline const char *get_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : "";
}

#endif
