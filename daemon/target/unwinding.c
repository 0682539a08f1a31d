#include "daemon/target/unwinding.h"

#include "base/clock.h"
#include "daemon/symbols/symbols_map.h"
#include "daemon/unwind/rule_reader.h"

#include <stdlib.h>
#include <unistd.h>

/* A reading finds the next caller, whose code the next one reads. They follow each other at once, but not for ever. */
#define PAUSE_NS (100 * NS_PER_MS)
enum { READINGS_WITHOUT_PAUSE = 16 };

#define PATIENCE_NS (12 * NS_PER_SECOND) /* longer than the memory map is ever left unread */

struct unwinding {
    const struct target_context *context;
    struct kernel_stacks *stacks;
    struct rule_reading *reading;
    int code_file; /* kept for a command, which may end before its last methods have been read; else negative */
    int64_t run_started_ns;
    unsigned readings_in_run;
};

struct unwinding *unwinding_new(const struct target_context *context) {
    struct unwinding *unwinding = malloc(sizeof *unwinding);
    if (unwinding != NULL)
        *unwinding = (struct unwinding){context, pipeline_kernel_stacks(context->pipeline), .code_file = -1};
    return unwinding;
}

void unwinding_free(struct unwinding *unwinding) {
    if (unwinding == NULL)
        return;
    rule_reading_cancel(unwinding->reading);
    if (unwinding->code_file >= 0)
        close(unwinding->code_file);
    free(unwinding);
}

static void on_read(void *context) {
    struct unwinding *unwinding = context;
    if (unwinding->context->one_window)
        unwinding->code_file = rule_reading_take_code_file(unwinding->reading);
    unwinding->reading = NULL;
    unwinding->context->wake(unwinding->context->target);
}

static void read_if_wanted(struct unwinding *unwinding, int64_t now_ns) {
    const struct target_context *context = unwinding->context;
    if (now_ns - unwinding->run_started_ns >= PAUSE_NS) {
        unwinding->run_started_ns = now_ns;
        unwinding->readings_in_run = 0;
    }
    if (unwinding->stacks->rules.wanted.count == 0 || unwinding->readings_in_run == READINGS_WITHOUT_PAUSE)
        return;
    struct rule_request request = {context->candidate.proc_pid,
                                   symbols_map(pipeline_context(context->pipeline)->code.symbols),
                                   &unwinding->stacks->rules,
                                   unwinding->code_file,
                                   context->one_window && context->candidate.suspended,
                                   on_read,
                                   unwinding};
    unwinding->code_file = -1;
    unwinding->readings_in_run++;
    unwinding->reading = rule_reading_start(context->loop, &request);
}

void unwinding_step(struct unwinding *unwinding, int64_t now_ns) {
    if (unwinding->reading != NULL)
        return;
    kernel_stacks_retry(unwinding->stacks, unwinding->context->phase.merged_ns - PATIENCE_NS);
    read_if_wanted(unwinding, now_ns);
}

bool unwinding_is_done(struct unwinding *unwinding, int64_t time_ns, int64_t now_ns) {
    if (!kernel_stacks_wait_before(unwinding->stacks, time_ns))
        return true;
    unwinding_step(unwinding, now_ns);
    if (unwinding->reading != NULL || unwinding->stacks->rules.wanted.count > 0)
        return false;
    kernel_stacks_retry(unwinding->stacks, time_ns);
    unwinding->context->wake(unwinding->context->target);
    return false;
}
