/* /api/history/findings: what `dotprof diagnose --json` prints. */
#include "daemon/api/history_query.h"
#include "daemon/findings/report.h"

int history_answer_findings(struct store *store, const struct history_query *query, struct http_reply *reply,
                            struct error *err) {
    struct diagnosis_order order = {query->question.range, query->settings, query->merge_limit_bytes,
                                    .now_ns = clock_unix()};
    struct diagnosis diagnosis;
    int result = diagnosis_make(store, &order, &diagnosis, err);
    if (result == 0)
        http_reply_json(reply, diagnosis_json(&diagnosis, &(struct evidence_source){.has_history = true}));
    diagnosis_free(&diagnosis);
    return result;
}
