/* How a supervised daemon shows that its loop turns, and tells what it may use. */
#ifndef DOTPROF_SUPERVISE_PULSE_H
#define DOTPROF_SUPERVISE_PULSE_H

#include <stdbool.h>
#include <stdint.h>

struct pulse {
    int64_t patience_ns; /* with no other pulse for this long, the daemon is hung */
    uint64_t most_bytes; /* of anonymous memory */
};

/* These use the two ends of a pipe that never blocks. */
void pulse_send(int fd, struct pulse pulse);

/* Takes the latest. False, and `pulse` is untouched, if none has come. */
bool pulse_receive(int fd, struct pulse *pulse);

#endif
