/* The profiles of a trace file, which is one stream and one window. */
#ifndef DOTPROF_FILES_TRACE_H
#define DOTPROF_FILES_TRACE_H

#include "daemon/events/trace_file.h"
#include "daemon/files/profiles.h"

/* Of an empty profile, which may mean either that nothing happened or that nobody listened. */
extern const char NOTE_TRACE_MAY_LACK[];

/* Fills `file`, which is all zeros, unless `other` claims the content. Returns 0 or -errno. */
int trace_convert(struct file_profiles *file, const struct file_request *request, struct other_file *other,
                  struct error *err);

#endif
