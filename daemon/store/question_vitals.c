/* Answering a question about vitals: in groups, or some processes beside others. */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "daemon/profile/vitals_groups.h"
#include "daemon/store/chosen.h"
#include "daemon/store/question.h"

enum { PROCESSES_PER_GROUP = 8 }; /* a group's requests take about as much memory */

struct grouper {
    struct store *store;
    size_t max_processes;
    struct vitals_groups *groups;
};

/* Adds nothing if the range has no process. */
static int add_group(const struct grouper *grouper, const struct store_range *range, const char *name,
                     struct error *err) {
    struct vitals_report report;
    int rc = store_read_vitals(grouper->store, range, grouper->max_processes, &report, err);
    if (rc == 0 && report.service_count > 0 && !vitals_groups_add(grouper->groups, name, &report))
        rc = error_out_of_memory(err);
    vitals_report_free(&report);
    return rc;
}

static bool comes_again_later(const struct service_vitals *service, size_t place, const char *key) {
    struct where_text value = chosen_value_of(&service->processes[place].life, key);
    for (size_t later = place + 1; later < service->process_count; later++)
        if (strcmp(chosen_value_of(&service->processes[later].life, key).text, value.text) == 0)
            return true;
    return false;
}

static int compare_names(const void *left, const void *right) {
    return strverscmp(((const struct vitals_group *)left)->name, ((const struct vitals_group *)right)->name);
}

static int add_each_value(const struct grouper *grouper, const struct store_question *question,
                          const struct service_vitals *lives, struct error *err) {
    struct vitals_groups *groups = grouper->groups;
    size_t room = CLAMP(grouper->max_processes / PROCESSES_PER_GROUP, 2, PROFILE_MAX_GROUPS);
    for (size_t place = lives->process_count; place-- > 0;) {
        if (comes_again_later(lives, place, question->by))
            continue;
        const struct process_life *life = &lives->processes[place].life;
        struct where_text value = chosen_value_of(life, question->by);
        struct store_range range = question->range;
        range.group = &(struct store_group){question->by, value.text};
        if (groups->count == room)
            groups->omitted++;
        else if (add_group(grouper, &range, chosen_group_name(life, question->by).text, err) < 0)
            return err->code;
    }
    if (groups->count > 1)
        qsort(groups->items, groups->count, sizeof *groups->items, compare_names);
    return 0;
}

static int read_by_key(const struct grouper *grouper, const struct store_question *question, struct error *err) {
    struct vitals_report lives;
    int rc = store_read_lives(grouper->store, &question->range, grouper->max_processes, &lives, err);
    if (rc == 0 && lives.service_count > 0)
        rc = add_each_value(grouper, question, &lives.services[0], err);
    vitals_report_free(&lives);
    return rc;
}

static int add_side(const struct grouper *grouper, const struct store_range *range, struct error *err) {
    struct where_text name = where_is_empty(range->where) ? (struct where_text){"all"} : where_text(range->where);
    return add_group(grouper, range, name.text, err);
}

static int read_against_base(const struct grouper *grouper, const struct store_question *question, struct error *err) {
    struct vitals_groups *groups = grouper->groups;
    int rc = add_side(grouper, &question->range, err);
    if (rc < 0 || groups->count == 0)
        return rc;
    struct store_range base = question->base;
    const struct vitals_group *own = &groups->items[0];
    if (!question->base_has_own_time && own->until_ns > 0)
        rc = store_narrow_to_same_time(grouper->store, &base, "", own->since_ns, own->until_ns - own->since_ns, err);
    if (rc == 0)
        rc = add_side(grouper, &base, err);
    if (rc == 0 && groups->count == 1)
        return error_set(err, -ENODATA, "the base: history holds nothing of %s where %s in the range", base.service,
                         where_text(base.where).text);
    return rc;
}

int store_answer_read_vitals(struct store *store, const struct store_question *question, size_t max_processes,
                             struct vitals_groups *groups, struct error *err) {
    *groups = (struct vitals_groups){.since_ns = question->range.since_ns, .until_ns = question->range.until_ns};
    if (question->range.service == NULL)
        return error_set(err, -EINVAL, "processes are compared within one service; name it");
    struct grouper grouper = {store, max_processes, groups};
    return question->has_base ? read_against_base(&grouper, question, err) : read_by_key(&grouper, question, err);
}
