#include "daemon/symbols/runtime_config.h"

#include "base/byte_order_mark.h"
#include "base/macros.h"
#include "daemon/symbols/bundle.h"
#include "daemon/symbols/target_file.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ENDING ".runtimeconfig.json"
#define EVENT_SOURCE_SWITCH "System.Diagnostics.Tracing.EventSource.IsSupported"
#define LIMIT_BYTES (256 * KIB)

static bool switches_off(struct file_part part) {
    uint8_t *bytes = NULL;
    if (part.fd < 0 || file_part_read(part, LIMIT_BYTES, &bytes) < 0)
        return false;
    size_t start = strlen(UTF8_MARK);
    start = part.size >= start && memcmp(bytes, UTF8_MARK, start) == 0 ? start : 0;
    json_t *config = json_loadb((const char *)bytes + start, part.size - start, 0, NULL);
    const json_t *properties = json_object_get(json_object_get(config, "runtimeOptions"), "configProperties");
    bool is_off = json_is_false(json_object_get(properties, EVENT_SOURCE_SWITCH));
    json_decref(config);
    free(bytes);
    return is_off;
}

/* The program may have been renamed. */
static struct file_part find_bundled(const struct bundle *bundle) {
    struct bundle_entry entry;
    for (struct bundle_walk walk = bundle_walk(bundle); bundle_next(&walk, &entry);)
        if (cursor_left(&entry.path) > strlen(ENDING) &&
            memcmp(entry.path.end - strlen(ENDING), ENDING, strlen(ENDING)) == 0)
            return entry.part;
    return (struct file_part){.fd = -1};
}

bool runtime_config_lacks_event_sources(pid_t pid) {
    char program[PATH_MAX];
    char path[PATH_MAX + sizeof ENDING];
    target_file_executable(pid, program);
    snprintf(path, sizeof path, "%s" ENDING, target_file_path(pid, program));
    int fd = regular_file_open_in_root(pid, path);
    struct file_part part = file_part_whole(fd);
    struct bundle bundle = {0};
    if (fd < 0) {
        fd = target_file_open_executable(pid);
        bundle_open(&bundle, fd);
        part = find_bundled(&bundle);
    }
    bool is_off = switches_off(part);
    bundle_close(&bundle);
    if (fd >= 0)
        close(fd);
    return is_off;
}
