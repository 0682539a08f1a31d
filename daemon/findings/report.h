/* A diagnosis as text and as JSON. */
#ifndef DOTPROF_FINDINGS_REPORT_H
#define DOTPROF_FINDINGS_REPORT_H

#include "daemon/findings/diagnosis.h"

#include <jansson.h>
#include <stdio.h>

/* Where the profile behind a finding can be had. */
struct evidence_source {
    bool has_history;      /* else it takes a new recording */
    const char *state_dir; /* NULL where a command finds it by itself */
};

/* NULL if out of memory. */
json_t *diagnosis_json(const struct diagnosis *diagnosis, const struct evidence_source *source);

/* A failed write is left in the stream's error flag. */
void diagnosis_print(FILE *out, const struct diagnosis *diagnosis, const struct evidence_source *source);

#endif
