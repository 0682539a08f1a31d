#include "daemon/snapshot/heap_size.h"

#include "base/macros.h"
#include "nettrace/counter_event.h"

#include <math.h>
#include <string.h>

#define COUNTER_MEGABYTE 1e6
#define LARGEST_BYTES 1e15

static int64_t whole_bytes(double bytes) {
    return llround(fmin(fmax(bytes, 0), LARGEST_BYTES));
}

/* The runtime sends the whole heap's size before that of its parts. */
static int on_event(void *context, const struct nettrace_event *event, struct error *err) {
    (void)err;
    struct heap_size *size = context;
    struct counter_event counter;
    if (size->is_known || !counter_event_decode(event, &counter))
        return 0;
    if (strcmp(counter.name, "gc-heap-size") == 0) {
        size->bytes = MAX(whole_bytes(counter.value * COUNTER_MEGABYTE), 1);
    } else if (strcmp(counter.name, "loh-size") == 0 && size->bytes > 0) {
        size->large_bytes = MIN(whole_bytes(counter.value), size->bytes);
        size->is_known = true;
    }
    return 0;
}

/* A shorter interval than the daemon's would stay in force for as long as the daemon listens. */
struct direct_request heap_size_request(struct heap_size *size) {
    const struct feed_request *counters = &feed_info(FEED_COUNTERS)->requests[0];
    return (struct direct_request){
        .provider = {counters->provider, counters->keywords, counters->level, .arguments = counters->arguments},
        .sink = {.on_event = on_event, .context = size, .ignores_stacks = true},
        .buffer_bytes = MIB,
    };
}
