/* The processes of a trace in format 6, each with its own addresses and the names of its code. Blocking. */
#ifndef DOTPROF_MACHINE_MACHINE_H
#define DOTPROF_MACHINE_MACHINE_H

#include "daemon/machine/address_space.h"
#include "daemon/machine/local_assemblies.h"
#include "daemon/symbols/symbols.h"
#include "nettrace/sink.h"

/* A return address that no code has, for callers that a stack is known to lack. */
#define MACHINE_MISSING_CALLERS UINT64_C(0x7ffffffffffffff0)

struct machine_process {
    struct traced_machine *machine;
    uint32_t pid;
    uint32_t inner_pid; /* in its own namespace */
    char name[64];      /* clean; "" if the trace does not say */
    bool was_announced;
    bool has_mappings;
    int64_t announced_ns;
    int64_t since_ns;
    struct machine_process *former; /* that had the pid before; or NULL */
    struct machine_process *next;   /* in order of appearance */
    struct address_space space;
    struct symbols *symbols; /* borrowed; NULL until it is lent */
    void *user;              /* the owner's */
};

/* Start with the room's limit set and the rest zero. */
struct traced_machine {
    struct name_room room;
    struct map by_pid;
    size_t process_count;
    struct machine_process *first;
    struct machine_process *last;
    struct local_assemblies assemblies;
};

/* Takes any event, and learns from those of the system's provider. False if a process could not be added. */
bool machine_learn(struct traced_machine *machine, const struct nettrace_event *event, uint32_t pid);

/* The process that had the pid then, which is added if there was none. NULL if it cannot be. */
struct machine_process *machine_process_at(struct traced_machine *machine, uint32_t pid, int64_t time_ns);

/* Says why a process could not be added. */
int machine_refuse(const struct traced_machine *machine, struct error *err);

/* Makes `symbols`, until the next call, answer from the trace's mappings once there are any. Accepts NULL. */
void machine_lend_names(struct machine_process *process, struct symbols *symbols);

/* What the trace itself says of an address. Returns the tier of a method. */
enum method_tier machine_look_up(struct machine_process *process, uint64_t address, int64_t time_ns,
                                 struct symbol *symbol);

void machine_close(struct traced_machine *machine);

#endif
