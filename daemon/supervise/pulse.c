#include "daemon/supervise/pulse.h"

#include <unistd.h>

void pulse_send(int fd, struct pulse pulse) {
    ssize_t written = write(fd, &pulse, sizeof pulse);
    (void)written; /* a full pipe already holds pulses */
}

bool pulse_receive(int fd, struct pulse *pulse) {
    bool has_come = false;
    while (read(fd, pulse, sizeof *pulse) == sizeof *pulse)
        has_come = true;
    return has_come;
}
