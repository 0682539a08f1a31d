#include "daemon/collect/buffer_strain.h"

#include "base/macros.h"

#define THREAD_BYTES (100 * KIB) /* the least that a writing thread takes */
#define RECORD_BYTES 128         /* beside its payload and stack */

void buffer_strain_see_event(struct buffer_strain *strain, const struct nettrace_event *event, int64_t time_ns,
                             int64_t read_ns) {
    if (time_ns > strain->batch_read_ns) {
        strain->batch_bytes = 0;
        strain->batch_read_ns = read_ns;
    }
    strain->batch_bytes += RECORD_BYTES + event->payload_size + event->stack_depth * sizeof *event->stack +
                           (event->capture_thread_id != strain->batch_thread ? THREAD_BYTES : 0);
    strain->batch_thread = event->capture_thread_id;
    if (strain->batch_bytes < strain->buffer_bytes / 2)
        return;
    if (strain->from_ns == 0 || strain->told_ns != 0)
        strain->from_ns = time_ns;
    strain->until_ns = read_ns;
    strain->told_ns = 0;
}

void buffer_strain_see_sequence_point(struct buffer_strain *strain, int64_t time_ns) {
    if (strain->from_ns == 0 || strain->told_ns != 0)
        return;
    if (time_ns >= strain->until_ns)
        strain->told_ns = time_ns;
    else
        strain->from_ns = MAX(strain->from_ns, time_ns);
}

void buffer_strain_place(const struct buffer_strain *strain, int64_t *from_ns, int64_t *until_ns) {
    if (strain->from_ns == 0 || strain->told_ns != 0)
        return;
    *until_ns = MIN(*until_ns, strain->until_ns);
    *from_ns = MIN(*until_ns, strain->from_ns);
}

bool buffer_strain_hides_loss(const struct buffer_strain *strain, int64_t time_ns, int64_t told_by_ns) {
    return strain->from_ns != 0 && strain->from_ns < time_ns && (strain->told_ns == 0 || strain->told_ns > told_by_ns);
}
