#include "daemon/store/thinning.h"

#include "base/clock.h"
#include "daemon/store/points.h"

#define FULL_DETAIL_NS NS_PER_DAY
#define BLOCK_NS (10 * NS_PER_MINUTE)

enum { MAX_WINDOWS_PER_STEP = 64 };

struct block_sum {
    struct series_set set;
    bool is_short; /* of room or memory, so the block stays as it is */
};

static void add_to_sum(void *context, const struct points_window *window, const struct series *series) {
    (void)window;
    struct block_sum *sum = context;
    sum->is_short |= !series_set_merge(&sum->set, series);
}

#define WINDOWS_OF_BLOCK " FROM windows WHERE" WINDOWS_IN_SPAN "AND process_id = ?5"

static void thin_block_of(struct store *store, int64_t window_id, int64_t service_id, int64_t process_id,
                          int64_t middle_ns) {
    int64_t start_ns = middle_ns - middle_ns % BLOCK_NS;
    const struct row_range block = {service_id, "", start_ns, start_ns + BLOCK_NS - 1, start_ns + BLOCK_NS};
    const struct sql_value *values = VALUES(SPAN(&block), NUMBER(process_id));
    int64_t last_id = database_number(store, "SELECT max(id)" WINDOWS_OF_BLOCK, values);
    if (last_id == window_id)
        return;
    struct block_sum sum = {0};
    points_visit_distributions(store, &block, process_id, add_to_sum, &sum);
    if (!sum.is_short) {
        database_run(store, "DELETE FROM distributions WHERE window_id IN (SELECT id" WINDOWS_OF_BLOCK ")", values);
        points_insert(store, last_id, 0, &sum.set);
        database_run(store,
                     "INSERT INTO state VALUES ('blocks_until_ns', ?1) ON CONFLICT (name)"
                     " DO UPDATE SET value = max(value, ?1)",
                     VALUES(NUMBER(block.until_ns)));
    }
    series_set_free(&sum.set);
}

bool thinning_step(struct store *store, int64_t clock_ns) {
    int64_t done_id = database_number(store, "SELECT value FROM state WHERE name = 'blocks_through'", NULL);
    sqlite3_stmt *query = query_start(
        store, "SELECT id, service_id, process_id, middle_ns, stored_clock_ns FROM windows WHERE id > ? ORDER BY id",
        VALUES(NUMBER(done_id)));
    size_t count = 0;
    for (; count < MAX_WINDOWS_PER_STEP && query_next(store, query) &&
           sqlite3_column_int64(query, 4) < clock_ns - FULL_DETAIL_NS;
         count++) {
        done_id = sqlite3_column_int64(query, 0);
        if (database_number(store, "SELECT 1 FROM distributions WHERE window_id = ? LIMIT 1", VALUES(NUMBER(done_id))))
            thin_block_of(store, done_id, sqlite3_column_int64(query, 1), sqlite3_column_int64(query, 2),
                          sqlite3_column_int64(query, 3));
    }
    query_end(query);
    if (count > 0)
        database_run(store, "REPLACE INTO state VALUES ('blocks_through', ?)", VALUES(NUMBER(done_id)));
    return count == MAX_WINDOWS_PER_STEP;
}

struct store_range thinning_widen(struct store *store, struct store_range range) {
    int64_t until_ns = database_number(store, "SELECT value FROM state WHERE name = 'blocks_until_ns'", NULL);
    if (range.since_ns > 0 && range.since_ns < until_ns)
        range.since_ns -= range.since_ns % BLOCK_NS;
    if (range.until_ns > 0 && range.until_ns < until_ns)
        range.until_ns += (BLOCK_NS - range.until_ns % BLOCK_NS) % BLOCK_NS;
    return range;
}
