/* What flows through a merger. */
#ifndef DOTPROF_COLLECT_EVENT_H
#define DOTPROF_COLLECT_EVENT_H

#include "nettrace/parser.h"
#include "nettrace/runtime_events.h"

enum event_kind {
    EVENT_TRACED,        /* from a nettrace stream; the only kind with metadata */
    EVENT_KERNEL_SAMPLE, /* its payload is private to kernel_stacks.c */
    EVENT_LOST,          /* its payload is a struct event_loss */
    EVENT_CONTROL,       /* its payload is private to whoever pushed it */
};

struct event {
    enum event_kind kind;
    uint32_t source; /* the id of its merger source; 0 for none */
    uint32_t pointer_size;
    bool late; /* it arrived after newer events had been delivered */
    struct nettrace_event body;
};

/* A loss is told some time after it happened. */
struct event_loss {
    uint64_t count;
    unsigned feeds;  /* that the source carried */
    int64_t from_ns; /* between these two */
    int64_t until_ns;
    bool is_told_last; /* after a rundown, so it may lie anywhere in the runtime's last block of it */
};

/* Borrows the loss. */
static inline struct event event_of_loss(int64_t time_ns, const struct event_loss *loss) {
    return (struct event){EVENT_LOST,
                          .body = {.time_ns = time_ns, .payload = (const void *)loss, .payload_size = sizeof *loss}};
}

/* Of an EVENT_TRACED. */
static inline struct runtime_payload event_payload(const struct event *event) {
    const struct nettrace_event *body = &event->body;
    return (struct runtime_payload){body->payload, body->payload_size, body->metadata->version, event->pointer_size};
}

#endif
