#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* `cause` may point into `err`. */
PRINTF_LIKE(3, 0) static void describe(struct error *err, const char *cause, const char *format, va_list arguments) {
    char text[2 * sizeof err->text];
    vsnprintf(text, sizeof err->text, format, arguments);
    if (cause != NULL) {
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, ": %s", cause);
    }
    text_copy(err->text, sizeof err->text, text);
}

int error_set(struct error *err, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe(err, NULL, format, arguments);
    va_end(arguments);
    return err->code = code;
}

int error_system(struct error *err, int code, const char *format, ...) {
    char description[128];
    va_list arguments;
    va_start(arguments, format);
    describe(err, strerror_r(-code, description, sizeof description), format, arguments);
    va_end(arguments);
    return err->code = code;
}

int error_prefix(struct error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe(err, err->text, format, arguments);
    va_end(arguments);
    return err->code;
}
