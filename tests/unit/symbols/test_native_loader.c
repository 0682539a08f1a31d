/* Names the test program's own code, and that of a child which it starts. */
#include "base/buffer.h"
#include "base/clock.h"
#include "base/random.h"
#include "daemon/symbols/demangle.h"
#include "daemon/symbols/library_cache.h"
#include "daemon/symbols/native_loader.h"
#include "daemon/symbols/stub_kind.h"
#include "daemon/symbols/symbols_map.h"
#include "tests/unit/support/suite.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct bench {
    uv_loop_t loop;
    struct native_loader *loader;
    struct symbols *symbols;
    int refreshes;
};

static void bench_open(struct bench *bench) {
    *bench = (struct bench){.symbols = symbols_new(MIB)};
    uv_loop_init(&bench->loop);
    bench->loader = native_loader_new(&bench->loop);
}

static void bench_close(struct bench *bench) {
    symbols_free(bench->symbols);
    native_loader_free(bench->loader);
    uv_run(&bench->loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&bench->loop), 0);
}

static void count_refresh(void *context) {
    ((struct bench *)context)->refreshes++;
}

static struct symbol resolve(struct bench *bench, struct symbols *symbols, pid_t pid, uint64_t address) {
    int64_t now = clock_monotonic();
    struct symbol symbol;
    for (symbols_lookup(symbols, address, now, &symbol); !symbol.final;
         symbols_lookup(symbols, address, now, &symbol)) {
        native_loader_refresh(bench->loader, pid, symbols, count_refresh, bench);
        uv_run(&bench->loop, UV_RUN_DEFAULT);
    }
    return symbol;
}

static uint64_t address_in(const char *library, const char *function) {
    return (uintptr_t)dlsym(dlopen(library, RTLD_NOW | RTLD_NOLOAD), function);
}

START_TEST(functions_are_named_from_their_libraries) {
    struct bench bench;
    bench_open(&bench);
    ck_assert(native_loader_is_wanted(bench.symbols, true));
    struct symbol symbol = resolve(&bench, bench.symbols, getpid(), (uintptr_t)count_refresh + 1);
    ck_assert_str_eq(symbol.name, "count_refresh");
    ck_assert_int_eq(symbol.role, LIBRARY_HOST);
    ck_assert_uint_eq(symbol.start, (uintptr_t)count_refresh);

    symbol = resolve(&bench, bench.symbols, getpid(), address_in("libc.so.6", "getppid"));
    ck_assert_str_eq(symbol.name, "getppid");
    ck_assert_str_eq(symbol.module, "libc.so.6");
    ck_assert_int_eq(symbol.role, LIBRARY_LIBC);

    ck_assert_str_eq(resolve(&bench, bench.symbols, getpid(), getauxval(AT_SYSINFO_EHDR)).name, "[vdso]");
    ck_assert_int_eq(resolve(&bench, bench.symbols, getpid(), (uintptr_t)&bench).kind, SYMBOL_UNMAPPED);
    ck_assert(!native_loader_is_wanted(bench.symbols, true));
    bench_close(&bench);
}
END_TEST

START_TEST(symbols_are_shared_and_outlive_a_killed_process) {
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    struct bench bench;
    bench_open(&bench);
    struct symbols *own = symbols_new(MIB);
    uint64_t address = address_in("libc.so.6", "getppid");
    resolve(&bench, bench.symbols, child, address);
    resolve(&bench, own, getpid(), address);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    ck_assert_ptr_eq(memory_map_find(symbols_map(own), address)->elf,
                     memory_map_find(symbols_map(bench.symbols), address)->elf);
    ck_assert_str_eq(resolve(&bench, bench.symbols, child, (uintptr_t)count_refresh).name, "count_refresh");
    ck_assert_str_eq(resolve(&bench, bench.symbols, child, address).name, "getppid");
    symbols_free(own);
    bench_close(&bench);
}
END_TEST

START_TEST(a_cancelled_refresh_outlives_its_table_and_loader) {
    struct bench bench;
    bench_open(&bench);
    native_refresh_cancel(native_loader_refresh(bench.loader, getpid(), bench.symbols, count_refresh, &bench));
    bench_close(&bench);
    ck_assert_int_eq(bench.refreshes, 0);
}
END_TEST

START_TEST(the_map_tells_kinds_of_code_apart) {
    bool failed = true;
    struct memory_map map = {0};
    for (size_t nth = 1; failed; nth++) {
        char text[] = "1000-2000 r-xp 00000000 08:01 11   /my app/Shop.DLL\n"
                      "2000-3000 rw-p 00000000 08:01 11   /my app/Shop.DLL\n"
                      "3000-4000 r-xs 00001000 00:01 12   /memfd:doublemapper (deleted)\n"
                      "4000-5000 rwxp 00000000 00:00 0 \n"
                      "nonsense\n"
                      "6000-7000 r-xp 00002000 08:01 13   /dotnet/libclrjit.so (deleted)\n"
                      "8000-";
        memory_map_free(&map);
        fail_allocation(nth);
        int status = memory_map_parse(&map, text, "/dotnet/dotnet");
        failed = allocation_failed();
        fail_allocation(0);
        ck_assert_int_eq(status, failed ? -ENOMEM : 0);
    }
    ck_assert_uint_eq(map.count, 4);
    struct symbols *symbols = symbols_new(MIB);
    symbols_set_map(symbols, &map, 0);
    static const char *const names[] = {"[unknown]", "[Shop.DLL]", "[unknown]",     "[stub]",
                                        "[stub]",    "[unknown]",  "[libclrjit.so]"};
    struct symbol symbol;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        symbols_lookup(symbols, i * 0x1000, 0, &symbol);
        ck_assert_str_eq(symbol.name, names[i]);
    }
    ck_assert_int_eq(symbol.role, LIBRARY_JIT);
    symbols_free(symbols);
}
END_TEST

START_TEST(stubs_are_told_apart_by_their_code) {
    static const char code[] = "\xff\x25\xfa\x3f\0\0\x4c\x8b\x15\xfb\x3f\0\0\xff\x25\xfd\x3f\0\0" /* 0: from .NET 8 */
                               "\x90\x48\x8b\x05\xf9"                                             /* 19: padding */
                               "\x48\x8b\x07\x48\x8b\x40\x50\xff\x60\x28"                         /* 24 */
                               "\x55\x48\x8b\xec\x48\x89\x37\x49\x89\xf8";                        /* 34: a method */
    for (size_t at = 0; at < sizeof code - 1; at++) {
        const char *name = stub_recognise(STUBS_X64, (const uint8_t *)code, sizeof code - 1, at).name;
        ck_assert_pstr_eq(name, at < 19 ? "[method entry]" : at >= 24 && at < 34 ? "[virtual call]" : NULL);
    }
}
END_TEST

static int open_nothing(void *context, const char *path) {
    (void)context;
    (void)path;
    return -1;
}

START_TEST(damaged_libraries_and_failed_allocations_are_survived) {
    Dl_info library;
    ck_assert(dladdr((void *)address_in("libelf.so.1", "elf_begin"), &library));
    int original = open(library.dli_fname, O_RDONLY);
    size_t size = (size_t)lseek(original, 0, SEEK_END);
    const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, original, 0);
    uint64_t offset = address_in("libelf.so.1", "elf_begin") - (uintptr_t)library.dli_fbase;
    struct random random = {5};
    int named = 0;
    for (size_t round = 0; round < 300; round++) {
        int fd = memfd_create("library", 0);
        ck_assert_int_gt(write(fd, bytes, round % 10 == 9 ? random_below(&random, size) + 1 : size), 0);
        for (size_t i = 20; i < round; i++) { /* the headers and tables lie at the two ends */
            uint64_t noise = random_next(&random);
            size_t at = i % 2 == 0 ? random_below(&random, 8192) : size - 1 - random_below(&random, 2048);
            ck_assert_int_eq(pwrite(fd, &noise, 1, (off_t)at), 1);
        }
        struct library_cache *cache = library_cache_new();
        fail_allocation(round < 20 ? round : 0);
        struct elf_symbols *symbols = library_cache_get(cache, fd, "/lib", &(struct file_opener){open_nothing, NULL});
        fail_allocation(0);
        char name[64];
        uint64_t distance = 0;
        if (symbols != NULL && elf_symbols_lookup(symbols, offset, name, sizeof name, &distance))
            named += strcmp(name, "elf_begin") == 0;
        library_cache_free(cache);
        elf_symbols_release(symbols);
        close(fd);
    }
    ck_assert_int_gt(named, 10);
    ck_assert_int_lt(named, 300);
}
END_TEST

START_TEST(symbols_are_demangled_without_parameters) {
    static const char *const cases[][2] = {
        {"_ZN3WKS7gc_heap10mark_phaseEib", "WKS::gc_heap::mark_phase"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back"},
        {"_Z4workv.cold", "work"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"deflate_slow.part.0", "deflate_slow"},
        {"_Znonsense", "_Znonsense"},
        {"a\033[2Jb", "a?[2Jb"},
    };
    char name[1024];
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        demangle(cases[i][0], name, sizeof name);
        ck_assert_str_eq(name, cases[i][1]);
    }
    struct buffer doubling = {0}; /* each argument holds the one before it twice */
    buffer_append_text(&doubling, "_Z1fI1AIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit != '\0'; digit++)
        buffer_printf(&doubling, "S0_IS%c_S%c_E", *digit, *digit);
    buffer_append_text(&doubling, "Evv");
    demangle(buffer_text(&doubling), name, sizeof name);
    ck_assert_uint_eq(strlen(name), sizeof name - 1);
    buffer_free(&doubling);
}
END_TEST

TEST_MAIN(functions_are_named_from_their_libraries, symbols_are_shared_and_outlive_a_killed_process,
          a_cancelled_refresh_outlives_its_table_and_loader, the_map_tells_kinds_of_code_apart,
          stubs_are_told_apart_by_their_code, damaged_libraries_and_failed_allocations_are_survived,
          symbols_are_demangled_without_parameters)
