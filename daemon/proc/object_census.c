/* An object begins with the address of its type, which is told from other words by its chain of base types. That needs
 * no knowledge of where the GC keeps its heap, and native memory and buffers count as nothing. */
#include "daemon/proc/object_census.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/random.h"
#include "daemon/proc/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_SMAPS_BYTES (128 * MIB)

enum {
    SAMPLES = 2048,
    SAMPLE_WORDS = 12,
    OBJECT_TYPE_BYTES = 24, /* of a System.Object */
    STRING_TYPE_BYTES = 22, /* the smallest of any type */
    LARGEST_TYPE_BYTES = 1 << 24,
    DEEPEST_TYPE = 32,
};

/* How the runtime's description of a type begins. */
struct type_head {
    uint32_t flags;
    uint32_t instance_bytes;
    uint64_t unread;
    uint64_t base_type;
};

struct area {
    uint64_t start;
    uint64_t end;
    uint64_t resident_bytes; /* 0 where there can be types, but no objects */
};

struct tally {
    double sum;
    double squares;
};

struct sampling {
    int memory;
    struct area *areas; /* by address */
    size_t area_count;
    size_t area_capacity;
    uint64_t resident_bytes;
    struct map verdicts; /* by address: whether a type is there. The sample's size bounds it. */
    struct tally objects;
    struct tally references;
};

/* Other mappings could be a device's, which reading disturbs. */
static bool parse_area(const char *line, struct area *area, bool *is_anonymous) {
    char rights[5];
    uint64_t inode = 0;
    int name_at = 0;
    int fields = sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %" SCNu64 " %n", &area->start, &area->end, rights,
                        &inode, &name_at);
    *is_anonymous = inode == 0;
    return fields == 4 && area->start < area->end && strncmp(rights, "rw", 2) == 0 &&
           (inode == 0 || strstr(line + name_at, "/memfd:doublemapper") != NULL);
}

static int list_areas(struct sampling *sampling, char *smaps) {
    bool is_anonymous = false;
    for (char *rest = NULL, *line = strtok_r(smaps, "\n", &rest); line != NULL; line = strtok_r(NULL, "\n", &rest)) {
        struct area area = {0};
        if (*line >= 'A' && *line <= 'Z') {
            int64_t kib = is_anonymous ? MAX(procfs_number(line, "Rss:"), procfs_number(line, "Swap:")) : 0;
            if (kib > 0) {
                sampling->areas[sampling->area_count - 1].resident_bytes += (uint64_t)kib * KIB;
                sampling->resident_bytes += (uint64_t)kib * KIB;
            }
        } else if (!parse_area(line, &area, &is_anonymous)) {
            is_anonymous = false;
        } else if (ARRAY_RESERVE(sampling->areas, sampling->area_capacity, sampling->area_count + 1)) {
            sampling->areas[sampling->area_count++] = area;
        } else {
            return -ENOMEM;
        }
    }
    return sampling->resident_bytes > 0 ? 0 : -ESRCH;
}

static int compare_to_area(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct area *area = item;
    return address < area->start ? -1 : address >= area->end;
}

static bool read_at(const struct sampling *sampling, uint64_t address, void *bytes, size_t size) {
    const struct area *area = bsearch(&address, sampling->areas, sampling->area_count, sizeof *area, compare_to_area);
    return area != NULL && address % sizeof address == 0 && size <= area->end - address &&
           pread(sampling->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool descends_from_object(const struct sampling *sampling, uint64_t address) {
    struct type_head type;
    for (int depth = 0; depth < DEEPEST_TYPE && read_at(sampling, address, &type, sizeof type); depth++) {
        if (type.instance_bytes < STRING_TYPE_BYTES || type.instance_bytes > LARGEST_TYPE_BYTES)
            return false;
        if (type.base_type == 0)
            return type.instance_bytes == OBJECT_TYPE_BYTES;
        address = type.base_type;
    }
    return false;
}

static bool is_type(struct sampling *sampling, uint64_t word) {
    uint64_t address = word & ~UINT64_C(1); /* a collection that is under way marks objects in this bit */
    const uint64_t *known = map_find(&sampling->verdicts, address);
    if (known != NULL)
        return *known;
    bool verdict = descends_from_object(sampling, address);
    (void)map_put(&sampling->verdicts, address, verdict);
    return verdict;
}

static void tally_add(struct tally *tally, double amount) {
    tally->sum += amount;
    tally->squares += amount * amount;
}

/* The words at `address` stand for `bytes` of memory. */
static void take_sample(struct sampling *sampling, uint64_t address, double bytes) {
    uint64_t words[SAMPLE_WORDS];
    if (!read_at(sampling, address, words, sizeof words))
        return;
    int objects = 0;
    int references = 0;
    for (size_t i = 0; i < SAMPLE_WORDS; i++) {
        uint64_t type;
        if (is_type(sampling, words[i]))
            objects++;
        else if (read_at(sampling, words[i], &type, sizeof type) && is_type(sampling, type))
            references++;
    }
    tally_add(&sampling->objects, objects * bytes / sizeof words);
    tally_add(&sampling->references, references * bytes / sizeof words);
}

/* One sample falls at random in each equal part of the resident memory. */
static void take_samples(struct sampling *sampling) {
    struct random random = {sampling->resident_bytes};
    double part_bytes = (double)sampling->resident_bytes / SAMPLES;
    const struct area *area = sampling->areas;
    double passed_bytes = 0;
    for (int i = 0; i < SAMPLES; i++) {
        double at = fmin((i + random_fraction(&random)) * part_bytes, (double)sampling->resident_bytes - 1);
        for (; at >= passed_bytes + (double)area->resident_bytes; area++)
            passed_bytes += (double)area->resident_bytes;
        double stretch = (double)(area->end - area->start) / (double)area->resident_bytes;
        uint64_t address = area->start + (uint64_t)((at - passed_bytes) * stretch) / sizeof address * sizeof address;
        take_sample(sampling, MIN(address, area->end - SAMPLE_WORDS * sizeof address), part_bytes * stretch);
    }
}

/* Two standard errors more, and what could fill one part unseen. */
static int64_t upper_bound(const struct sampling *sampling, const struct tally *tally) {
    double unseen = (double)sampling->resident_bytes / SAMPLES / OBJECT_TYPE_BYTES;
    return llround(fmin(tally->sum + 2 * sqrt(tally->squares) + unseen, 1e12));
}

int object_census_take(pid_t pid, struct object_census *census) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    struct sampling sampling = {.memory = open(path, O_RDONLY | O_CLOEXEC)};
    if (sampling.memory < 0)
        return -errno;
    char *smaps = NULL;
    size_t size = 0;
    int code = procfs_read_file(pid, "smaps", MAX_SMAPS_BYTES, &smaps, &size);
    if (code == 0)
        code = size < MAX_SMAPS_BYTES ? list_areas(&sampling, smaps) : -E2BIG;
    if (code == 0) {
        take_samples(&sampling);
        *census = (struct object_census){upper_bound(&sampling, &sampling.objects),
                                         upper_bound(&sampling, &sampling.references)};
    }
    free(smaps);
    free(sampling.areas);
    map_free(&sampling.verdicts);
    close(sampling.memory);
    return code;
}
