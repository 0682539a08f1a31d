/* dotprof vitals: processes' lives, vitals and requests over a range of history. It needs no daemon. */
#include <stdio.h>

#include "base/macros.h"
#include "daemon/api/vitals_json.h"
#include "daemon/cli/command.h"
#include "daemon/cli/service_choice.h"
#include "daemon/cli/vitals_table.h"
#include "daemon/format/json_put.h"
#include "daemon/store/question.h"

static int choose_question(const struct invocation *invocation, struct store *store, const struct store_service *extent,
                           struct store_question *question, struct error *err) {
    question->range = (struct store_range){extent->name, invocation->since_ns,
                                           .until_ns = invocation->until_ns != 0 ? invocation->until_ns
                                                                                 : MAX(clock_unix(), extent->last_ns)};
    int rc = invocation->since_ns != 0
                 ? 0
                 : service_choice_default_since(store, extent, &invocation->where, &question->range, err);
    struct store_choices choices = {&invocation->where, &invocation->base_where, invocation->by, NULL};
    if (rc == 0)
        rc = store_question_choose(question, &choices, err);
    return rc < 0 ? rc : store_question_check(store, question, err);
}

/* These two return -ENOENT, with no text, if the range has no process. */
static int print_processes(const struct invocation *invocation, struct store *store, const struct store_range *range,
                           struct error *err) {
    struct vitals_report report;
    int rc = store_read_vitals(store, range, VITALS_MAX_PROCESSES, &report, err);
    if (rc == 0 && report.service_count == 0)
        rc = -ENOENT;
    if (rc == 0)
        rc =
            invocation->json ? put_print(stdout, vitals_json_report(&report), err) : vitals_print(stdout, &report, err);
    vitals_report_free(&report);
    return rc;
}

static int print_groups(const struct invocation *invocation, struct store *store, const struct store_question *question,
                        struct error *err) {
    struct vitals_groups groups;
    int rc = store_answer_read_vitals(store, question, VITALS_MAX_PROCESSES, &groups, err);
    if (rc == 0 && groups.count == 0)
        rc = -ENOENT;
    if (rc == 0)
        rc = invocation->json ? put_print(stdout, vitals_json_groups(&groups), err)
                              : vitals_print_groups(stdout, &groups, err);
    vitals_groups_free(&groups);
    return rc;
}

static int print_answer(const struct invocation *invocation, struct store *store, struct service_list list,
                        struct error *err) {
    struct store_service extent = {0};
    struct store_question question = {0};
    int rc = service_choice_extent(list, invocation, &extent, err);
    if (rc == 0)
        rc = choose_question(invocation, store, &extent, &question, err);
    if (rc < 0)
        return rc;
    rc = store_question_compares(&question) ? print_groups(invocation, store, &question, err)
                                            : print_processes(invocation, store, &question.range, err);
    return rc != -ENOENT ? rc
                         : service_choice_refuse_nothing(store, &invocation->settings, &extent, &question.range, err);
}

int command_vitals(const struct invocation *invocation) {
    struct store *store = NULL;
    struct store_service *services = NULL;
    size_t count = 0;
    struct error err;
    int rc = store_open_reader(invocation->settings.state_dir, &store, &err);
    if (rc == 0)
        rc = store_list_lived_services(store, &services, &count, &err);
    if (rc == 0)
        rc = print_answer(invocation, store, (struct service_list){services, count}, &err);
    store_free_services(services, count);
    store_close(store);
    return command_conclude(rc, &err);
}
