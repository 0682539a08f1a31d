/* What every unit test program shares. A file ends in `TEST_MAIN(first_test, second_test, ...)`. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_SUITE_H
#define DOTPROF_TESTS_UNIT_SUPPORT_SUITE_H

#include "base/macros.h"

#include <check.h>
#include <stdbool.h>

int suite_run(const char *name, const TTest *const *tests, size_t count);

#define TEST_MAIN(...)                                          \
    int main(void) {                                            \
        const TTest *tests[] = {__VA_ARGS__};                   \
        return suite_run(__FILE__, tests, ARRAY_LENGTH(tests)); \
    }

/* With all that is in it. */
void remove_folder(const char *path);

/* Makes the `nth` malloc, calloc, realloc or strdup from now fail, once, in our code on this thread. 0 is none. */
void fail_allocation(size_t nth);

/* Whether that allocation has been reached. A sweep raises `nth` until it is not. */
bool allocation_failed(void);

#endif
