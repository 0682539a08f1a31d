#include "base/buffer.h"
#include "base/random.h"
#include "daemon/proc/memory_areas.h"
#include "daemon/proc/pagemap.h"
#include "tests/unit/support/suite.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define BASE UINT64_C(0x7f0000000000)
#define PAGE (4 * KIB)
#define REGION (4 * MIB)
#define RESERVE (UINT64_C(4) << 30)

/* Writes a map from low addresses to high ones. */
struct maps {
    struct buffer text;
    uint64_t end;
};

static uint64_t put(struct maps *maps, uint64_t size, const char *access, const char *path) {
    buffer_printf(&maps->text, "%" PRIx64 "-%" PRIx64 " %s 00000000 00:00 0 %s\n", maps->end, maps->end + size, access,
                  path);
    maps->end += size;
    return maps->end - size;
}

static uint64_t put_committed(struct maps *maps, uint64_t committed, uint64_t size) {
    uint64_t start = put(maps, committed, "rw-p", "");
    if (committed < size)
        put(maps, size - committed, "---p", "");
    return start;
}

static struct memory_areas parse(struct maps *maps, struct address_range known_heap) {
    struct memory_areas areas = {.heap = known_heap};
    buffer_append(&maps->text, "", 1);
    ck_assert(memory_areas_parse(&areas, (char *)maps->text.bytes));
    buffer_free(&maps->text);
    return areas;
}

static enum area_kind kind_at(const struct memory_areas *areas, uint64_t address) {
    for (size_t i = 0; i < areas->count; i++)
        if (address >= areas->items[i].start && address < areas->items[i].end)
            return areas->items[i].kind;
    return AREA_HEAP; /* what was cut off an area that it had joined */
}

START_TEST(each_kind_of_area_is_told_from_its_neighbours) {
    struct maps maps = {.end = BASE - 8 * MIB - PAGE};
    put(&maps, PAGE, "---p", "");
    uint64_t round_stack = put(&maps, 8 * MIB, "rw-p", "");
    uint64_t arena = put_committed(&maps, 132 * KIB, 64 * MIB);
    uint64_t first = put_committed(&maps, 64 * KIB, 8 * REGION);
    uint64_t region = put_committed(&maps, 64 * KIB, REGION);
    put_committed(&maps, 64 * KIB, RESERVE);
    maps.end += MIB + PAGE;
    put(&maps, PAGE, "---p", "");
    uint64_t stack = put(&maps, 8 * MIB, "rw-p", "");
    uint64_t block = put(&maps, MIB + PAGE, "rw-p", "");
    uint64_t code = put(&maps, MIB, "r-xs", "/memfd:doublemapper (deleted)");
    uint64_t library = put(&maps, MIB, "r-xp", "/usr/lib/libz.so");
    uint64_t data = put(&maps, MIB, "rw-p", "/usr/lib/libz.so");
    uint64_t shared = put(&maps, MIB, "rw-s", "/dev/shm/cache");
    buffer_append_text(&maps.text, "nonsense\n2000-1000 rw-p 0 0 0\n");
    struct memory_areas areas = parse(&maps, (struct address_range){0});
    const struct {
        uint64_t address;
        enum area_kind kind;
    } expected[] = {{arena, AREA_PRIVATE}, {first, AREA_HEAP},       {region, AREA_HEAP},  {stack, AREA_STACK},
                    {block, AREA_PRIVATE}, {code, AREA_CODE},        {library, AREA_FILE}, {data, AREA_PRIVATE},
                    {shared, AREA_SHARED}, {round_stack, AREA_STACK}};
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        ck_assert_msg(kind_at(&areas, expected[i].address) == expected[i].kind, "area %zu", i);
    ck_assert(!areas.has_segments);
    memory_areas_free(&areas);
}
END_TEST

START_TEST(full_arenas_are_neither_stacks_nor_the_heap) {
    for (uint64_t rest = PAGE; rest <= 128 * KIB; rest += PAGE) {
        struct maps maps = {.end = BASE};
        for (int i = 0; i < 4; i++)
            put_committed(&maps, 64 * MIB - rest, 64 * MIB);
        put_committed(&maps, MIB, 64 * MIB);
        uint64_t heap = put_committed(&maps, 64 * KIB, 8 * REGION);
        put_committed(&maps, 64 * KIB, RESERVE);
        struct memory_areas areas = parse(&maps, (struct address_range){0});
        for (uint64_t arena = BASE; arena < heap; arena += 64 * MIB)
            ck_assert_int_eq(kind_at(&areas, arena), AREA_PRIVATE);
        ck_assert_uint_eq(areas.heap.start, heap);
        memory_areas_free(&areas);
    }
}
END_TEST

/* Regions are free, partly committed or full. The kernel lists a commit in parts, and joins neighbours. */
static void put_random_regions(struct maps *maps, struct random *random) {
    for (uint64_t count = random_below(random, 200); count > 0; count--) {
        uint64_t size = random_below(random, 8) == 0 ? 8 * REGION : REGION;
        uint64_t committed = random_below(random, 2) == 0 ? size : PAGE * (2 + random_below(random, size / PAGE - 2));
        uint64_t part = random_below(random, 3) == 0 ? PAGE * (1 + random_below(random, committed / PAGE - 1)) : 0;
        if (random_below(random, 5) == 0) {
            put(maps, size, "---p", "");
            continue;
        }
        if (part > 0)
            put(maps, part, "rw-p", "");
        put_committed(maps, committed - part, size - part);
    }
}

START_TEST(the_heap_is_found_whatever_its_regions_hold) {
    for (uint64_t seed = 0; seed < 500; seed++) {
        struct random random = {seed};
        struct maps maps = {.end = BASE};
        uint64_t neighbour = BASE;
        if (seed % 2 == 0) {
            put_committed(&maps, PAGE * (33 + random_below(&random, 8000)), 64 * MIB);
        } else {
            neighbour = maps.end += 64 * MIB - (MIB + PAGE);
            put(&maps, MIB + PAGE, "rw-p", "");
        }
        uint64_t start = put_committed(&maps, 64 * KIB, 8 * REGION);
        put_committed(&maps, 64 * KIB, REGION);
        put_random_regions(&maps, &random);
        put_committed(&maps, 64 * KIB, RESERVE);
        struct memory_areas areas = parse(&maps, (struct address_range){0});
        ck_assert_msg(areas.heap.start == start && areas.heap.end == maps.end, "seed %" PRIu64 ": from %" PRIx64, seed,
                      areas.heap.start);
        ck_assert_int_eq(kind_at(&areas, neighbour), AREA_PRIVATE);
        memory_areas_free(&areas);
    }
}
END_TEST

START_TEST(a_heap_that_has_filled_is_remembered) {
    struct maps maps = {.end = BASE};
    put(&maps, RESERVE, "rw-p", "");
    put(&maps, MIB, "r-xp", "/dotnet/libclrgc.so");
    struct memory_areas areas = parse(&maps, (struct address_range){BASE, BASE + RESERVE});
    ck_assert_int_eq(areas.items[0].kind, AREA_HEAP);
    ck_assert(areas.has_segments);
    memory_areas_free(&areas);
}
END_TEST

START_TEST(a_look_tells_written_pages_from_read_and_returned_ones) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *pages = mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[0] = pages[page];
    pages[2 * page] = 1;
    ck_assert_int_eq(madvise((char *)pages + 2 * page, page, MADV_DONTNEED), 0);
    uint64_t start = (uintptr_t)pages;
    uint8_t states[4];
    struct page_look look = {.addresses = (uint64_t[]){start + 3 * page, start + 2 * page, start + page, start},
                             .states = states,
                             .count = 4,
                             .heap = {1, start / 2}};
    ck_assert_int_eq(pagemap_look(getpid(), &look), 0);
    ck_assert_mem_eq(states, ((uint8_t[]){PAGE_HELD, PAGE_BORROWED, PAGE_GONE, PAGE_GONE}), sizeof states);
    ck_assert_int_eq(pagemap_look(INT32_MAX, &look), -ESRCH);
}
END_TEST

TEST_MAIN(each_kind_of_area_is_told_from_its_neighbours, full_arenas_are_neither_stacks_nor_the_heap,
          the_heap_is_found_whatever_its_regions_hold, a_heap_that_has_filled_is_remembered,
          a_look_tells_written_pages_from_read_and_returned_ones)
