#include "tests/fuzz/small_history.h"

#include "base/error.h"
#include "base/macros.h"
#include "daemon/profile/profile.h"
#include "daemon/profile/requests.h"
#include "daemon/profile/vitals.h"
#include "daemon/profile/window_result.h"
#include "daemon/store/scratch.h"
#include "tests/fuzz/fuzz.h"

static void add_series(struct series_set *set, int64_t at_ms) {
    char route[REQUEST_LABELS_SIZE];
    request_labels(false, "GET /orders", route);
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++)
        assert(series_set_add(set, (struct series_key){vital_info(vital)->name, "", SERIES_READINGS},
                              (struct series_point){at_ms, 1}));
    assert(series_set_add(set, (struct series_key){SERIES_REQUEST_OLDEST, route, SERIES_READINGS},
                          (struct series_point){at_ms, 6}));
    assert(series_set_add(set, (struct series_key){SERIES_REQUEST_TIMES, route, SERIES_DISTRIBUTION},
                          (struct series_point){request_bucket(NS_PER_MS), 100}));
}

void small_history_fill(struct store *store) {
    for (int i = 0; i < SMALL_HISTORY_WINDOWS; i++) {
        struct window_result *result = malloc(sizeof *result);
        assert(result != NULL);
        bool is_first = i < SMALL_HISTORY_WINDOWS - 2;
        *result = (struct window_result){.process = {is_first ? 1 : 2, is_first ? 100 : 200, .service = "shop"},
                                         .start_unix_ns = SMALL_HISTORY_START_NS + i * SMALL_HISTORY_WINDOW_NS,
                                         .duration_ns = SMALL_HISTORY_WINDOW_NS};
        process_set_label(&result->process, "pod", is_first ? "a" : "b");
        add_series(&result->series, result->start_unix_ns / NS_PER_MS + 1);
        for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
            struct profile *profile = result->profiles[type] = profile_new(type, MIB);
            assert(profile != NULL);
            profile_add(profile, &(uint32_t){profile_frame(profile, "Shop.Cart.Add", "shop")}, 1, i + 1, i + 1);
        }
        assert(store_add_window(store, result, &(struct error){0}) == 0);
    }
}
