/* A file that the user has asked for. Both calls block. */
#ifndef DOTPROF_FORMAT_OUTPUT_FILE_H
#define DOTPROF_FORMAT_OUTPUT_FILE_H

#include "base/error.h"

#include <stdio.h>

/* Returns 0 or -errno. A failed write is left in the stream's error flag. */
typedef int output_writer(FILE *out, const void *content, struct error *err);

/* Whether it could be written. It creates and changes nothing. */
int output_file_check(const char *path, struct error *err);

/* Replaces the file only once the new one is complete, and names it on standard error. */
int output_file_write(const char *path, output_writer *writer, const void *content, struct error *err);

#endif
