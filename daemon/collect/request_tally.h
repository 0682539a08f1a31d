/* Counts ended requests by name and time, and estimates the time in which they are heard only in bursts. Pure.
 *
 * A burst of length L holds all of a request of length d only if that begins in the first L - d of it, so each counts
 * as 1 / (L - d) a second. The burst lasts until those that began in its first part, the cohort's, have ended or have
 * had long enough, and so no request counts for more than 1 / that part. */
#ifndef DOTPROF_COLLECT_REQUEST_TALLY_H
#define DOTPROF_COLLECT_REQUEST_TALLY_H

#include "daemon/collect/request_names.h"
#include "daemon/collect/window.h"

enum request_mark { MARK_ERROR = 1, MARK_UNFINISHED = 2, MARK_NO_STATUS = 4 };

/* All zeros is empty. The maps count requests by their name, bucket and marks, which bounds them. */
struct request_tally {
    struct map heard;  /* all the time, since the windows last took them */
    struct map burst;  /* in the burst under way */
    struct map latest; /* in the latest burst that has ended */
    int64_t latest_ns; /* its length; 0 if there was none */
    int64_t latest_cohort_ns;
    int64_t estimated_ns; /* up to when windows have their estimate; 0 while requests are heard all the time */
};

void request_tally_free(struct request_tally *tally);
size_t request_tally_bytes(const struct request_tally *tally);

void request_tally_add(struct request_tally *tally, bool is_in_burst, uint32_t key, int64_t duration_ns,
                       unsigned marks);
void request_tally_end_burst(struct request_tally *tally, int64_t length_ns, int64_t cohort_ns);

/* Gives the open windows all up to `time_ns`. Call it before one opens or closes. */
void request_tally_flush(struct request_tally *tally, const struct request_names *names, struct window *windows,
                         int64_t time_ns);

#endif
