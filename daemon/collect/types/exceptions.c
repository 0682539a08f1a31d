/* Throws by type and stack. The runtime reports each throw and rethrow, caught or not. */
#include "daemon/collect/collector.h"
#include "daemon/collect/type_leaf.h"

#include <string.h>

static void on_event(void *state, struct collect_context *context, enum feed feed, const struct event *event) {
    (void)state;
    struct runtime_payload payload = event_payload(event);
    struct runtime_exception exception;
    if (!runtime_exception_decode(&payload, &exception))
        return;
    struct type_leaf leaf = type_leaf(&context->decoder, "throw", exception.type_name);
    struct sample sample = {raw_stack_of(event), .count = 1, .value = 1};
    sample.stack.leaf = leaf.name;
    collect_sample(context, PROFILE_EXCEPTIONS, feed, &sample);
}

/* From .NET 9 on, exceptions are dispatched by managed code. An `await` rethrows through its awaiter. */
static bool is_dispatch(const char *name) {
    return text_starts_with(name, "System.Runtime.EH.") ||
           text_starts_with(name, "System.Runtime.ExceptionServices.ExceptionDispatchInfo.") ||
           (text_starts_with(name, "System.Runtime.CompilerServices.") && strstr(name, "TaskAwaiter") != NULL);
}

static bool shape(void *context, struct frames *frames, struct named_stack *stack) {
    (void)context;
    named_stack_strip(stack, frames, 1, is_dispatch);
    return true;
}

static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    (void)context;
    return collect_finish_by_time(window, FEED_EXCEPTIONS, shape, profile, err);
}

const struct collector EXCEPTIONS_COLLECTOR = {
    .feeds = FEED_BIT(FEED_EXCEPTIONS),
    .on_event = on_event,
    .finish = finish,
};
