#include "daemon/cli/paragraph.h"

#include "base/columns.h"
#include "base/text.h"

#include <stdarg.h>
#include <string.h>

enum { LINE_COLUMNS = 100 };

void print_paragraph(FILE *out, int indent, const char *format, ...) {
    char text[1024], *rest;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_clean(text);
    int column = 0;
    for (char *word = strtok_r(text, " ", &rest); word != NULL; word = strtok_r(NULL, " ", &rest)) {
        int columns = text_columns(word);
        if (column == 0)
            column = fprintf(out, "%*s", indent, "");
        else if (column + 1 + columns > LINE_COLUMNS)
            column = fprintf(out, "\n%*s", indent + 2, "") - 1;
        else
            column += fprintf(out, " ");
        fputs(word, out);
        column += columns;
    }
    fputc('\n', out);
}
