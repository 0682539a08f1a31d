#include "daemon/target/switch_meter.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/side_job.h"
#include "daemon/proc/procfs.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Also the wait for the first reading, since attaching makes threads switch. */
#define FIRST_INTERVAL_NS NS_PER_SECOND
#define INTERVAL_NS (2 * NS_PER_SECOND)
#define INTERVAL_PER_THREAD_NS (20 * NS_PER_MS)
#define IDLE_CORES 0.005

struct reading {
    struct switch_meter *meter;
    pid_t pid;
    int64_t time_ns; /* 0 if it failed */
    uint64_t switches;
};

static void count_switches(void *state) {
    struct reading *reading = state;
    char path[NAME_MAX + 16];
    snprintf(path, sizeof path, "/proc/%d/task", reading->pid);
    DIR *folder = opendir(path);
    if (folder == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        char text[96];
        snprintf(path, sizeof path, "%s/schedstat", entry->d_name);
        bool is_read = entry->d_name[0] != '.' && procfs_read_text(dirfd(folder), path, text, sizeof text) == 0;
        const char *last_number = is_read ? strrchr(text, ' ') : NULL;
        reading->switches += last_number != NULL ? strtoull(last_number, NULL, 10) : 0;
    }
    closedir(folder);
    reading->time_ns = clock_monotonic();
}

/* A thread that ends takes its count along, and then the rate before stands. */
static void take_count(void *state) {
    const struct reading *reading = state;
    struct switch_meter *meter = reading->meter;
    meter->job = NULL;
    if (reading->time_ns != 0 && meter->switches != 0 && reading->switches >= meter->switches)
        meter->per_second =
            (double)(reading->switches - meter->switches) / clock_seconds(reading->time_ns - meter->read_ns);
    meter->switches = reading->switches;
    meter->read_ns = reading->time_ns != 0 ? reading->time_ns : clock_monotonic();
    meter->readings++;
}

void switch_meter_step(struct switch_meter *meter, const struct target_context *context, unsigned threads,
                       double busy_cores, int64_t now_ns) {
    static const struct side_job_calls calls = {count_switches, take_count, free};
    bool is_first = meter->readings < 2;
    int64_t interval_ns = is_first ? FIRST_INTERVAL_NS : MAX(INTERVAL_NS, threads * INTERVAL_PER_THREAD_NS);
    if (meter->job != NULL || now_ns - MAX(meter->read_ns, context->phase.started_ns) < interval_ns)
        return;
    if (!is_first && busy_cores < IDLE_CORES) {
        *meter = (struct switch_meter){.read_ns = now_ns, .readings = meter->readings};
        return;
    }
    struct reading *reading = malloc(sizeof *reading);
    if (reading == NULL)
        return;
    *reading = (struct reading){meter, .pid = context->candidate.proc_pid};
    meter->job = side_job_start(context->loop, &calls, reading);
}

void switch_meter_close(struct switch_meter *meter) {
    side_job_abandon(meter->job);
    meter->job = NULL;
}
