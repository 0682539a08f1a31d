/* One round of the runtime's sampler, thread by thread, for a window that is to yield a thread dump. */
#ifndef DOTPROF_COLLECT_THREAD_CAPTURE_H
#define DOTPROF_COLLECT_THREAD_CAPTURE_H

#include "daemon/collect/frames.h"
#include "daemon/profile/thread_dump.h"

/* All zeros takes nothing. */
struct thread_capture {
    struct thread_dump *dump; /* until it is finished, its frames are the window's */
    struct map places;        /* by thread: its index in the dump */
    int64_t first_ns;
    int64_t complete_ns; /* when the second round began; 0 before */
    bool is_cut;
};

/* False if out of memory. */
bool thread_capture_begin(struct thread_capture *capture);
void thread_capture_free(struct thread_capture *capture);

/* Takes any sample of the runtime's. */
void thread_capture_add(struct thread_capture *capture, struct frames *frames, const struct event *sample);

/* For a capture of calls rather than threads: it begins by itself, and keeps the first few. */
void thread_capture_add_call(struct thread_capture *capture, struct frames *frames, const struct event *call);

/* A thread that has been taken; or NULL. */
struct dumped_thread *thread_capture_find(const struct thread_capture *capture, uint64_t thread_id);

/* Once the frames have settled. The caller owns the dump, which is NULL if none was begun. */
struct thread_dump *thread_capture_finish(struct thread_capture *capture, const struct frames *frames);

#endif
