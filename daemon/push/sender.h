/* Requests to the push server, one at a time, from one thread. */
#ifndef DOTPROF_PUSH_SENDER_H
#define DOTPROF_PUSH_SENDER_H

#include "base/buffer.h"
#include "config/settings.h"

struct sender;

enum delivery_outcome {
    DELIVERY_TAKEN,
    DELIVERY_REFUSED,      /* it would be refused again */
    DELIVERY_FAILED,       /* worth another try */
    DELIVERY_SERVER_ERROR, /* likewise, unless the profile itself is what breaks the server */
    DELIVERY_LIMITED,      /* later perhaps; the limit may be on this profile's series alone */
};

struct delivery {
    enum delivery_outcome outcome;
    int64_t retry_after_ns; /* what the server asked for, or 0 */
    struct error problem;   /* unless taken; holds no secret */
};

/* `settings` are borrowed until sender_close. Checks the URL and the files that they name. */
int sender_open(const struct settings *settings, struct sender **sender, struct error *err);
void sender_close(struct sender *sender); /* accepts NULL */

/* Blocks. The credentials are read afresh each time, so that they can be rotated. */
void sender_post(struct sender *sender, const struct buffer *body, struct delivery *delivery);

/* From any thread: requests give up at this monotonic time. */
void sender_set_deadline(struct sender *sender, int64_t deadline);

#endif
