/* Who is taken to hold a lock. */
#include "daemon/collect/lock_waits.h"
#include "tests/unit/support/suite.h"

#include "base/clock.h"

enum { LOCK = 0x100, OTHER_LOCK = 0x200 };

static void begin(struct lock_waits *waits, uint64_t thread, uint64_t lock, uint32_t owner, int64_t milliseconds) {
    uint64_t address = 0x1000;
    lock_waits_begin(waits, thread, &(struct lock_wait){true, lock, {milliseconds * NS_PER_MS, &address, .depth = 1}},
                     owner);
}

static uint32_t blocker_of(const struct lock_waits *waits, uint64_t thread) {
    return lock_waits_owner(waits, lock_waits_find(waits, thread));
}

START_TEST(a_lock_passes_to_the_waiter_that_goes_on_and_makes_no_cycle) {
    struct lock_waits waits = {0};
    begin(&waits, 2, LOCK, 1, 0);
    begin(&waits, 3, LOCK, 1, 1);
    begin(&waits, 1, OTHER_LOCK, 3, 500); /* it has just let go of the first */
    lock_waits_end(&waits, 2, 501 * NS_PER_MS);
    ck_assert_uint_eq(blocker_of(&waits, 3), 2);
    begin(&waits, 4, LOCK, 9, 600);
    ck_assert_uint_eq(blocker_of(&waits, 3), 9);
    lock_waits_free(&waits);
}
END_TEST

START_TEST(a_wait_that_gives_up_leaves_the_owner) {
    struct lock_waits waits = {0};
    begin(&waits, 1, OTHER_LOCK, 2, 0);
    begin(&waits, 2, LOCK, 1, 0);
    begin(&waits, 3, LOCK, 1, 10);
    lock_waits_end(&waits, 3, NS_PER_SECOND);
    ck_assert_uint_eq(blocker_of(&waits, 2), 1);
    lock_waits_drop(&waits, 1);
    lock_waits_drop(&waits, 2);
    ck_assert_uint_eq(waits.locks.count + waits.by_thread.count + waits.stack_bytes, 0);
    lock_waits_free(&waits);
}
END_TEST

TEST_MAIN(a_lock_passes_to_the_waiter_that_goes_on_and_makes_no_cycle, a_wait_that_gives_up_leaves_the_owner)
