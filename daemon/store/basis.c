#include "daemon/store/basis.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/store/chosen.h"
#include "daemon/store/coverage.h"
#include "daemon/store/points.h"
#include "daemon/store/thinning.h"

static void count_requests(void *context, const struct points_window *window, const struct series *series) {
    (void)window;
    *(double *)context += request_series_inbound_count(series);
}

/* Per process. It comes from a wider range where old requests have been summed. */
static double requests_per_second(struct store *store, struct store_range range) {
    range = thinning_widen(store, range);
    struct row_range span = row_range_of(store, &range, "");
    double count = 0;
    points_visit_distributions(store, &span, 0, count_requests, &count);
    int64_t followed_ns = coverage_measure(store, &span).time.followed_ns;
    return followed_ns > 0 ? count / clock_seconds(followed_ns) : 0;
}

static struct profile_basis basis_of_level(struct store *store, const struct store_range *range, const char *type) {
    struct row_range span = row_range_of(store, range, type);
    size_t count = 0;
    free(row_range_last_rows(store, &span, &count));
    return (struct profile_basis){PER_PROCESS, (double)count, .processes = (int64_t)count};
}

struct profile_basis basis_measure(struct store *store, const struct store_range *range, enum profile_per per,
                                   const struct profile *profile) {
    const struct profile_type_info *type = profile_type_info(profile_get_type(profile));
    if (type->is_level)
        return basis_of_level(store, range, type->name);
    const struct profile_info *info = profile_get_info(profile);
    struct store_range read = {range->service, info->start_ns, .until_ns = info->start_ns + info->duration_ns};
    struct row_range span = row_range_of(store, &read, type->name);
    double seconds = clock_seconds(MAX(profile_followed_ns(profile) - info->unheard_ns, 0));
    double requests = seconds * requests_per_second(store, read);
    return (struct profile_basis){
        per, per == PER_REQUEST ? requests : seconds,
        database_number(store, "SELECT count(DISTINCT process_id) FROM profiles WHERE" PROFILES_IN_SPAN,
                        VALUES(SPAN(&span))),
        seconds, requests};
}

int store_read_basis(struct store *store, const struct store_range *range, enum profile_per per,
                     struct profile *profile, struct error *err) {
    chosen_begin(store, range);
    profile_edit_info(profile)->basis = basis_measure(store, range, per, profile);
    return database_end(store, err);
}
