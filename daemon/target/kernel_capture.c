#include "daemon/target/kernel_capture.h"

#include <string.h>

_Static_assert((int)KERNEL_REGISTERS == (int)REGISTER_COUNT, "the registers are copied as they lie");

void kernel_capture_push(struct pipeline *pipeline, struct merger_source *source, const struct kernel_sample *sample,
                         struct address_range page) {
    struct kernel_capture capture = {
        .copy = {sample->time_ns, .bytes = sample->stack, .size = sample->stack_size, .chain = sample->addresses,
                 .chain_depth = sample->depth},
        .period_ns = sample->period_ns,
        .thread_id = sample->thread_id,
        .thread_name = sample->thread_name,
        .in_kernel = sample->in_kernel,
        .is_chain_cut = sample->depth_limited,
        .page = page,
    };
    memcpy(capture.copy.registers, sample->registers, sizeof capture.copy.registers);
    kernel_stacks_push(pipeline_kernel_stacks(pipeline), &capture, pipeline_merger(pipeline), source);
}
