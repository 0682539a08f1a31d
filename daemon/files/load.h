/* Reads a file that a user names: a .nettrace trace, or a pprof that dotprof wrote. Blocking. */
#ifndef DOTPROF_FILES_LOAD_H
#define DOTPROF_FILES_LOAD_H

#include "daemon/files/profiles.h"

/* Goes by the content, not the name. Returns 0 or -errno, with a text that names the file. Close it in either case. */
int file_profiles_load(struct file_profiles *file, const struct file_request *request, struct error *err);
void file_profiles_close(struct file_profiles *file);

/* A mask of PROFILE_BIT, in which a snapshot's types count too. */
unsigned file_profiles_types(const struct file_profiles *file);

/* Fails if the settings ask only for types that the file cannot give, and warns if they ask for such too. */
int file_profiles_check_types(const struct file_profiles *file, const struct file_request *request, struct error *err);

#endif
