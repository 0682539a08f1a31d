/* Hands the kernel's samples to the pipeline. */
#ifndef DOTPROF_TARGET_KERNEL_CAPTURE_H
#define DOTPROF_TARGET_KERNEL_CAPTURE_H

#include "daemon/collect/pipeline.h"
#include "daemon/perf/sample.h"

/* `page` is as in struct kernel_capture. */
void kernel_capture_push(struct pipeline *pipeline, struct merger_source *source, const struct kernel_sample *sample,
                         struct address_range page);

#endif
