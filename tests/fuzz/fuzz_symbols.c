/* What names come from: a target's type and method names, its memory map, its libraries and its assemblies. */
#include "daemon/symbols/code_reader.h"
#include "daemon/symbols/csharp_name.h"
#include "daemon/symbols/demangle.h"
#include "daemon/symbols/library_cache.h"
#include "tests/fuzz/fuzz.h"

enum { PROBES = 32, MAPPED_AT = 0x10000 };

static void check_text(const uint8_t *data, size_t size) {
    char *text = fuzz_text(data, size);
    char name[CSHARP_NAME_MAX];
    size_t length = csharp_method_name(text, text + strlen(text) / 2, name);
    assert(length == strlen(name));
    demangle(text, name, sizeof name);
    assert(fuzz_is_clean(name));
    struct memory_map map = {0};
    memory_map_parse(&map, text, "/bin/app");
    for (size_t i = 0; i < map.count; i++)
        assert(memory_map_find(&map, map.mappings[i].start) == &map.mappings[i]);
    memory_map_free(&map);
    free(text);
}

/* Every address must get an answer, or it would be asked for again and again. */
static void check_code(int fd, size_t size, enum symbol_kind kind) {
    struct mapping mapping = {MAPPED_AT, MAPPED_AT + size + 1, .kind = kind};
    uint64_t addresses[PROBES];
    for (size_t i = 0; i < PROBES; i++)
        addresses[i] = MAPPED_AT + size * i / PROBES;
    struct code_ranges ranges = {0};
    code_reader_name(&mapping, fd, addresses, PROBES, &ranges);
    const struct code_range *last = code_ranges_find(&ranges, addresses[PROBES - 1]);
    assert(last != NULL && fuzz_is_clean(last->name));
    code_ranges_free(&ranges);
}

static int open_nothing(void *context, const char *path) {
    (void)context;
    (void)path;
    return -1;
}

static void check_library(int fd, size_t size) {
    struct library_cache *cache = library_cache_new();
    struct elf_symbols *symbols = library_cache_get(cache, fd, "/lib", &(struct file_opener){open_nothing, NULL});
    char name[CSHARP_NAME_MAX];
    for (size_t i = 0; symbols != NULL && i < PROBES; i++)
        if (elf_symbols_lookup(symbols, size * i / PROBES, name, sizeof name, &(uint64_t){0}))
            assert(fuzz_is_clean(name));
    elf_symbols_release(symbols);
    library_cache_free(cache);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_text(data, size);
    int fd = fuzz_file(data, size);
    check_code(fd, size, SYMBOL_ASSEMBLY);
    check_code(fd, size, SYMBOL_STUB);
    check_library(fd, size);
    close(fd);
    return 0;
}
