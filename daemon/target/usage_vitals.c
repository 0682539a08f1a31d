#include "daemon/target/usage_vitals.h"

#include "base/macros.h"

static void add_throttling(const struct cgroup_quota *before, const struct cgroup_quota *now, double elapsed_ns,
                           struct vitals *out) {
    double periods = vital_growth(before->periods, now->periods);
    if (before->cores == 0 || now->cores == 0 || periods < 0)
        return;
    vitals_set(out, VITAL_THROTTLED_SHARE,
               MIN(vital_growth(before->throttled_periods, now->throttled_periods) / MAX(periods, 1), 1));
    vitals_set(out, VITAL_THROTTLED_TIME, vital_growth(before->throttled_ns, now->throttled_ns) / elapsed_ns);
}

void vitals_of_usage(const struct usage *before, const struct usage *now, double managed_bytes, struct vitals *out) {
    vitals_set(out, VITAL_RESIDENT, (double)now->resident_bytes);
    /* What the GC has committed and not touched is not resident. Where that leaves less than nothing, it is absent. */
    if (managed_bytes >= 0)
        vitals_set(out, VITAL_NATIVE, (double)now->anonymous_bytes - managed_bytes);
    vitals_set(out, VITAL_THREADS, (double)now->threads);
    vitals_set(out, VITAL_DESCRIPTORS, (double)now->descriptors);
    vitals_set(out, VITAL_DESCRIPTOR_LIMIT, (double)now->descriptor_limit);
    if (now->cgroup.memory_limit_bytes != INT64_MAX) {
        vitals_set(out, VITAL_MEMORY_LIMIT, (double)now->cgroup.memory_limit_bytes);
        vitals_set(out, VITAL_GROUP_MEMORY, (double)now->cgroup.used_memory_bytes);
    }
    if (now->cgroup.quota.cores > 0)
        vitals_set(out, VITAL_CPU_LIMIT, now->cgroup.quota.cores);
    if (before->time_ns == 0 || now->time_ns - before->time_ns < VITALS_SHORTEST_RATE_NS)
        return;
    double elapsed_ns = (double)(now->time_ns - before->time_ns);
    vitals_set(out, VITAL_CPU, vital_growth(before->cpu_ns, now->cpu_ns) / elapsed_ns);
    vitals_set(out, VITAL_CPU_WAIT, (double)usage_delay_ns(before, now) / elapsed_ns);
    add_throttling(&before->cgroup.quota, &now->cgroup.quota, elapsed_ns, out);
}
