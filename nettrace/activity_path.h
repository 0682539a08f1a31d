/* GUIDs as text, and the paths that EventSource packs into the GUIDs of activities. */
#ifndef DOTPROF_NETTRACE_ACTIVITY_PATH_H
#define DOTPROF_NETTRACE_ACTIVITY_PATH_H

#include <stdint.h>

struct guid_text {
    char text[80];
};

struct guid_text guid_format(const uint8_t bytes[16]);

/* "//1/2/3", with "$" before a number that stands for what did not fit. An id that is no path of the process `pid`
 * gives its GUID. */
struct guid_text activity_path_format(const uint8_t id[16], uint32_t pid);

#endif
