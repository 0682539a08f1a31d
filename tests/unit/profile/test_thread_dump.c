/* Deadlocks in a thread dump, and its way through JSON. */
#include "daemon/format/thread_dump_json.h"
#include "daemon/format/thread_dump_text.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>

enum { THREADS = 12, SEEDS = 300 };

static struct thread_dump *random_dump(unsigned seed) {
    struct thread_dump *dump = thread_dump_new();
    for (uint32_t id = THREADS; id > 0; id--) {
        uint32_t frame = profile_frame(dump->names, id % 2 == 0 ? "Shop.Pay" : "Shop.\x1b[2JRefund", "Shop");
        struct dumped_thread thread = {id, "worker", &frame, id % 5 != 0, .blocked_ns = id * NS_PER_MS};
        thread.waits_for = (uint32_t)rand_r(&seed) % (THREADS + 3); /* also none, itself, and one that has ended */
        thread.stays_blocked = rand_r(&seed) % 8 != 0;
        ck_assert(thread_dump_add(dump, &thread));
    }
    thread_dump_finish(dump);
    return dump;
}

static bool comes_back(const struct thread_dump *dump, const struct dumped_thread *first) {
    const struct dumped_thread *thread = first;
    for (size_t step = 0; step < THREADS && thread != NULL && thread->stays_blocked; step++) {
        thread = thread_dump_find(dump, thread->waits_for);
        if (thread == first)
            return step > 0;
    }
    return false;
}

START_TEST(exactly_the_threads_of_a_lasting_cycle_are_deadlocked) {
    unsigned found = 0;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        struct thread_dump *dump = random_dump(seed);
        for (const struct dumped_thread *thread = dump->threads; thread < dump->threads + dump->count; thread++) {
            ck_assert_int_eq(thread->deadlock != 0, comes_back(dump, thread));
            ck_assert_uint_le(thread->deadlock, dump->deadlock_count);
            if (thread->deadlock != 0)
                ck_assert_uint_eq(thread_dump_find(dump, thread->waits_for)->deadlock, thread->deadlock);
        }
        found += dump->deadlock_count;
        thread_dump_free(dump);
    }
    ck_assert_uint_gt(found, SEEDS / 10);
}
END_TEST

static char *text_of(const struct thread_dump *dump) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    ck_assert_int_eq(thread_dump_write_text(out, dump, NULL), 0);
    fclose(out);
    return text;
}

START_TEST(json_keeps_all_that_the_text_shows) {
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        struct thread_dump *dump = random_dump(seed);
        json_t *document = thread_dump_to_json(dump);
        struct thread_dump *copy = thread_dump_from_json(document);
        json_t *again = thread_dump_to_json(copy);
        ck_assert_uint_eq(copy->deadlock_count, dump->deadlock_count);
        ck_assert(json_equal(json_object_get(document, "threads"), json_object_get(again, "threads")));
        char *text = text_of(dump), *text_of_copy = text_of(copy);
        ck_assert_str_eq(strchr(text, '\n'), strchr(text_of_copy, '\n'));
        ck_assert_ptr_nonnull(strstr(text, "12 threads with 3 different stacks"));
        ck_assert_ptr_null(strchr(text, '\x1b'));
        free(text);
        free(text_of_copy);
        json_decref(document);
        json_decref(again);
        thread_dump_free(dump);
        thread_dump_free(copy);
    }
}
END_TEST

START_TEST(what_is_no_dump_is_refused) {
    json_t *document = json_pack("{s:i}", "threads", 3);
    ck_assert_ptr_null(thread_dump_from_json(document));
    json_decref(document);
}
END_TEST

TEST_MAIN(exactly_the_threads_of_a_lasting_cycle_are_deadlocked, json_keeps_all_that_the_text_shows,
          what_is_no_dump_is_refused)
