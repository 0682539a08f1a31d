/* What a closed window yields. It refers to nothing else, so it can move to another thread. */
#ifndef DOTPROF_PROFILE_WINDOW_RESULT_H
#define DOTPROF_PROFILE_WINDOW_RESULT_H

#include "daemon/profile/process.h"
#include "daemon/profile/series.h"

struct profile;
struct thread_dump;

/* Their numbers are stored. */
enum dump_kind {
    DUMP_ALL_THREADS = 0,
    DUMP_GC_CALLERS = 1, /* the first few calls that forced a collection, each as a thread */
};

enum { WINDOW_MAX_DUMPS = 9 };

struct window_dump {
    enum dump_kind kind;
    struct thread_dump *threads; /* owned; the start of its names is its time */
};

struct window_result {
    struct process_identity process;
    int64_t start_unix_ns;
    int64_t duration_ns;
    bool is_last; /* the process ended, or we left it */
    bool process_exited;
    bool is_gc_unheard; /* so `gc` says nothing */
    struct gc_summary gc;
    struct series_set series;                     /* readings are at Unix times */
    struct profile *profiles[PROFILE_TYPE_COUNT]; /* owned; NULL for a type that was off */
    struct thread_dump *threads;                  /* owned; NULL unless a slice took stacks */
    size_t dump_count;
    struct window_dump dumps[WINDOW_MAX_DUMPS]; /* for the history */
};

/* Adds a note to the profiles of `types`. One that finds no memory is left out. */
void window_result_note(struct window_result *result, unsigned types, const char *note);

/* Takes ownership of the dump, which may be NULL. One past the limit is dropped. */
void window_result_add_dump(struct window_result *result, enum dump_kind kind, struct thread_dump *dump);

/* For a result from calloc. Accepts NULL. */
void window_result_free(struct window_result *result);

#endif
