#include "daemon/push/progress.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

/* Of fixed width, so that each save covers the one before. */
#define POSITION_OUT "%019" PRId64 " %019" PRId64 " %019" PRId64 "\n"
#define POSITION_IN "%19" SCNd64 " %19" SCNd64 " %19" SCNd64 " "

enum { TEXT_SIZE = 128 };

static bool is_plausible(const struct push_position *position) {
    return position->row >= 0 && position->row < INT64_MAX && position->stack >= 0 && position->part >= 0 &&
           position->part <= position->stack && position->stack <= UINT32_MAX;
}

int push_progress_open(const char *state_dir, struct push_progress *progress, struct error *err) {
    char path[PATH_MAX], text[TEXT_SIZE] = "";
    snprintf(path, sizeof path, "%s/" PUSH_PROGRESS_FILE_NAME, state_dir);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0640);
    if (fd < 0)
        return error_system(err, -errno, "cannot open %s", path);
    struct push_position *next = &progress->next, *parked = &progress->parked;
    if (read(fd, text, sizeof text - 1) <= 0 ||
        sscanf(text, POSITION_IN POSITION_IN, &next->row, &next->stack, &next->part, &parked->row, &parked->stack,
               &parked->part) != 6 ||
        !is_plausible(next) || !is_plausible(parked))
        *progress = (struct push_progress){0};
    return fd;
}

int push_progress_save(int fd, const struct push_progress *progress, struct error *err) {
    const struct push_position *next = &progress->next, *parked = &progress->parked;
    char text[TEXT_SIZE];
    int size = snprintf(text, sizeof text, POSITION_OUT POSITION_OUT, next->row, next->stack, next->part, parked->row,
                        parked->stack, parked->part);
    if (pwrite(fd, text, (size_t)size, 0) < 0)
        return error_system(err, -errno, "cannot write " PUSH_PROGRESS_FILE_NAME);
    return 0;
}
