/* Watches processes from their start to their end, and tells of each whenever more is known. Lives on the loop.
 *
 * A life is apart from its process's target: that can fail and start again, or never start. */
#ifndef DOTPROF_TARGET_LIVES_H
#define DOTPROF_TARGET_LIVES_H

#include "daemon/discover/candidate.h"
#include "daemon/proc/exit_watch.h"
#include "daemon/profile/life.h"

#include <uv.h>

/* The life is borrowed for the call, and replaces what was told of that process before. */
typedef void life_callback(void *context, const struct process_life *life);

/* NULL if out of memory. */
struct lives *lives_new(uv_loop_t *loop, life_callback *on_life, void *context);

/* Tells of the ends that are known by now. No callback follows, and every life is gone. Accepts NULL. */
void lives_close(struct lives *lives);

/* Call it about twice a second. */
void lives_step(struct lives *lives);

/* A process that has just started. It is told of only if it ends, or is found. May take over the watch. */
void lives_add_newcomer(struct lives *lives, const struct candidate *candidate, struct exit_watch *watch);

/* The life is the caller's until life_release. NULL if out of memory, which the rest accept. */
struct life *lives_add_found(struct lives *lives, const struct candidate *candidate);

/* For a process whose streams have ended with it. */
void life_hear_end(struct life *life, enum stream_end end);

/* `has_ended` if the process no longer answers, rather than is no longer wanted. */
void life_release(struct life *life, bool has_ended);

#endif
