/* Adding one profile to another. */
#ifndef DOTPROF_PROFILE_MERGE_H
#define DOTPROF_PROFILE_MERGE_H

#include "daemon/profile/profile.h"

/* Adds the stacks and facts of `from`, which must have the same type. Durations become their common span, losses
 * add up, notes are united, and only the labels on which both agree remain. A profile fresh from profile_new simply
 * takes the other's facts, so this is also how to copy one. Returns 0 or -ENOMEM. */
int profile_merge(struct profile *into, const struct profile *from, struct error *err);

typedef bool profile_stack_test(const struct profile_stack *stack, const void *context);

/* The same with only the stacks that pass a test. */
int profile_merge_chosen(struct profile *into, const struct profile *from, profile_stack_test *wanted,
                         const void *context, struct error *err);

typedef bool profile_frame_test(uint32_t frame, const void *context);

/* The same with all stacks, but only the frames that pass a test, and each stack's root. */
int profile_merge_frames(struct profile *into, const struct profile *from, profile_frame_test *wanted,
                         const void *context, struct error *err);

/* The same as profile_merge, with one more label on each stack. */
int profile_merge_labelled(struct profile *into, const struct profile *from, struct profile_label label,
                           struct error *err);

/* These add only stacks: those that pass, or all of them multiplied. False if out of memory. */
bool profile_add_chosen(struct profile *into, const struct profile *from, profile_stack_test *wanted,
                        const void *context);
bool profile_add_scaled(struct profile *into, const struct profile *from, double count_factor, double value_factor);

/* Merges only the facts. */
int profile_merge_facts(struct profile *into, const struct profile *from, struct error *err);

#endif
