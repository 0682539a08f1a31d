/* The kernel's ring buffers: one for each CPU that is online, which every event on that CPU writes to. */
#ifndef DOTPROF_PERF_RINGS_H
#define DOTPROF_PERF_RINGS_H

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uv.h>

struct kernel_rings;

struct kernel_ring {
    int cpu;
    int fd; /* of an event that counts nothing and only owns the ring */
    size_t bytes;
};

/* Opens a software event with the clock that all writers of a ring must share. Its samples must begin with
 * PERF_SAMPLE_TID, PERF_SAMPLE_TIME and PERF_SAMPLE_ID. Returns a descriptor or -errno. */
int kernel_event_open(struct perf_event_attr *attributes, pid_t thread, int cpu, unsigned long flags);

/* Describes a failure of kernel_event_open, with the remedy. Returns `code`. */
int kernel_event_explain(int code, struct error *err);

/* The same for a process that is not under our /proc. */
int kernel_event_refuse_unseen(struct error *err);

/* A number from /proc/sys/kernel. */
long kernel_setting(const char *name, long otherwise);

struct kernel_rings_request {
    size_t bytes;                      /* that one ring should have */
    void (*on_filling)(void *context); /* when a ring is a quarter full */
    void *context;
    bool in_pairs; /* two for each CPU, one after the other */
};

/* The size of each ring on a machine with so many CPUs, where the user may lock that much. */
size_t kernel_ring_bytes(size_t wanted_bytes, size_t cpus);

/* The rings do not keep the loop running. */
int kernel_rings_open(uv_loop_t *loop, struct kernel_rings_request request, struct kernel_rings **opened,
                      struct error *err);

/* The loop frees them. Accepts NULL. */
void kernel_rings_close(struct kernel_rings *rings);

size_t kernel_rings_count(const struct kernel_rings *rings);
const struct kernel_ring *kernel_rings_at(const struct kernel_rings *rings, size_t index);

/* A record is stamped a moment before it can be read. Newer ones wait for the next reading, which keeps the order. */
#define KERNEL_WRITE_LAG_NS INT64_C(1000000)

struct kernel_record {
    const struct perf_event_header *header; /* borrowed, and aligned to 8 bytes */
    int64_t time_ns;
    int64_t previous_ns; /* of the record before it in its ring */
    size_t ring;         /* its index */
};

/* Takes out the records written up to `until_ns`, in time order. */
void kernel_rings_read(struct kernel_rings *rings, int64_t until_ns,
                       void (*on_record)(void *context, const struct kernel_record *record), void *context);

#endif
