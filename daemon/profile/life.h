/* One process's life: when it began, which build it was, and how it ended. A plain value. */
#ifndef DOTPROF_PROFILE_LIFE_H
#define DOTPROF_PROFILE_LIFE_H

#include "daemon/profile/process.h"

#include <stdbool.h>

/* Their numbers are stored. */
enum exit_kind {
    EXIT_KIND_NONE = 0, /* it runs, or its end went unseen */
    EXIT_KIND_UNKNOWN = 1,
    EXIT_KIND_EXITED = 2,
    EXIT_KIND_CRASHED = 3, /* of a signal that a process brings on itself */
    EXIT_KIND_KILLED = 4,
    EXIT_KIND_OUT_OF_MEMORY = 5,
    EXIT_KIND_BROKE_OFF = 6, /* only its streams tell: it crashed or was killed */
    EXIT_KIND_COUNT,
};

struct process_exit {
    enum exit_kind kind;
    int64_t at_unix_ns;
    int code;   /* -1 if unknown */
    int signal; /* 0 if none, or unknown */
};

struct assembly_version {
    char number[24];    /* "1.4.0.0"; "" if unknown */
    char informal[128]; /* "1.4.0-beta+0f3c1e"; "" if it has none */
};

struct process_life {
    struct process_identity process;
    bool was_found;          /* false if it ended before we had talked to it */
    int64_t started_unix_ns; /* 0 if unknown */
    int64_t seen_unix_ns;    /* when we first knew of it */
    struct assembly_version version;
    struct process_exit exit;
};

enum stream_end { STREAM_END_UNSEEN, STREAM_END_ORDERLY, STREAM_END_BROKEN };
enum oom_news { OOM_NONE, OOM_ON_MACHINE, OOM_IN_ITS_GROUP };

/* All that was seen of an end. */
struct exit_signs {
    bool has_status;
    int wait_status;
    enum stream_end stream;
    enum oom_news oom; /* the kernel killed some process for memory at that time */
};

struct process_exit process_exit_judge(const struct exit_signs *signs, int64_t at_unix_ns);

/* Whether it is known to have been no orderly exit with code 0. */
bool process_exit_is_failure(const struct process_exit *exit);

/* As JSON gives it: "out-of-memory". */
const char *exit_kind_name(enum exit_kind kind);

struct exit_text {
    char text[96];
};

/* What follows "it": "exited with code 3". */
struct exit_text process_exit_text(const struct process_exit *exit);

/* The one that tells most; "" if none is known. */
const char *assembly_version_text(const struct assembly_version *version);

#endif
