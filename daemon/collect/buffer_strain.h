/* When a session's buffer in the process may have been full, judged from what comes out of it. Pure.
 *
 * The runtime tells of a thread's lost events only with that thread's next event, or at a sequence point. That can be
 * windows later, so the time of telling is not the time of the loss. */
#ifndef DOTPROF_COLLECT_BUFFER_STRAIN_H
#define DOTPROF_COLLECT_BUFFER_STRAIN_H

#include "nettrace/parser.h"

/* Start with `buffer_bytes` set and the rest zero. Times are on our clock. */
struct buffer_strain {
    uint64_t buffer_bytes;
    uint64_t batch_bytes; /* of the events that lay in the buffer together */
    int64_t batch_read_ns;
    uint64_t batch_thread;
    int64_t from_ns; /* the latest time of strain; 0 if there was none */
    int64_t until_ns;
    int64_t told_ns; /* of the sequence point that told all that was lost in it; 0 while there was none */
};

void buffer_strain_see_event(struct buffer_strain *strain, const struct nettrace_event *event, int64_t time_ns,
                             int64_t read_ns);
void buffer_strain_see_sequence_point(struct buffer_strain *strain, int64_t time_ns);

/* Narrows the moment at which a loss was told, given in both, to the time in which it happened. */
void buffer_strain_place(const struct buffer_strain *strain, int64_t *from_ns, int64_t *until_ns);

/* Whether events from before `time_ns` may be lost without that having been told by `told_by_ns`. */
bool buffer_strain_hides_loss(const struct buffer_strain *strain, int64_t time_ns, int64_t told_by_ns);

#endif
