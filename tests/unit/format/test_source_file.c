/* Finding source files. The checksums are those of Python's hashlib. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/format/source_file.h"
#include "daemon/format/user_code.h"
#include "tests/unit/support/suite.h"

#define CRLF_SHA1 "72DD82EE6968B55D1833597E2D6E1638A100C2EA" /* of "a\r\nb\r\n" */
#define UTF16_SHA256 "a05315dea95af97a657752d434cf281b527403920b4a75dc64c0e0b15f6d2007"

static const char UTF16[] = "\xff\xfe"
                            "a\0\r\0\n\0\xe9\0\x28\x20"
                            "c";

static void put_file(const char *path, const char *content, size_t size) {
    FILE *file = fopen(path, "we");
    ck_assert_uint_eq(fwrite(content, 1, size, file), size);
    fclose(file);
}

static void assert_search(const char *path, const char *checksum, enum source_search expected, const char *lines) {
    struct buffer text = {0};
    ck_assert_int_eq(
        source_file_find(&(struct source_file){path, "", checksum}, &(struct text_list){2, {"absent", "src/"}}, &text),
        expected);
    if (lines != NULL)
        ck_assert_str_eq(buffer_text(&text), lines);
    buffer_free(&text);
}

static void assert_range_text(uint32_t first, uint32_t last, const char *embedded, const char *expected) {
    struct profile *profile = profile_new(PROFILE_CPU, MIB);
    struct source_lines lines = {&(struct source_file){"/work/A.cs", "", CRLF_SHA1}, first, last, embedded};
    uint32_t location = profile_locate(profile, profile_frame(profile, "A.B", NULL), lines);
    ck_assert_int_eq(user_code_apply(&(struct user_code){.source_dirs = {1, {"src"}}}, profile, &(struct error){0}), 0);
    ck_assert_pstr_eq(profile_frame_lines(profile, location).text, expected);
    profile_free(profile);
}

START_TEST(a_file_is_found_by_the_end_of_its_path_and_only_inside_the_folders) {
    char folder[] = "/tmp/dotprof-source-XXXXXX";
    ck_assert(mkdtemp(folder) != NULL && chdir(folder) == 0);
    ck_assert(mkdir("src", 0700) == 0 && mkdir("src/Shop", 0700) == 0 && mkfifo("src/Pipe.cs", 0600) == 0);
    put_file("Outside.cs", "a\nb\n", 4);
    put_file("src/Shop/A.cs", "other\n", 6);
    put_file("src/A.cs", "a\nb\n", 4);
    put_file("src/Wide.cs", UTF16, sizeof UTF16);
    assert_search("C:\\work\\Shop\\A.cs", CRLF_SHA1, SOURCE_FOUND, "a\nb\n");
    assert_search("Wide.cs", UTF16_SHA256, SOURCE_FOUND, "a\né\nc");
    assert_search("/work/A.cs", UTF16_SHA256, SOURCE_DIFFERENT, NULL);
    assert_search("/work/../Outside.cs", CRLF_SHA1, SOURCE_MISSING, NULL);
    assert_search("/work/Pipe.cs", CRLF_SHA1, SOURCE_MISSING, NULL);
    assert_search("", CRLF_SHA1, SOURCE_MISSING, NULL);
    assert_range_text(2, 2, NULL, "b");
    assert_range_text(1, 2, NULL, "a b");
    assert_range_text(3, 3, NULL, NULL);
    assert_range_text(1, 2, "a", "a ...");
    assert_range_text(1, 2, "a\n    b", "a b");
    const char *made[] = {"Outside.cs",  "src/Shop/A.cs", "src/A.cs", "src/Wide.cs",
                          "src/Pipe.cs", "src/Shop",      "src",      folder};
    for (size_t i = 0; i < ARRAY_LENGTH(made); i++)
        ck_assert_int_eq(remove(made[i]), 0);
}
END_TEST

TEST_MAIN(a_file_is_found_by_the_end_of_its_path_and_only_inside_the_folders)
