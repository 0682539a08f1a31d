/* The parts of pushing that need no server. tests/live/test_push.py has the rest. */
#include "daemon/push/credentials.h"
#include "daemon/push/message.h"
#include "daemon/push/progress.h"
#include "tests/unit/support/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int read_basic(const char *content, struct credentials *credentials) {
    int fd = memfd_create("secret", 0);
    ck_assert_int_eq(write(fd, content, strlen(content)), strlen(content));
    struct settings settings = {0};
    struct error err;
    snprintf(settings.push_basic_auth_file, sizeof settings.push_basic_auth_file, "/proc/self/fd/%d", fd);
    int code = credentials_read(&settings, credentials, &err);
    close(fd);
    return code;
}

START_TEST(the_longest_secret_fits_and_a_longer_is_refused) {
    struct credentials credentials;
    char text[SECRET_SIZE + 1] = "";
    memset(text, ':', SECRET_SIZE - 1);
    ck_assert_int_eq(read_basic(text, &credentials), 0);
    text[SECRET_SIZE - 1] = ':';
    ck_assert_int_eq(read_basic(text, &credentials), -EFBIG);
}
END_TEST

START_TEST(a_piece_of_the_secret_is_recognised) {
    struct credentials credentials;
    ck_assert_int_eq(read_basic("Aladdin:open sesame", &credentials), 0);
    static const char headers[] = "POST / HTTP/1.1\r\nAuthorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==\r\nA: b\r\n";
    credentials_see_headers(&credentials, headers, strlen(headers));
    ck_assert(credentials_appear_in(&credentials, "wrong password ...n sesame"));
    ck_assert(credentials_appear_in(&credentials, "Basic QWxhZGRpbjpv..."));
    ck_assert(!credentials_appear_in(&credentials, "no such user Aladdin"));
}
END_TEST

START_TEST(progress_survives_reopening_and_garbage_starts_afresh) {
    char folder[] = "/tmp/dotprof-push-XXXXXX", path[64];
    ck_assert_ptr_nonnull(mkdtemp(folder));
    struct push_progress saved = {{1700000000123, 16000, 1}, {{7, 0, 0}, {9, 4, 1}}, 2}, none = {0};
    struct push_progress read;
    struct progress_file file = {folder, -1};
    struct error err;
    ck_assert_int_eq(push_progress_open(&file, &read, &err), 0);
    ck_assert_mem_eq(&read, &none, sizeof read);
    for (; saved.parked_count > 0; saved.parked[--saved.parked_count] = none.next) {
        ck_assert_int_eq(push_progress_save(&file, &saved, &err), 0);
        ck_assert_int_eq(push_progress_open(&file, &read, &err), 0);
        ck_assert_mem_eq(&read, &saved, sizeof read);
    }
    const char *const garbage[] = {"5 0\n", "-5 0 0\n0 0 0\n", "5 1 9\n0 0 0\n", "9999999999999999999 0 0 0 0 0", "x"};
    for (size_t i = 0; i < ARRAY_LENGTH(garbage); i++) {
        ck_assert_int_eq(ftruncate(file.fd, 0), 0);
        ck_assert_int_gt(pwrite(file.fd, garbage[i], strlen(garbage[i]), 0), 0);
        ck_assert_int_eq(push_progress_open(&file, &read, &err), 0);
        ck_assert_mem_eq(&read, &none, sizeof read);
    }
    static const char first_format[] = "0000000000000000012 0000000000000000000 0000000000000000000\n"
                                       "0000000000000000007 0000000000000000000 0000000000000000000\n";
    ck_assert_int_gt(pwrite(file.fd, first_format, strlen(first_format), 0), 0);
    ck_assert_int_eq(push_progress_open(&file, &read, &err), 0);
    ck_assert(read.next.row == 12 && read.parked_count == 1 && read.parked[0].row == 7);
    push_progress_close(&file);
    snprintf(path, sizeof path, "%s/" PUSH_PROGRESS_FILE_NAME, folder);
    ck_assert(unlink(path) == 0 && rmdir(folder) == 0);
}
END_TEST

/* Each stack's name alone takes 1,000 bytes. */
static struct profile *make_wordy_profile(int stacks) {
    struct profile *profile = profile_new(PROFILE_CPU, MIB);
    for (int i = 0; i < stacks; i++) {
        char name[1001];
        snprintf(name, sizeof name, "%01000d", i);
        uint32_t frame = profile_frame(profile, name, "Shop");
        profile_add(profile, &frame, 1, 1, 1);
    }
    return profile;
}

START_TEST(a_stack_over_the_limit_still_goes_alone) {
    struct profile *profile = make_wordy_profile(5);
    struct buffer body = {0};
    struct error err;
    size_t count;
    ck_assert_int_eq(push_message_encode(profile, 0, &(struct push_limits){500, 100}, &body, &count, &err), 0);
    ck_assert_uint_eq(count, 1);
    ck_assert_int_eq(push_message_encode(profile, 3, &(struct push_limits){MIB, 100}, &body, &count, &err), 0);
    ck_assert_uint_eq(count, 2);
    buffer_free(&body);
    profile_free(profile);
}
END_TEST

START_TEST(encoding_without_memory_is_an_error) {
    struct profile *profile = make_wordy_profile(20);
    for (size_t nth = 1;; nth++) {
        struct buffer body = {0};
        struct error err;
        size_t count;
        fail_allocation(nth);
        int code = push_message_encode(profile, 0, &(struct push_limits){5000, 100}, &body, &count, &err);
        bool failed = allocation_failed();
        fail_allocation(0);
        buffer_free(&body);
        ck_assert_int_eq(code, failed ? -ENOMEM : 0);
        if (!failed)
            break;
    }
    profile_free(profile);
}
END_TEST

TEST_MAIN(the_longest_secret_fits_and_a_longer_is_refused, a_piece_of_the_secret_is_recognised,
          progress_survives_reopening_and_garbage_starts_afresh, a_stack_over_the_limit_still_goes_alone,
          encoding_without_memory_is_an_error)
