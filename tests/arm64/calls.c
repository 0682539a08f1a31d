/* Native calls whose shares are known. It is built to sign its return addresses. */
#include <signal.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile unsigned long sink;

/* Has no frame, so its caller is in the link register alone. */
APART static void leaf(int steps) {
    for (int i = 0; i < steps; i++)
        sink = sink * 31 + 1;
}

APART static void heavy(void) {
    leaf(30000);
    sink++;
}

APART static void light(void) {
    leaf(10000);
    sink++;
}

APART static void handler(int number) {
    leaf(20000);
    sink += (unsigned)number;
}

APART static void signal_self(void) {
    signal(SIGURG, handler);
    raise(SIGURG);
    sink++;
}

APART static void read_clock(void) {
    struct timespec now;
    for (int i = 0; i < 1000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

void enter(void) {
    heavy();
    light();
    signal_self();
    read_clock();
    sink++;
}
