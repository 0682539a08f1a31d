#include "daemon/session/stream_guard.h"

#include "base/clock.h"

#define PAUSE_NS (NS_PER_SECOND / 2)

int stream_guard_check(struct stream_guard *guard, const struct stream_read *read, struct error *err) {
    double allowed_bytes = clock_seconds(read->time_ns - guard->read_ns) * STREAM_GUARD_BYTES_PER_SECOND;
    guard->excess_bytes = read->may_flood ? 0 : MAX(guard->excess_bytes - allowed_bytes, 0) + (double)read->bytes;
    guard->read_ns = read->time_ns;
    if (guard->excess_bytes > STREAM_GUARD_RESERVE_BYTES)
        return error_set(err, -EOVERFLOW,
                         "it keeps sending over %zu MiB of events a second; turn off the type that causes them, or set "
                         "overhead to 100%% to take them all",
                         STREAM_GUARD_BYTES_PER_SECOND / MIB);

    if (read->events != guard->events) {
        guard->events = read->events;
        guard->pauses = 0;
    } else if (read->time_ns - guard->pause_ns >= PAUSE_NS) {
        guard->pause_ns = read->time_ns;
        guard->pauses++;
    }
    if (guard->pauses > STREAM_GUARD_MAX_PAUSES)
        return error_set(err, -EPROTO, "its stream trickles in and never adds up to an event, as no runtime's does");
    return 0;
}
