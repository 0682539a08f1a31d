/* Whatever bytes the history holds as vitals, requests and labels, every question about it has an answer.
 * Stored profiles and thread dumps have fuzzers of their own. */
#include "base/cursor.h"
#include "base/macros.h"
#include "config/settings.h"
#include "daemon/api/history_query.h"
#include "daemon/http/routes.h"
#include "daemon/store/database.h"
#include "daemon/store/scratch.h"
#include "daemon/store/thinning.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/small_history.h"

static const struct {
    history_answer_fn *answer;
    const char *by;
} QUESTIONS[] = {{history_answer_findings},      {history_answer_timeline},       {history_answer_vitals},
                 {history_answer_vitals, "pod"}, {history_answer_profile, "pod"}, {history_answer_processes}};

/* An input is a byte for a question, and then changes. Each is a byte for one of these, a row, a byte of size, and the
 * new bytes. */
static const char *const CHANGES[] = {
    "UPDATE points SET data = ?2 WHERE series_id = ?1",
    "UPDATE points SET data = ?2 WHERE series_id = ?1 AND window_id BETWEEN 4 AND 6",
    "UPDATE distributions SET data = ?2 WHERE window_id >= ?1",
    "UPDATE processes SET labels = CAST(?2 AS TEXT) WHERE id = ?1",
    "UPDATE OR IGNORE series SET labels = CAST(?2 AS TEXT) WHERE id = ?1",
};

static struct store *fresh_history(void) {
    static struct store *original;
    struct store *copy;
    struct error err;
    if (original == NULL) {
        assert(store_open_scratch(&original, &err) == 0);
        small_history_fill(original);
    }
    assert(database_open("", DATABASE_SCRATCH, &copy, &err) == 0);
    sqlite3_backup *backup = sqlite3_backup_init(copy->db, "main", original->db, "main");
    assert(sqlite3_backup_step(backup, -1) == SQLITE_DONE && sqlite3_backup_finish(backup) == SQLITE_OK);
    return copy;
}

static void change(struct store *store, struct cursor input) {
    database_begin(store);
    while (cursor_left(&input) > 0) {
        const char *sql = CHANGES[cursor_u8(&input) % ARRAY_LENGTH(CHANGES)];
        uint8_t row = cursor_u8(&input);
        size_t size = cursor_u8(&input);
        size = MIN(size, cursor_left(&input));
        database_run(store, sql, VALUES(NUMBER(row), BYTES(cursor_take(&input, size), size)));
    }
    assert(database_end(store, &(struct error){0}) == 0);
}

static void ask(struct store *store, history_answer_fn *answer, const char *by) {
    static struct settings settings;
    if (settings.window_ns == 0)
        settings_init(&settings, COMMAND_DAEMON);
    struct history_query query = {"shop",
                                  .compares_processes = by != NULL,
                                  .settings = &settings,
                                  .points = 16,
                                  .vitals = UINT64_MAX,
                                  .merge_limit_bytes = MIB};
    query.question.range =
        (struct store_range){query.service, SMALL_HISTORY_START_NS,
                             .until_ns = SMALL_HISTORY_START_NS + SMALL_HISTORY_WINDOWS * SMALL_HISTORY_WINDOW_NS};
    struct error err;
    struct store_choices choices = {&(struct where){0}, &(struct where){0}, by, by != NULL ? "request" : NULL};
    assert(store_question_choose(&query.question, &choices, &err) == 0);
    struct http_reply reply = {0};
    int code = answer(store, &query, &reply, &err);
    assert(code == 0 ? reply.status == 0 : code == -ENOENT || code == -ENODATA);
    free(reply.body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct store *store = fresh_history();
    struct cursor input = cursor_over(data, size);
    size_t question = cursor_u8(&input) % ARRAY_LENGTH(QUESTIONS);
    change(store, input);
    ask(store, QUESTIONS[question].answer, QUESTIONS[question].by);
    database_begin(store);
    (void)thinning_step(store, INT64_MAX);
    assert(database_end(store, &(struct error){0}) == 0);
    store_close(store);
    return 0;
}
