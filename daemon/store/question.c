#include "daemon/store/question.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "config/values.h"
#include "daemon/profile/diff.h"
#include "daemon/store/chosen.h"
#include "daemon/store/coverage.h"

/* Of the requests that a process serves in a second, on one side and the other. */
#define NOTABLE_LOAD_RATIO 1.25

static int choose_per(struct store_question *question, const char *per, struct error *err) {
    if (per == NULL)
        return 0;
    if (diff_parse_per(per, &question->per, err) < 0 || question->per == PER_RUN)
        return error_set(err, -EINVAL, "amounts can be per second, process or request, but not per '%.40s'", per);
    if (question->per == PER_SECOND && question->by[0] != '\0')
        return error_set(err, -EINVAL, "groups are compared per process or per request");
    return 0;
}

int store_question_choose(struct store_question *question, const struct store_choices *choices, struct error *err) {
    bool has_other_processes = !where_is_empty(choices->base_where);
    question->base_has_own_time = question->has_base;
    question->has_base |= has_other_processes;
    if (!question->base_has_own_time)
        question->base = question->range;
    question->where = *choices->where;
    question->base_where = where_of_base(choices->where, choices->base_where);
    question->range.where = &question->where;
    question->base.where = &question->base_where;
    question->per = has_other_processes || choices->by != NULL ? PER_PROCESS : PER_SECOND;
    if (choices->by == NULL || !value_trim(choices->by, strlen(choices->by), question->by, sizeof question->by))
        question->by[0] = '\0';
    if (choices->base_where->is_rest && where_is_empty(choices->where))
        return error_set(err, -EINVAL, "there is no 'rest' to compare with, since no processes were chosen");
    if (choices->by != NULL && (question->by[0] == '\0' || strpbrk(choices->by, "=,") != NULL))
        return error_set(err, -EINVAL, "groups go by one key, such as pid, pod or version, not '%.60s'", choices->by);
    if (choices->by != NULL && question->has_base)
        return error_set(err, -EINVAL, "groups cannot be compared with a base; leave one of them out");
    return choose_per(question, choices->per, err);
}

int store_question_check(struct store *store, const struct store_question *question, struct error *err) {
    int rc = store_check_where(store, &question->range, err);
    if (rc == 0 && question->has_base && store_check_where(store, &question->base, err) < 0)
        rc = error_prefix(err, "the base");
    if (rc < 0 || question->by[0] == '\0')
        return rc;
    struct where any_value = {1, {{.value = "*"}}, false};
    memcpy(any_value.conditions[0].key, question->by, sizeof question->by);
    return store_check_where(store, &(struct store_range){question->range.service, .where = &any_value}, err);
}

static int describe(struct store *store, const struct store_range *range, enum profile_per per, struct profile *profile,
                    struct error *err) {
    int rc = profile_set_label(profile, PROFILE_LABEL_WHERE, where_text(range->where).text, err);
    if (rc == 0 && per != PER_SECOND)
        rc = store_read_basis(store, range, per, profile, err);
    struct profile_basis basis = profile_get_info(profile)->basis;
    if (rc == 0 && basis.per == PER_REQUEST && basis.requests <= 0)
        return error_set(err, -ENODATA, "history holds no request of %s%s%s in that time, so nothing is per request",
                         range->service, where_is_empty(range->where) ? "" : " with ", where_text(range->where).text);
    return rc;
}

int store_narrow_to_same_time(struct store *store, struct store_range *base, const char *type, int64_t since_ns,
                              int64_t duration_ns, struct error *err) {
    struct store_range same = *base;
    same.since_ns = since_ns;
    same.until_ns = since_ns + duration_ns;
    chosen_begin(store, &same);
    struct row_range span = row_range_of(store, &same, type);
    int64_t shared_ns = coverage_measure(store, &span).time.covered_ns;
    span = row_range_of(store, base, type);
    if (2 * shared_ns >= MIN(duration_ns, coverage_measure(store, &span).time.covered_ns))
        *base = same;
    return database_end(store, err);
}

static int note_unequal_load(struct store_answer *answer, struct error *err) {
    static const char *const NOTES[][2] = {
        [PER_PROCESS] = {"Each process served fewer requests than in the base. Comparing per request allows for that.",
                         "Each process served more requests than in the base. Comparing per request allows for that."},
        [PER_REQUEST] = {
            "Each process served fewer requests than in the base, so work outside requests seems to grow.",
            "Each process served more requests than in the base, so work outside requests seems to shrink."}};
    struct profile_basis own = profile_get_info(answer->profile)->basis, base = profile_get_info(answer->base)->basis;
    if (own.requests <= 0 || base.requests <= 0) /* they are counted only for these two */
        return 0;
    double ratio = (own.requests / own.process_seconds) / (base.requests / base.process_seconds);
    return MAX(ratio, 1 / ratio) < NOTABLE_LOAD_RATIO
               ? 0
               : profile_add_note(answer->profile, NOTES[own.per][ratio > 1], err);
}

static int read_base(struct store *store, const struct store_question *question, size_t limit_bytes,
                     struct store_answer *answer, struct error *err) {
    enum profile_type type = profile_get_type(answer->profile);
    const struct profile_info *own = profile_get_info(answer->profile);
    struct store_range range = question->base;
    int rc = 0;
    if (!question->base_has_own_time && !profile_type_info(type)->is_level)
        rc = store_narrow_to_same_time(store, &range, profile_type_info(type)->name, own->start_ns, own->duration_ns,
                                       err);
    if (rc == 0)
        rc = store_read_profile(store, &range, type, limit_bytes, &answer->base, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    rc = describe(store, &range, question->per, answer->base, err);
    return rc < 0 ? rc : note_unequal_load(answer, err);
}

int store_answer_read(struct store *store, const struct store_question *question, enum profile_type type,
                      size_t limit_bytes, struct store_answer *answer, struct error *err) {
    *answer = (struct store_answer){0};
    const struct store_range *range = &question->range;
    if (question->by[0] != '\0' && (answer->groups = calloc(1, sizeof *answer->groups)) == NULL)
        return error_out_of_memory(err);
    struct store_grouping grouping = {question->by, question->per, answer->groups};
    int rc = answer->groups != NULL
                 ? store_read_groups(store, range, type, limit_bytes, &grouping, &answer->profile, err)
                 : store_read_profile(store, range, type, limit_bytes, &answer->profile, err);
    if (rc == 0)
        rc = describe(store, range, question->per, answer->profile, err);
    return rc == 0 && question->has_base ? read_base(store, question, limit_bytes, answer, err) : rc;
}

void store_answer_free(struct store_answer *answer) {
    profile_free(answer->profile);
    profile_free(answer->base);
    free(answer->groups);
    *answer = (struct store_answer){0};
}
