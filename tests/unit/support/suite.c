#include "tests/unit/support/suite.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEST_TIMEOUT_SECONDS = 120 }; /* only to end a test that hangs */

int suite_run(const char *name, const TTest *const *tests, size_t count) {
    TCase *cases = tcase_create("unit");
    tcase_set_timeout(cases, TEST_TIMEOUT_SECONDS);
    for (size_t i = 0; i < count; i++)
        tcase_add_test(cases, tests[i]);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* NOLINTBEGIN: the linker's --wrap dictates these names, and an allocator has nowhere but a global for its state. */
static _Thread_local size_t allocations_until_failure;
static _Thread_local bool has_failed;

void fail_allocation(size_t nth) {
    allocations_until_failure = nth;
    if (nth > 0)
        has_failed = false;
}

bool allocation_failed(void) {
    return has_failed;
}

static bool fails_now(void) {
    if (allocations_until_failure == 0 || --allocations_until_failure > 0)
        return false;
    return has_failed = true;
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
char *__real_strdup(const char *text);

void *__wrap_malloc(size_t size) {
    return fails_now() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return fails_now() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size) {
    return fails_now() ? NULL : __real_realloc(memory, size);
}

char *__wrap_strdup(const char *text) {
    return fails_now() ? NULL : __real_strdup(text);
}

/* check's own allocator, which every assertion calls. */
void *__wrap_emalloc(size_t size) {
    return __real_malloc(size);
}
/* NOLINTEND */

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void remove_folder(const char *path) {
    ck_assert_int_eq(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}
