/* The few symbols of glibc's that Debian's C++ runtime needs and musl lacks. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): these are the names that it asks for
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/random.h>
#include <time.h>

char __libc_single_threaded = 0;

/* libgcc_s has these under a symbol version, which musl does not look at. */
unsigned __cpu_model[4];

int __cpu_indicator_init(void) {
    return 0;
}

int __pthread_key_create(pthread_key_t *key, void (*destroy)(void *)) {
    return pthread_key_create(key, destroy);
}

size_t __strftime_l(char *text, size_t size, const char *format, const struct tm *time, locale_t locale) {
    return strftime_l(text, size, format, time, locale);
}

uint32_t arc4random(void) {
    uint32_t number = 0;
    return getrandom(&number, sizeof number, 0) > 0 ? number : 0;
}

/* A key's destructor runs at the end of each thread that has set it. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *library) {
    (void)library;
    pthread_key_t key;
    return pthread_key_create(&key, destroy) != 0 ? -1 : pthread_setspecific(key, object);
}

/* The start of glibc's struct dl_find_object. */
struct found_object {
    uint64_t flags;
    uintptr_t start, end;
    void *link_map;
    uintptr_t frame_index;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct found_object *found = context;
    int holds = 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        holds |= part->p_type == PT_LOAD && found->start - (object->dlpi_addr + part->p_vaddr) < part->p_memsz;
        if (part->p_type == PT_GNU_EH_FRAME)
            found->frame_index = object->dlpi_addr + part->p_vaddr;
    }
    return holds;
}

/* Named by a label, since glibc's headers, which the linter reads, declare it with another type. */
int find_object(void *address, struct found_object *found) __asm__("_dl_find_object");

int find_object(void *address, struct found_object *found) {
    *found = (struct found_object){.start = (uintptr_t)address, .end = (uintptr_t)address + 1};
    return dl_iterate_phdr(search_object, found) != 0 ? 0 : -1;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
