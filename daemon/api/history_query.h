/* A request for history as a plain value, and the answers to it. The answers block. */
#ifndef DOTPROF_API_HISTORY_QUERY_H
#define DOTPROF_API_HISTORY_QUERY_H

#include "daemon/format/format.h"
#include "daemon/format/user_code.h"
#include "daemon/http/routes.h"
#include "daemon/profile/process.h"
#include "daemon/store/question.h"

/* What a request leaves out has its default. The ranges point at `service`, so a query must not be moved. */
struct history_query {
    char service[sizeof((struct process_identity *)NULL)->service];
    struct store_question question;
    bool compares_processes; /* it has `by` or `base_where` */
    enum profile_type type;
    const struct profile_format *format; /* NULL for the viewer's own JSON */
    bool by_count;
    bool by_line;
    struct user_code user_code;
    const struct settings *settings;
    bool shares_source;
    size_t points;
    uint64_t vitals;          /* a bit for each that a timeline is to have */
    size_t merge_limit_bytes; /* of each merged profile */
};

enum history_subject { HISTORY_NO_QUERY, HISTORY_ONE_SERVICE, HISTORY_ANY_SERVICE };

/* Returns 0, or -EINVAL with the parameter's name in the error. The ranges have no service if none is needed or given.
 */
int history_query_parse(struct history_query *query, const struct http_request *request, enum history_subject subject,
                        struct error *err);

/* Each fills `reply` and returns 0, or returns -ENOENT or -ENODATA where there is no such history, -EINVAL for a key
 * that no process has, or another -errno. */
typedef int history_answer_fn(struct store *store, const struct history_query *query, struct http_reply *reply,
                              struct error *err);
history_answer_fn history_answer_services, history_answer_timeline, history_answer_profile, history_answer_vitals,
    history_answer_processes, history_answer_findings;

#endif
