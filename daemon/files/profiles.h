/* What a file yields, be it a trace or a saved profile. */
#ifndef DOTPROF_FILES_PROFILES_H
#define DOTPROF_FILES_PROFILES_H

#include "config/settings.h"
#include "daemon/profile/process.h"
#include "daemon/profile/profile.h"

struct file_request {
    const char *path; /* or "-" */
    const struct settings *settings;
    unsigned types; /* to make of a trace; a saved profile has its own */
    bool activities;
    bool lines;
};

struct file_profiles {
    char title[sizeof((struct process_identity){0}).service];
    bool is_trace;                                        /* otherwise there is exactly one profile */
    struct profile *profiles[PROFILE_SNAPSHOT_TYPES_END]; /* owned; by type */
    struct gc_summary collections;
};

#endif
