#include "daemon/symbols/embedded_source.h"

#include "base/byte_order_mark.h"
#include "base/macros.h"
#include "daemon/symbols/file_part.h"

#include <stdlib.h>

enum { MAX_LINE_BYTES = 512 }; /* the rest is cut */

/* How many bytes end a line here, as the compiler counts lines. */
static size_t line_end_at(const char *at) {
    static const char *const ends[] = {"\r\n", "\n", "\r", "\xc2\x85", "\xe2\x80\xa8", "\xe2\x80\xa9"};
    for (size_t i = 0; (*at < ' ' || *at > '~') && i < ARRAY_LENGTH(ends); i++)
        if (text_starts_with(at, ends[i]))
            return strlen(ends[i]);
    return 0;
}

static char *end_of_line(char *at) {
    while (*at != '\0' && line_end_at(at) == 0)
        at++;
    return at;
}

static uint32_t count_lines(char *text) {
    uint32_t count = 1;
    for (char *end = end_of_line(text); *end != '\0'; end = end_of_line(end + line_end_at(end)))
        count++;
    return count;
}

static void tidy(char *line, size_t length) {
    if (length > MAX_LINE_BYTES) {
        length = MAX_LINE_BYTES;
        while (length > 0 && (line[length] & 0xc0) == 0x80)
            length--;
    }
    line[length] = '\0';
    for (char *tab = line; (tab = strchr(tab, '\t')) != NULL;)
        *tab = ' ';
    text_clean(line);
}

static void split_lines(struct embedded_source *source) {
    char *line = source->text + (text_starts_with(source->text, UTF8_MARK) ? strlen(UTF8_MARK) : 0);
    for (uint32_t i = 0; i < source->line_count; i++) {
        char *end = end_of_line(line);
        char *next = end + line_end_at(end);
        source->starts[i] = (uint32_t)(line - source->text);
        tidy(line, (size_t)(end - line));
        line = next;
    }
}

/* NULL also for UTF-16, which has NULs. */
static char *unpack(struct cursor record, bool is_deflated, size_t size) {
    char *text = calloc(size + 1, 1);
    if (text != NULL && !is_deflated)
        cursor_copy(&record, text, size);
    if (text != NULL && (!is_deflated || file_part_inflate(record, (uint8_t *)text, size)) && strlen(text) == size)
        return text;
    free(text);
    return NULL;
}

size_t embedded_source_read(struct embedded_source *source, struct cursor record, size_t limit_bytes) {
    uint32_t inflated_size = cursor_u32(&record);
    size_t size = inflated_size != 0 ? inflated_size : cursor_left(&record);
    *source = (struct embedded_source){0};
    if (size == 0 || size >= limit_bytes)
        return 0;
    source->text = unpack(record, inflated_size != 0, size);
    source->line_count = source->text != NULL ? count_lines(source->text) : 0;
    size_t bytes = size + 1 + source->line_count * sizeof *source->starts;
    if (source->line_count > 0 && bytes <= limit_bytes)
        source->starts = calloc(source->line_count, sizeof *source->starts);
    if (source->starts != NULL)
        split_lines(source);
    else
        embedded_source_free(source);
    return MIN(bytes, limit_bytes);
}

void embedded_source_free(struct embedded_source *source) {
    free(source->text);
    free(source->starts);
    *source = (struct embedded_source){0};
}

const char *embedded_source_line(const struct embedded_source *source, uint32_t line) {
    return line > 0 && line <= source->line_count ? source->text + source->starts[line - 1] : NULL;
}
