#include "daemon/perf/sample.h"

#include "base/macros.h"
#include "daemon/perf/rings.h"

#include <asm/perf_regs.h>

enum { MAX_DEPTH = 512, DEFAULT_DEPTH = 127 };

/* The registers that are asked for, and the place of each in kernel_sample.registers, in the kernel's order. */
#ifdef __aarch64__
#define REGISTER_MASK (UINT64_C(0xf) << PERF_REG_ARM64_X29) /* the frame pointer, lr, sp and pc */
static const uint8_t PLACES[] = {6, 17, 7, 16};
#else
#define REGISTER_MASK (((UINT64_C(2) << PERF_REG_X86_IP) - 1) | UINT64_C(0xff) << PERF_REG_X86_R8)
static const uint8_t PLACES[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
#endif

uint64_t kernel_sample_register_mask(void) {
    return REGISTER_MASK;
}

unsigned kernel_sample_max_depth(void) {
    long depth = kernel_setting("perf_event_max_stack", DEFAULT_DEPTH);
    return (unsigned)CLAMP(depth, 1, MAX_DEPTH);
}

static void read_copy(struct cursor *record, struct kernel_sample *sample) {
    if (cursor_u64(record) != PERF_SAMPLE_REGS_ABI_64)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(PLACES); i++)
        sample->registers[PLACES[i]] = cursor_u64(record);
    uint64_t room = cursor_u64(record);
    sample->stack = cursor_take(record, room);
    uint64_t used = cursor_u64(record);
    sample->stack_size = MIN(used, room);
}

bool kernel_sample_read_stack(struct kernel_sample *sample, struct cursor *record, unsigned max_depth) {
    sample->depth = cursor_u64(record);
    sample->addresses = (const void *)cursor_take(record, sample->depth * sizeof(uint64_t));
    if (record->failed)
        return false;
    read_copy(record, sample);
    for (; sample->depth > 0 && sample->addresses[0] >= (uint64_t)PERF_CONTEXT_MAX; sample->depth--)
        sample->addresses++;
    sample->depth_limited = sample->depth >= max_depth;
    return true;
}
