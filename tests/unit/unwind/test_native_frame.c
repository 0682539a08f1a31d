/* Reads copies of the test program's own file, with one change each. */
#include "daemon/symbols/elf_file.h"
#include "daemon/unwind/native_frame.h"
#include "tests/unit/support/suite.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

struct copy {
    int fd;
    uint8_t *bytes;
    size_t size;
    Elf64_Ehdr *header;
    Elf64_Shdr *sections;
};

static struct copy copy_own_file(void) {
    elf_version(EV_CURRENT);
    int own = open("/proc/self/exe", O_RDONLY);
    struct copy copy = {memfd_create("library", 0), .size = (size_t)lseek(own, 0, SEEK_END)};
    ck_assert_int_eq(ftruncate(copy.fd, (off_t)copy.size), 0);
    copy.bytes = mmap(NULL, copy.size, PROT_READ | PROT_WRITE, MAP_SHARED, copy.fd, 0);
    ck_assert_int_eq(pread(own, copy.bytes, copy.size, 0), copy.size);
    close(own);
    copy.header = (Elf64_Ehdr *)copy.bytes;
    copy.sections = (Elf64_Shdr *)(copy.bytes + copy.header->e_shoff);
    return copy;
}

static void release(struct copy *copy) {
    munmap(copy->bytes, copy->size);
    close(copy->fd);
}

static bool has_frames(const struct copy *copy) {
    Elf *elf = elf_open_untrusted(copy->fd);
    ck_assert_ptr_nonnull(elf);
    struct native_frames *frames = native_frames_open(elf);
    bool has = frames != NULL;
    native_frames_close(frames);
    elf_end(elf);
    return has;
}

/* 0 if there is none. */
static size_t table_index(const struct copy *copy) {
    Elf *elf = elf_open_untrusted(copy->fd);
    GElf_Shdr header;
    size_t index = elf_ndxscn(elf_find_section(elf, ".eh_frame", MIB, &header));
    elf_end(elf);
    return index;
}

START_TEST(an_index_without_its_table_is_refused) {
    struct copy copy = copy_own_file();
    ck_assert(has_frames(&copy));
    copy.sections[table_index(&copy)].sh_name = 0;
    ck_assert(!has_frames(&copy));
    release(&copy);
}
END_TEST

START_TEST(names_in_the_null_section_are_refused) {
    struct copy copy = copy_own_file();
    copy.sections[0] = copy.sections[copy.header->e_shstrndx];
    copy.header->e_shstrndx = 0;
    ck_assert(!has_frames(&copy));
    release(&copy);
}
END_TEST

/* They could unpack to a thousand times the limit. */
START_TEST(compressed_names_are_refused) {
    struct copy copy = copy_own_file();
    ck_assert_uint_ne(table_index(&copy), 0);
    Elf64_Shdr *names = &copy.sections[copy.header->e_shstrndx];
    Elf64_Chdr packing = {ELFCOMPRESS_ZLIB, .ch_size = names->sh_size, .ch_addralign = 1};
    uint8_t packed[4096];
    uLongf size = sizeof packed - sizeof packing;
    memcpy(packed, &packing, sizeof packing);
    ck_assert_int_eq(compress(packed + sizeof packing, &size, copy.bytes + names->sh_offset, names->sh_size), Z_OK);
    names->sh_size = sizeof packing + size;
    names->sh_offset = copy.size;
    names->sh_flags |= SHF_COMPRESSED;
    ck_assert_int_eq(pwrite(copy.fd, packed, names->sh_size, (off_t)copy.size), names->sh_size);
    ck_assert(!has_frames(&copy));
    ck_assert_uint_eq(table_index(&copy), 0);
    release(&copy);
}
END_TEST

TEST_MAIN(an_index_without_its_table_is_refused, names_in_the_null_section_are_refused, compressed_names_are_refused)
