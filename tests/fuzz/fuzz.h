/* What the fuzzers share. Beside the sanitizers' checks, each states what must hold for any input. */
#ifndef DOTPROF_TESTS_FUZZ_FUZZ_H
#define DOTPROF_TESTS_FUZZ_FUZZ_H

#include "base/text.h"
#include "nettrace/metadata.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline bool fuzz_is_clean(const char *text) {
    char *cleaned = strdup(text);
    assert(cleaned != NULL);
    text_clean(cleaned);
    bool unchanged = strcmp(cleaned, text) == 0;
    free(cleaned);
    return unchanged;
}

/* The input of fuzz_payloads is a series of these, each followed by its stack and its payload. Unlike a stream's
 * framing, that survives most mutations. */
struct fuzz_record {
    uint16_t id;
    uint16_t payload_size;
    uint8_t provider; /* an index of fuzz_providers */
    uint8_t version;
    uint8_t thread;
    uint8_t depth;
    uint8_t time_shift; /* the event comes 2 to this power ns after the one before */
    uint8_t activity;
    uint8_t related_activity;
    uint8_t lost_before;
};

static const char *const fuzz_providers[] = {
    NETTRACE_RUNTIME_PROVIDER,      NETTRACE_RUNDOWN_PROVIDER,
    NETTRACE_SAMPLER_PROVIDER,      "System.Threading.Tasks.TplEventSource",
    "Microsoft.AspNetCore.Hosting",
};

#endif
