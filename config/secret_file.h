/* A token or password that is kept in a file of its own. */
#ifndef DOTPROF_CONFIG_SECRET_FILE_H
#define DOTPROF_CONFIG_SECRET_FILE_H

#include "base/error.h"

enum { SECRET_SIZE = 8192 };

/* Reads the file's one line, without a byte order mark or surrounding blanks. The error never quotes the content. */
int secret_file_read(const char *path, char secret[SECRET_SIZE], struct error *err);

#endif
