/* A profile as the body of a push request. */
#ifndef DOTPROF_PUSH_MESSAGE_H
#define DOTPROF_PUSH_MESSAGE_H

#include "base/buffer.h"
#include "daemon/format/pprof.h"

struct push_limits {
    size_t max_bytes; /* uncompressed */
    size_t max_stacks;
};

/* How many stacks there are to send. Those that go a second time, under Grafana's id, are numbered after the others. */
size_t push_message_stack_count(const struct profile *profile, bool with_grafana_ids);

/* Encodes as many stacks from `first_stack` on as fit the limits, but at least one, and sets `stack_count`. */
int push_message_encode(const struct profile *profile, size_t first_stack, const struct push_limits *limits,
                        struct buffer *body, size_t *stack_count, struct error *err);

#endif
