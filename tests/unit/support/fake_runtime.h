/* A .NET 9 that answers by itself, with streams that hold no event. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_FAKE_RUNTIME_H
#define DOTPROF_TESTS_UNIT_SUPPORT_FAKE_RUNTIME_H

#include "daemon/discover/candidate.h"
#include "tests/unit/support/mock_runtime.h"

struct fake_session {
    int fd; /* -1 once it has ended */
    uint32_t buffer_mb;
    uint64_t rundown_keywords;
    uint64_t keywords; /* of its first provider */
    bool was_stopped;
};

struct fake_runtime {
    struct stage *stage;
    int listen_fd;
    const char *assembly;
    bool refuses_sessions;
    bool sends_no_header;
    struct fake_session sessions[64];
    size_t session_count;
    size_t refusals;
    struct candidate candidate; /* of a process out of sight */
};

/* Its socket lies in the stage's folder, and is named as that of `pid`. */
void fake_runtime_start(struct fake_runtime *runtime, struct stage *stage, int pid, const char *assembly);

/* Answers a request, if one waits. Returns true, so that it can be part of a condition. */
bool fake_runtime_serve(struct fake_runtime *runtime);

size_t fake_runtime_open_sessions(const struct fake_runtime *runtime);

/* As a process that is killed. May be repeated. */
void fake_runtime_kill(struct fake_runtime *runtime);

#endif
