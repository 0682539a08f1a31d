/* What `report` and the routes ask of the history: a profile, whole or in groups, and one to compare it with. */
#ifndef DOTPROF_STORE_QUESTION_H
#define DOTPROF_STORE_QUESTION_H

#include "base/where.h"
#include "daemon/profile/groups.h"
#include "daemon/store/store.h"

/* As the user gave them. The first two may be empty, and the others NULL. */
struct store_choices {
    const struct where *where;
    const struct where *base_where;
    const char *by;
    const char *per;
};

/* The ranges point into it, so it must not be moved. */
struct store_question {
    struct store_range range;
    struct store_range base;
    bool has_base;
    bool base_has_own_time; /* else it is other processes, over the same minutes */
    struct where where;
    struct where base_where;
    char by[WHERE_KEY_SIZE]; /* or "" */
    enum profile_per per;
};

/* Completes a question that has its times, and `has_base` if those include a base. Returns 0 or -EINVAL. */
int store_question_choose(struct store_question *question, const struct store_choices *choices, struct error *err);

/* As store_check_where, for all that the question names. */
int store_question_check(struct store *store, const struct store_question *question, struct error *err);

struct store_answer {
    struct profile *profile;
    struct profile *base;          /* NULL if none was asked for, or there is none */
    struct profile_groups *groups; /* likewise */
};

/* -ENOENT if the range has no such profile; -ENODATA if history cannot answer. Free the answer in any case. */
int store_answer_read(struct store *store, const struct store_question *question, enum profile_type type,
                      size_t limit_bytes, struct store_answer *answer, struct error *err);
void store_answer_free(struct store_answer *answer);

static inline bool store_question_compares(const struct store_question *question) {
    return question->has_base || question->by[0] != '\0';
}

struct vitals_groups;

/* For a question that compares: a group for each value, or the range's and then the base's. It reads as many processes
 * of each as store_read_vitals. There is no group if the range has no process. Free them in any case. */
int store_answer_read_vitals(struct store *store, const struct store_question *question, size_t max_processes,
                             struct vitals_groups *groups, struct error *err);

/* A canary is compared with the rest while both ran: this gives the base the canary's time, by the windows of a type or
 * by all (""). Where the base had all but ended by then, as the old version has after a deployment, it stays. */
int store_narrow_to_same_time(struct store *store, struct store_range *base, const char *type, int64_t since_ns,
                              int64_t duration_ns, struct error *err);

#endif
