/* The fetched debug files on disk, named by build id. Those unused for longest go first. Every call blocks. */
#ifndef DOTPROF_SYMBOLS_SYMBOL_FOLDER_H
#define DOTPROF_SYMBOLS_SYMBOL_FOLDER_H

#include <stdint.h>

/* Makes it and its parents if they are missing. Returns a descriptor or -errno. */
int symbol_folder_open(const char *path);

/* Marks the file as used. Returns a descriptor or -errno. */
int symbol_folder_get(int folder, const char *name);

/* Deletes files until they take no more than `limit_bytes`. */
void symbol_folder_trim(int folder, uint64_t limit_bytes);

#endif
