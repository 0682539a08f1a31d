/* What a closed window yields. It refers to nothing else, so it can move to another thread. */
#ifndef DOTPROF_PROFILE_WINDOW_RESULT_H
#define DOTPROF_PROFILE_WINDOW_RESULT_H

#include "daemon/profile/process.h"
#include "daemon/profile/series.h"

struct profile;
struct thread_dump;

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
};

/* Adds a note to the profiles of `types`. One that finds no memory is left out. */
void window_result_note(struct window_result *result, unsigned types, const char *note);

/* For a result from calloc. Accepts NULL. */
void window_result_free(struct window_result *result);

#endif
