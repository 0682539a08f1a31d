/* A diagnosis: the findings of a stretch of history, and what was checked. It reads the store, so it blocks. */
#ifndef DOTPROF_FINDINGS_DIAGNOSIS_H
#define DOTPROF_FINDINGS_DIAGNOSIS_H

#include "config/settings.h"
#include "daemon/findings/finding.h"
#include "daemon/store/store.h"

struct diagnosis_order {
    struct store_range range; /* with both its ends; without a service, all of them */
    const struct settings *settings;
    size_t limit_bytes; /* of a profile */
    int64_t step_ms;    /* for a brief recording, that of its windows; else 0 */
    bool is_brief;
    int64_t now_ns; /* Unix time */
};

enum { DIAGNOSIS_MAX_NOTES = 8 };

/* All zeros is empty. */
struct diagnosis {
    int64_t since_ms; /* the part of the range that has history; both 0 if none has */
    int64_t until_ms;
    size_t processes;
    struct findings findings;
    size_t note_count;
    char notes[DIAGNOSIS_MAX_NOTES][FINDING_SENTENCE_SIZE]; /* what was checked, and what could not be */
};

/* The caller frees the diagnosis in any case. */
int diagnosis_make(struct store *store, const struct diagnosis_order *order, struct diagnosis *diagnosis,
                   struct error *err);
void diagnosis_note(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2, 3);
void diagnosis_free(struct diagnosis *diagnosis);

#endif
