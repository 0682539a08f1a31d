#include "daemon/symbols/entry_assembly.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/proc/procfs.h"
#include "daemon/symbols/bundle.h"
#include "daemon/symbols/target_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_version(struct file_part part, struct metadata_version *version) {
    struct pe_file file;
    struct assembly_metadata metadata;
    return part.fd >= 0 && part.deflated_size == 0 && pe_file_open(&file, part.fd, part.offset) &&
           assembly_metadata_open(&metadata, &file) && assembly_metadata_version(&metadata, version);
}

/* Takes over the descriptor. */
static bool read_and_close(int fd, struct metadata_version *version) {
    bool has_version = read_version(file_part_whole(fd), version);
    if (fd >= 0)
        close(fd);
    return has_version;
}

/* -ESRCH if it is not mapped. Once it is, no other file will do: a deployment may have replaced it. */
static int open_mapped(pid_t pid, const char *file_name) {
    char *maps = NULL;
    struct memory_map map = {0};
    if (target_file_read_maps(pid, &maps) == 0)
        (void)memory_map_parse_files(&map, maps, "");
    size_t i = 0;
    while (i < map.count &&
           (map.mappings[i].path == NULL || strcmp(text_base_name(map.mappings[i].path), file_name) != 0))
        i++;
    int fd = i < map.count ? target_file_open_mapped(pid, &map.mappings[i]) : -ESRCH;
    memory_map_free(&map);
    free(maps);
    return fd;
}

static int open_from_working_folder(pid_t pid, const char *word) {
    char link[32];
    char folder[PATH_MAX] = "";
    char path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/cwd", pid);
    if ((word[0] != '/' && readlink(link, folder, sizeof folder - 1) < 0) ||
        snprintf(path, sizeof path, "%s/%s", target_file_path(pid, folder), word) >= (int)sizeof path)
        return -ENOENT;
    return regular_file_open_in_root(pid, path);
}

/* As in `dotnet shop.dll`. */
static int open_argument(pid_t pid, const char *file_name) {
    char *words = NULL;
    size_t size = 0;
    int fd = -ENOENT;
    (void)procfs_read_file(pid, "cmdline", 16 * KIB, &words, &size);
    for (size_t at = 0; at < size && fd < 0; at += strlen(words + at) + 1)
        if (strcmp(text_base_name(words + at), file_name) == 0)
            fd = open_from_working_folder(pid, words + at);
    free(words);
    return fd;
}

static int open_beside_program(pid_t pid, const char *file_name) {
    char program[PATH_MAX];
    char path[PATH_MAX];
    target_file_executable(pid, program);
    const char *inner = target_file_path(pid, program);
    if (snprintf(path, sizeof path, "%.*s%s", (int)(text_base_name(inner) - inner), inner, file_name) >=
        (int)sizeof path)
        return -ENOENT;
    return regular_file_open_in_root(pid, path);
}

static bool read_bundled(pid_t pid, const char *file_name, struct metadata_version *version) {
    int fd = target_file_open_executable(pid);
    struct bundle bundle;
    bundle_open(&bundle, fd);
    bool has_version = read_version(bundle_find(&bundle, file_name), version);
    bundle_close(&bundle);
    if (fd >= 0)
        close(fd);
    return has_version;
}

bool entry_assembly_version(pid_t pid, const char *name, struct metadata_version *version) {
    char file_name[NAME_MAX + 1];
    if (name[0] == '\0' || snprintf(file_name, sizeof file_name, "%s.dll", name) >= (int)sizeof file_name)
        return false;
    int fd = open_mapped(pid, file_name);
    if (fd != -ESRCH)
        return read_and_close(fd, version);
    /* It lies inside the program, or the process has not come to it yet. */
    return read_bundled(pid, file_name, version) || read_and_close(open_argument(pid, file_name), version) ||
           read_and_close(open_beside_program(pid, file_name), version);
}
