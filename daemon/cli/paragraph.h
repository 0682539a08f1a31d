/* Running text on a terminal. */
#ifndef DOTPROF_CLI_PARAGRAPH_H
#define DOTPROF_CLI_PARAGRAPH_H

#include "base/error.h"

#include <stdio.h>

/* Cleans the text and breaks its lines between words; later lines are indented a little more. */
void print_paragraph(FILE *out, int indent, const char *format, ...) PRINTF_LIKE(3, 4);

#endif
