/* The runtime gives each collectible AssemblyLoadContext or emitted assembly one block of its own, aligned to 64 KiB,
 * and frees it last of all. The block starts with 11 pages for code and stubs, or 12 for an emitted assembly, and the
 * writable pages of its types follow. Nothing else of the runtime's has that shape: its other blocks are all code, all
 * data, or alternate every 16 KiB. */
#include "daemon/proc/code_heaps.h"

#include "base/macros.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define BLOCK_ALIGNMENT (64 * KIB)

enum { CODE_PAGES = 11, EMITTED_CODE_PAGES = 12 };

struct region {
    uint64_t start;
    uint64_t end;
    char access[5];
    bool is_runtimes; /* in its memory file, or anonymous where W^X is off */
};

static struct region parse_region(const char *line) {
    char text[160];
    snprintf(text, sizeof text, "%.*s", (int)strcspn(line, "\n"), line);
    struct region region = {0};
    int path = 0;
    sscanf(text, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %*s %n", &region.start, &region.end, region.access, &path);
    bool is_unpacked = text_starts_with(region.access, "r-x"); /* if anonymous: a compressed single file's assembly */
    region.is_runtimes =
        path > 0 && ((text[path] == '\0' && !is_unpacked) || text_starts_with(text + path, "/memfd:doublemapper"));
    return region;
}

/* `code` is the last executable region before `data`, and only reserved memory lies between them. */
static bool is_collectible_block(const struct region *code, const struct region *data, size_t page_bytes) {
    for (size_t pages = CODE_PAGES; pages <= EMITTED_CODE_PAGES; pages++) {
        uint64_t block = data->start - pages * page_bytes;
        if (block % BLOCK_ALIGNMENT == 0 && code->start <= block && block < code->end)
            return true;
    }
    return false;
}

struct code_heaps code_heaps_survey(const char *maps, size_t page_bytes) {
    struct code_heaps heaps = {0};
    struct region code = {0}; /* the executable start of a run that holds nothing but code and reserved memory */
    uint64_t reached = 0;
    for (const char *line = maps; *line != '\0'; line += *line == '\n') {
        struct region region = parse_region(line);
        line = strchrnul(line, '\n');
        if (!region.is_runtimes || region.start != reached)
            code = (struct region){0};
        reached = region.end;
        if (region.is_runtimes && region.access[2] == 'x') {
            heaps.bytes += region.end - region.start;
            if (code.end == 0 || region.start % BLOCK_ALIGNMENT == 0)
                code = region;
        } else if (region.access[1] == 'w') {
            heaps.has_collectible |= is_collectible_block(&code, &region, page_bytes);
            code = (struct region){0};
        }
    }
    return heaps;
}
