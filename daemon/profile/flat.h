/* A profile as outputs show it, with nothing but frames. A stack's labels become frames at its root: "[process NAME]"
 * above all, then "[GET /orders]", and "[thread NAME]" below a "[truncated]". */
#ifndef DOTPROF_PROFILE_FLAT_H
#define DOTPROF_PROFILE_FLAT_H

#include "daemon/profile/profile.h"

#define PROFILE_MODULE_ACTIVITY "[activity]" /* of an activity's frame */
#define PROFILE_MODULE_PROCESS "[process]"

enum flat_detail {
    FLAT_FUNCTIONS,  /* all locations in a function become one */
    FLAT_LINE_NAMES, /* a location becomes a function "Name (File.cs:12)" */
    FLAT_LOCATIONS,  /* they stay */
};

struct flat_profile {
    const struct profile *profile;
    struct profile *copy; /* NULL where the original was flat enough */
};

/* NULL gives NULL. Returns 0 or -ENOMEM; close it in either case. */
int flat_profile_open(struct flat_profile *flat, const struct profile *profile, enum flat_detail detail,
                      struct error *err);
void flat_profile_close(struct flat_profile *flat);

struct frame_name {
    char text[PROFILE_MAX_NAME_BYTES];
};

struct frame_name flat_label_name(struct profile_label label);

/* "File.cs:12", "File.cs:12-14", or "" without a file. */
struct frame_name flat_lines_name(struct source_lines lines);

/* "Name (File.cs:12)". */
struct frame_name flat_location_name(const struct profile *profile, uint32_t location);

/* The same, or only the name of a frame that has no line. */
struct frame_name flat_frame_name(const struct profile *profile, uint32_t frame);

/* The way back: the key of the label that a frame of a flat profile shows, and its value. NULL for any other frame. */
const char *flat_read_label(const char *name, const char *module, struct frame_name *value);

/* That label's id in `into`; 0 for any other frame. */
uint32_t flat_frame_label(struct profile *into, const char *name, const char *module);

#endif
