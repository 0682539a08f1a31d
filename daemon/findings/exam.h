/* The examination of one process: what a rule may read, and how it reports. A rule is one file in rules/, and one row
 * in diagnosis.c. A failure is kept in `error`, and makes later reads come back empty. */
#ifndef DOTPROF_FINDINGS_EXAM_H
#define DOTPROF_FINDINGS_EXAM_H

#include "base/units.h"
#include "daemon/findings/symptoms.h"
#include "daemon/findings/tally.h"
#include "daemon/profile/life.h"
#include "daemon/store/evidence.h"

#define CAPTURE_LAG_MS 20000 /* from a symptom until the capture that it calls for */

struct exam {
    struct store *store;
    const struct thresholds *thresholds;
    const struct text_list *own_code;
    size_t limit_bytes; /* of a profile */
    bool is_brief;      /* a recording of seconds, so a symptom need not last */
    const struct process_life *life;
    int64_t since_ms;   /* what ended before this is only background */
    int64_t until_ms;   /* of the process's history, within the range */
    struct chart chart; /* it begins earlier, to show what is usual. A process without windows has no steps. */
    struct findings findings;
    size_t crowded_out; /* findings that were dropped, since the machine's load explains them */
    struct error error;
};

typedef void rule(struct exam *exam);

rule rule_cpu, rule_throttled, rule_gc, rule_exceptions, rule_contention, rule_deadlock, rule_starvation,
    rule_slow_requests, rule_stuck_requests, rule_managed_leak, rule_native_leak, rule_exit;

struct period {
    int64_t since_ms;
    int64_t until_ms;
};

struct period exam_period(const struct exam *exam, struct stretch stretch);

/* The caller fills it, and then hands it to exam_report. */
struct finding exam_finding(const struct exam *exam, enum finding_kind kind, struct period period);
void exam_report(struct exam *exam, const struct finding *finding);

/* A time in which a symptom showed, with short breaks at most. */
struct episode {
    struct stretch stretch;
    struct period period;
    struct period worst; /* a few minutes of it at most, whose profiles are quick to merge */
    struct period calm;  /* a few minutes before it; may be empty */
    struct readings usual;
    int64_t shown_ms;
};

struct episode_search {
    symptom *shows;
    int channel; /* whose highest reading is the worst moment */
    int64_t least_ms;
    void (*judge)(struct exam *exam, const struct episode *episode);
};

/* Has the longest few episodes judged. */
void exam_episodes(struct exam *exam, const struct episode_search *search);

/* The caller frees it. NULL where there is none, or nothing was heard. A level is that of the period's end. */
struct profile *exam_profile(struct exam *exam, enum profile_type type, struct period period);

/* The same, but NULL if its windows reach into what follows. */
struct profile *exam_base_profile(struct exam *exam, enum profile_type type, struct period period);

struct comparison_of_sites {
    bool has_profile;
    bool has_base;
    struct culprit culprit;
    double total;
    double base_total;
};

/* What gained most from `calm` to `worst`, of the stacks that pass. `wanted` may be NULL. */
struct comparison_of_sites exam_compare(struct exam *exam, enum profile_type type, struct period calm,
                                        struct period worst, stack_test *wanted, const void *context);

void exam_visit_dumps(struct exam *exam, enum dump_kind kind, struct period period, store_dump_visitor *visit,
                      void *context);

static inline int64_t dump_time_ms(const struct thread_dump *dump) {
    return profile_get_info(dump->names)->start_ns / NS_PER_MS;
}

void finding_link(struct finding *finding, enum profile_type type, struct period period);

/* Takes the site only if it is the user's own. */
void finding_blame(struct finding *finding, const struct site *site);

/* Names the caller of a helper, where there is one. */
void finding_show_caller(struct finding *finding, const struct culprit *culprit);

/* Says why a site that is not the user's own may be theirs all the same. */
void finding_explain_foreign(struct finding *finding, const struct site *site);

/* Numbers in sentences. */
struct units_text text_of_ms(double ms);
struct units_text text_of_bytes(double bytes);
struct units_text text_of_count(double count);

#endif
