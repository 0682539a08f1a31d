/* A finding: what went wrong in one process, when, where in the code, and what to do. A plain value with clean text. */
#ifndef DOTPROF_FINDINGS_FINDING_H
#define DOTPROF_FINDINGS_FINDING_H

#include "base/error.h"
#include "base/profile_type.h"
#include "daemon/profile/process.h"

enum finding_kind {
    FINDING_CPU,
    FINDING_THROTTLED,
    FINDING_GC,
    FINDING_EXCEPTIONS,
    FINDING_CONTENTION,
    FINDING_DEADLOCK,
    FINDING_STARVATION,
    FINDING_SLOW_REQUESTS,
    FINDING_STUCK_REQUESTS,
    FINDING_MANAGED_LEAK,
    FINDING_NATIVE_LEAK,
    FINDING_EXIT,
    FINDING_KIND_COUNT,
};

#define FINDING_BIT(kind) (1U << (kind))

struct finding_kind_info {
    const char *name; /* public */
    const char *title;
    double weight;
};

const struct finding_kind_info *finding_kind_info(enum finding_kind kind);

/* A place in the code. All zeros is none. */
struct site {
    char method[1024]; /* whole, since the page looks it up in a profile */
    char file[256];    /* as it was compiled; "" if it is not known */
    uint32_t line;
    uint32_t last_line;
    bool is_own;
};

struct site_text {
    char text[560];
};

/* "Quotes.Load (Quotes.cs:41)". */
struct site_text site_text(const struct site *site);

enum { FINDING_MAX_EVIDENCE = 10, FINDING_SENTENCE_SIZE = 700 };

struct finding {
    enum finding_kind kind;
    char service[sizeof((struct process_identity *)NULL)->service];
    int pid;
    uint64_t instance;
    char pod[sizeof((struct process_label *)NULL)->value]; /* this and the next are "" if it has none */
    char version[sizeof((struct process_label *)NULL)->value];
    int64_t since_ms;
    int64_t until_ms;
    bool is_open;      /* it still goes on */
    bool is_suspected; /* the evidence does not prove it, and the remedy is the next step */
    char summary[2 * FINDING_SENTENCE_SIZE];
    size_t evidence_count;
    char evidence[FINDING_MAX_EVIDENCE][FINDING_SENTENCE_SIZE];
    char remedy[FINDING_SENTENCE_SIZE];
    struct site site; /* the user's own, or none */
    bool has_profile; /* that shows it */
    enum profile_type profile_type;
    int64_t profile_since_ms;
    int64_t profile_until_ms;

    double weight;          /* a rule may multiply it */
    double delayed_threads; /* how much waiting it tells of, where waiting for a core could be all of that; else 0 */
    unsigned explains;      /* the kinds that it brings about, where they come at the same time */
    unsigned explained_by;  /* kinds that bring it about, beyond those that say so themselves */
    unsigned told;          /* the kinds of the effects that its evidence tells of */
    unsigned occurrences;   /* with the others of the same cause, which were merged into it */
    int64_t first_ms;       /* of them all */
    int64_t last_ms;
    bool is_only_for_loop; /* an end that means nothing unless it repeats */
};

struct finding finding_new(enum finding_kind kind, const struct process_identity *process, int64_t since_ms,
                           int64_t until_ms);

/* The first and last add to the text that is there. Evidence past the limit is dropped. */
void finding_say(struct finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);
void finding_show(struct finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);
void finding_advise(struct finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

/* All zeros is empty. */
struct findings {
    struct finding *items;
    size_t count;
    size_t capacity;
};

void findings_free(struct findings *findings);

#endif
