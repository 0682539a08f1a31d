#include "daemon/push/progress.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* One line for each position, the next first. A line of zeros ends them, since an earlier save may have had more. */
#define POSITION_OUT "%019" PRId64 " %019" PRId64 " %019" PRId64 "\n"
#define POSITION_IN "%19" SCNd64 " %19" SCNd64 " %19" SCNd64

enum { LINE_BYTES = 60, TEXT_SIZE = (PUSH_MAX_PARKED + 2) * LINE_BYTES + 1 };

static bool read_position(const char *line, struct push_position *position) {
    return sscanf(line, POSITION_IN, &position->row, &position->stack, &position->part) == 3 && position->row > 0 &&
           position->row < INT64_MAX && position->stack >= 0 && position->part >= 0 &&
           position->part <= position->stack && position->stack <= UINT32_MAX;
}

static int open_file(struct progress_file *file, struct error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" PUSH_PROGRESS_FILE_NAME, file->state_dir);
    push_progress_close(file);
    file->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0640);
    return file->fd >= 0 ? 0 : error_system(err, -errno, "cannot open %s", path);
}

void push_progress_close(struct progress_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

int push_progress_open(struct progress_file *file, struct push_progress *progress, struct error *err) {
    if (open_file(file, err) < 0)
        return err->code;
    char text[TEXT_SIZE] = "";
    *progress = (struct push_progress){0};
    struct push_position position;
    if (read(file->fd, text, sizeof text - 1) <= 0 || !read_position(text, &position))
        return 0;
    progress->next = position;
    while (progress->parked_count < PUSH_MAX_PARKED &&
           read_position(text + (progress->parked_count + 1) * LINE_BYTES, &position))
        progress->parked[progress->parked_count++] = position;
    return 0;
}

int push_progress_save(struct progress_file *file, const struct push_progress *progress, struct error *err) {
    struct stat status;
    if ((file->fd < 0 || (fstat(file->fd, &status) == 0 && status.st_nlink == 0)) && open_file(file, err) < 0)
        return err->code;
    char text[TEXT_SIZE];
    size_t size = 0;
    for (size_t line = 0; line < progress->parked_count + 2; line++, size += LINE_BYTES) {
        struct push_position position = line == 0                        ? progress->next
                                        : line <= progress->parked_count ? progress->parked[line - 1]
                                                                         : (struct push_position){0};
        snprintf(text + size, sizeof text - size, POSITION_OUT, position.row, position.stack, position.part);
    }
    if (pwrite(file->fd, text, size, 0) < 0)
        return error_system(err, -errno, "cannot write " PUSH_PROGRESS_FILE_NAME);
    return 0;
}
