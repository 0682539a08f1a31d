/* What the fuzzers share. Beside the sanitizers' checks, each states what must hold for any input. */
#ifndef DOTPROF_TESTS_FUZZ_FUZZ_H
#define DOTPROF_TESTS_FUZZ_FUZZ_H

#include "base/text.h"
#include "nettrace/metadata.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline bool fuzz_is_clean(const char *text) {
    char *cleaned = strdup(text);
    assert(cleaned != NULL);
    text_clean(cleaned);
    bool unchanged = strcmp(cleaned, text) == 0;
    free(cleaned);
    return unchanged;
}

/* A file in memory, which the caller closes. */
static inline int fuzz_file(const void *data, size_t size) {
    int fd = memfd_create("input", 0);
    ssize_t written = write(fd, data, size);
    assert(written == (ssize_t)size);
    return fd;
}

/* Up to the first NUL. The caller frees it. */
static inline char *fuzz_text(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    assert(text != NULL);
    return text;
}

/* A folder of this run's own, which is removed at its end. */
const char *fuzz_folder(void);
/* Replaces a file in it, and makes the folders on the way. */
void fuzz_write_file(const char *name, const void *data, size_t size);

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
