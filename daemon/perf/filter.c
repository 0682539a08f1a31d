#include "daemon/perf/filter.h"

#include "base/macros.h"

#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_PID_NAMESPACE 0xeffffffc /* its inode. A program is told pids of that one */

enum { MAX_PROCESSES = 4096, PID_SHIFT = 32 };

struct kernel_filter {
    int pids; /* a map */
    int program;
};

/* The kernel refuses attributes whose unused bytes are not zeros. */
static union bpf_attr *cleared(union bpf_attr *attributes) {
    return memset(attributes, 0, sizeof *attributes);
}

static int bpf(enum bpf_cmd command, union bpf_attr *attributes) {
    return (int)syscall(SYS_bpf, command, attributes, sizeof *attributes);
}

static int create_map(void) {
    union bpf_attr map;
    cleared(&map)->map_type = BPF_MAP_TYPE_HASH;
    map.key_size = sizeof(pid_t);
    map.value_size = 1;
    map.max_entries = MAX_PROCESSES;
    return bpf(BPF_MAP_CREATE, &map);
}

/* Returns whether the current process is in the map. */
static int load_program(int pids) {
    const struct bpf_insn code[] = {
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_current_pid_tgid},
        {BPF_ALU64 | BPF_RSH, BPF_REG_0, .imm = PID_SHIFT},
        {BPF_STX | BPF_MEM | BPF_W, BPF_REG_10, BPF_REG_0, .off = -(int)sizeof(pid_t)},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10, .off = 0},
        {BPF_ALU64 | BPF_ADD, BPF_REG_2, .imm = -(int)sizeof(pid_t)},
        {BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, .imm = pids},
        {0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_map_lookup_elem},
        {BPF_JMP | BPF_JEQ, BPF_REG_0, .off = 1},
        {BPF_ALU64 | BPF_MOV, BPF_REG_0, .imm = 1},
        {.code = BPF_JMP | BPF_EXIT},
    };
    union bpf_attr program;
    cleared(&program)->prog_type = BPF_PROG_TYPE_PERF_EVENT;
    program.insns = (uintptr_t)code;
    program.insn_cnt = ARRAY_LENGTH(code);
    program.license = (uintptr_t) "MIT";
    return bpf(BPF_PROG_LOAD, &program);
}

struct kernel_filter *kernel_filter_open(void) {
    struct stat space;
    if (stat("/proc/self/ns/pid", &space) < 0 || space.st_ino != FIRST_PID_NAMESPACE)
        return NULL;
    struct kernel_filter *filter = malloc(sizeof *filter);
    if (filter == NULL)
        return NULL;
    filter->pids = create_map();
    filter->program = filter->pids >= 0 ? load_program(filter->pids) : -1;
    if (filter->program >= 0)
        return filter;
    kernel_filter_close(filter);
    return NULL;
}

void kernel_filter_close(struct kernel_filter *filter) {
    if (filter != NULL && filter->pids >= 0)
        close(filter->pids);
    if (filter != NULL && filter->program >= 0)
        close(filter->program);
    free(filter);
}

bool kernel_filter_attach(const struct kernel_filter *filter, const struct kernel_events *events) {
    for (size_t i = 0; i < events->count; i++)
        if (ioctl(events->items[i].fd, PERF_EVENT_IOC_SET_BPF, filter->program) < 0)
            return false;
    return true;
}

bool kernel_filter_set(const struct kernel_filter *filter, pid_t pid, bool passes) {
    union bpf_attr entry;
    cleared(&entry)->map_fd = (uint32_t)filter->pids;
    entry.key = (uintptr_t)&pid;
    entry.value = passes ? (uintptr_t)&passes : 0;
    return bpf(passes ? BPF_MAP_UPDATE_ELEM : BPF_MAP_DELETE_ELEM, &entry) == 0;
}
