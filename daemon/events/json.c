#include "daemon/events/json.h"

#include "base/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The size of the character at `at` if it needs an escape, else 0. Some readers end a line at U+2028 and U+2029. */
static size_t escaped_size(const uint8_t *at, size_t left, unsigned *code_point) {
    *code_point = *at;
    if (*at == 0xc2 && left >= 2 && at[1] < 0xa0) {
        *code_point = at[1];
        return 2;
    }
    if (*at == 0xe2 && left >= 3 && at[1] == 0x80 && (at[2] == 0xa8 || at[2] == 0xa9)) {
        *code_point = 0x2000 + (at[2] & 0x3fU);
        return 3;
    }
    return *at < ' ' || *at == 0x7f || *at == '"' || *at == '\\';
}

void events_json_string(struct buffer *out, const char *text, size_t length) {
    const uint8_t *plain = (const uint8_t *)text, *end = plain + length;
    buffer_append(out, "\"", 1);
    for (const uint8_t *at = plain; at < end; at++) {
        unsigned code_point;
        size_t size = escaped_size(at, (size_t)(end - at), &code_point);
        if (size == 0)
            continue;
        buffer_append(out, plain, (size_t)(at - plain));
        if (*at == '"' || *at == '\\' || *at == '\n')
            buffer_printf(out, "\\%c", *at == '\n' ? 'n' : *at);
        else
            buffer_printf(out, "\\u%04x", code_point);
        at += size - 1;
        plain = at + 1;
    }
    buffer_append(out, plain, (size_t)(end - plain));
    buffer_append(out, "\"", 1);
}

void events_json_text(struct buffer *out, const char *text) {
    events_json_string(out, text, strlen(text));
}

void events_json_bytes(struct buffer *out, const uint8_t *bytes, size_t size) {
    char *text = strndup((const char *)bytes, size);
    if (text == NULL) {
        out->failed = true;
        return;
    }
    text_clean(text);
    events_json_text(out, text);
    free(text);
}

void events_json_separator(struct buffer *out) {
    if (out->size > 0 && out->bytes[out->size - 1] != '{' && out->bytes[out->size - 1] != '[')
        buffer_append(out, ",", 1);
}

void events_json_key(struct buffer *out, const char *name) {
    events_json_separator(out);
    events_json_text(out, name);
    buffer_append(out, ":", 1);
}

void events_json_real(struct buffer *out, double value, bool single_precision) {
    if (!isfinite(value)) {
        events_json_text(out, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
        return;
    }
    char text[48];
    for (int digits = single_precision ? FLT_DIG : DBL_DIG;; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (digits == DBL_DECIMAL_DIG || (single_precision ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    buffer_append_text(out, text);
}

void events_json_time(struct buffer *out, int64_t unix_seconds, uint32_t nanoseconds) {
    struct tm time = {0};
    gmtime_r(&(time_t){unix_seconds}, &time);
    buffer_printf(out, "\"%04d-%02d-%02dT%02d:%02d:%02d.%09" PRIu32 "Z\"", time.tm_year + 1900, time.tm_mon + 1,
                  time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec, nanoseconds);
}

void events_json_hex(struct buffer *out, const uint8_t *bytes, size_t size) {
    static const char digits[] = "0123456789abcdef";
    buffer_append(out, "\"", 1);
    for (size_t i = 0; i < size; i++)
        buffer_append(out, (char[]){digits[bytes[i] >> 4], digits[bytes[i] & 0xf]}, 2);
    buffer_append(out, "\"", 1);
}
