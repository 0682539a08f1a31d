#include "daemon/format/user_code.h"

#include "daemon/format/source_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct location {
    uint32_t frame;
    struct source_lines lines;
};

int user_code_check(const struct user_code *code, struct error *err) {
    for (size_t i = 0; i < code->source_dirs.count; i++) {
        const char *folder = code->source_dirs.items[i];
        struct stat status;
        int failure = stat(folder, &status) < 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
        if (failure != 0)
            return error_system(err, -failure, "cannot read the source folder %s", folder);
    }
    return 0;
}

static int compare_locations(const void *left, const void *right) {
    const struct source_lines *a = &((const struct location *)left)->lines;
    const struct source_lines *b = &((const struct location *)right)->lines;
    if (a->file != b->file)
        return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

/* Past the line feed; the end of the text if there is none. */
static const char *next_line(const char *line) {
    const char *end = strchrnul(line, '\n');
    return end + (*end == '\n');
}

static void copy_range(struct profile *profile, const struct location *location, const char *start) {
    char text[4 * PROFILE_SOURCE_TEXT_SIZE]; /* joining lines takes their indentation away */
    size_t length = 0;
    uint32_t number = location->lines.first;
    while (length + 1 < sizeof text && start[length] != '\0' &&
           (start[length] != '\n' || number++ < location->lines.last))
        length++;
    snprintf(text, sizeof text, "%.*s", (int)length, start);
    profile_set_source_text(profile, location->frame, text);
}

/* The locations are in the order of their lines. */
static void copy_lines(struct profile *profile, const struct location *locations, size_t count, const char *line) {
    uint32_t number = 1;
    for (const struct location *location = locations; location < locations + count; location++) {
        for (; *line != '\0' && number < location->lines.first; number++)
            line = next_line(line);
        if (*line != '\0' && number == location->lines.first)
            copy_range(profile, location, line);
    }
}

static enum source_search read_file(const struct user_code *code, struct profile *profile,
                                    const struct location *locations, size_t count) {
    struct buffer text = {0};
    enum source_search result = source_file_find(locations->lines.file, &code->source_dirs, &text);
    if (result == SOURCE_FOUND)
        copy_lines(profile, locations, count, buffer_text(&text));
    buffer_free(&text);
    return result;
}

static int read_files(const struct user_code *code, struct profile *profile, const struct location *locations,
                      size_t count, struct error *err) {
    size_t results[SOURCE_FOUND + 1] = {0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && locations[end].lines.file == locations[first].lines.file)
            end++;
        results[read_file(code, profile, locations + first, end - first)]++;
    }
    if (results[SOURCE_DIFFERENT] > 0)
        return profile_add_note(
            profile,
            "Some files in the source folders are not the ones that were compiled, so their text is not shown.", err);
    return 0;
}

int user_code_apply(const struct user_code *code, struct profile *profile, struct error *err) {
    if (profile == NULL)
        return 0;
    profile_set_own_code(profile, &code->prefixes);
    if (code->source_dirs.count == 0)
        return 0;
    struct location *locations = calloc(profile_frame_count(profile), sizeof *locations);
    if (locations == NULL)
        return error_out_of_memory(err);
    size_t count = 0;
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++) {
        struct source_lines lines = profile_frame_lines(profile, frame);
        if (lines.file != NULL && lines.text == NULL && lines.file->checksum[0] != '\0')
            locations[count++] = (struct location){frame, lines};
    }
    qsort(locations, count, sizeof *locations, compare_locations);
    int rc = read_files(code, profile, locations, count, err);
    free(locations);
    return rc;
}
