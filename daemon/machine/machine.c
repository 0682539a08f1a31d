#include "daemon/machine/machine.h"

#include "nettrace/universal_events.h"
#include "nettrace/v6_values.h"

#include <stdlib.h>

/* Processes are counted apart from the room, so that one without names still has its totals. */
enum { MAX_PROCESSES = 1 << 18, MAX_NAME_BYTES = 16384 };

static struct machine_process *latest_with(const struct traced_machine *machine, uint32_t pid) {
    const uint64_t *known = map_find(&machine->by_pid, pid);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a map holds numbers. */
    return known != NULL ? (struct machine_process *)(uintptr_t)*known : NULL;
}

static struct machine_process *add_process(struct traced_machine *machine, uint32_t pid, int64_t time_ns) {
    struct machine_process *former = latest_with(machine, pid);
    struct machine_process *process = machine->process_count < MAX_PROCESSES ? malloc(sizeof *process) : NULL;
    if (process == NULL || !map_put(&machine->by_pid, pid, (uintptr_t)process)) {
        free(process);
        return NULL;
    }
    *process = (struct machine_process){machine, pid, pid, .since_ns = time_ns, .former = former};
    *(machine->last != NULL ? &machine->last->next : &machine->first) = process;
    machine->last = process;
    machine->process_count++;
    return process;
}

struct machine_process *machine_process_at(struct traced_machine *machine, uint32_t pid, int64_t time_ns) {
    struct machine_process *process = latest_with(machine, pid);
    if (process == NULL)
        return add_process(machine, pid, time_ns);
    while (process->since_ns > time_ns && process->former != NULL)
        process = process->former;
    return process;
}

int machine_refuse(const struct traced_machine *machine, struct error *err) {
    if (machine->process_count < MAX_PROCESSES)
        return error_out_of_memory(err);
    return error_set(err, -EMSGSIZE, "it has more than %d processes. Record one, with --process-id", MAX_PROCESSES);
}

/* Only a later announcement ends a process. The recorder repeats one with the same time, and also tells of an exit
 * when a thread ends. */
static bool announce(struct machine_process *process, const struct universal_event *told, int64_t time_ns) {
    bool is_another = process->was_announced && time_ns > process->announced_ns;
    if (is_another && (process = add_process(process->machine, process->pid, time_ns)) == NULL)
        return false;
    process->was_announced = true;
    process->announced_ns = time_ns;
    process->inner_pid = told->inner_pid != 0 ? (uint32_t)told->inner_pid : process->pid;
    string_copy(told->text, process->name, sizeof process->name);
    return true;
}

static void answer(void *process, uint64_t address, int64_t time_ns, struct symbol *symbol) {
    (void)machine_look_up(process, address, time_ns, symbol);
}

static void tell_symbols(struct machine_process *process, bool is_reuse) {
    if (process->symbols != NULL && process->has_mappings)
        symbols_ask_first(process->symbols, answer, process, is_reuse);
}

void machine_lend_names(struct machine_process *process, struct symbols *symbols) {
    if (process->symbols != NULL)
        symbols_ask_first(process->symbols, NULL, NULL, true);
    process->symbols = symbols;
    tell_symbols(process, false);
}

static void add_mapping(struct machine_process *process, const struct universal_event *told, int64_t time_ns) {
    char path[PATH_MAX];
    string_copy(told->text, path, sizeof path);
    struct traced_mapping mapping = {told->id,       told->start, told->end, told->file_offset,
                                     told->facts_id, time_ns,     path};
    process->has_mappings = true;
    tell_symbols(process, address_space_map(&process->space, &process->machine->room, &mapping));
}

static void add_symbol(struct machine_process *process, const struct universal_event *told) {
    struct image *image = address_space_image_of(&process->space, told->mapping_id);
    if (image == NULL)
        return;
    char name[MAX_NAME_BYTES];
    string_copy(told->text, name, sizeof name);
    image_add_raw(image, &process->machine->room, told->start, told->end, name);
    tell_symbols(process, true);
}

bool machine_learn(struct traced_machine *machine, const struct nettrace_event *event, uint32_t pid) {
    struct universal_event told;
    if (event->metadata->provider != NETTRACE_PROVIDER_SYSTEM || !universal_event_decode(event, &told))
        return true;
    struct machine_process *process =
        machine_process_at(machine, told.pid != 0 ? (uint32_t)told.pid : pid, event->time_ns);
    if (process == NULL)
        return false;
    enum universal_kind kind = universal_kind_of(event->metadata);
    if (kind == UNIVERSAL_MAPPING)
        add_mapping(process, &told, event->time_ns);
    else if (kind == UNIVERSAL_SYMBOL)
        add_symbol(process, &told);
    else if (kind == UNIVERSAL_FILE_FACTS)
        local_assemblies_describe(&machine->assemblies, &machine->room, told.id, told.text);
    return kind != UNIVERSAL_PROCESS || announce(process, &told, event->time_ns);
}

/* A missing name may yet come, so that answer is not final; but frames that wait are told apart by address alone, so
 * only those of the first image at an address may. */
enum method_tier machine_look_up(struct machine_process *process, uint64_t address, int64_t time_ns,
                                 struct symbol *symbol) {
    bool is_first = true;
    struct image *image = address_space_find(&process->space, address, time_ns, &is_first);
    *symbol = (struct symbol){SYMBOL_UNMAPPED, "[unknown]", "", .module_known = true};
    if (address == MACHINE_MISSING_CALLERS - 1)
        *symbol = (struct symbol){SYMBOL_STUB, "[missing callers]", "", .module_known = true, .final = true};
    if (image == NULL)
        return METHOD_OPTIMIZED;
    const struct image_symbol *found = image_find(image, address);
    if (found == NULL && image->kind == SYMBOL_ASSEMBLY) {
        local_assemblies_name(&process->machine->assemblies, &process->machine->room, image, address);
        found = image_find(image, address);
    }
    *symbol = (struct symbol){image->kind, image->nameless, image->module, image->role, true, .final = !is_first};
    if (found == NULL || found->kind == SYMBOL_UNLISTED)
        return METHOD_OPTIMIZED;
    *symbol = (struct symbol){found->kind, found->name, found->module, image->role, true, true, .start = found->start};
    return found->tier;
}

void machine_close(struct traced_machine *machine) {
    while (machine->first != NULL) {
        struct machine_process *process = machine->first;
        machine->first = process->next;
        address_space_close(&process->space);
        free(process);
    }
    local_assemblies_close(&machine->assemblies);
    map_free(&machine->by_pid);
    arena_free(&machine->room.arena);
}
