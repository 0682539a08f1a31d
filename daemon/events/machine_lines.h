/* Prints the events of a trace in format 6, whose stacks are named by each process's own code. */
#ifndef DOTPROF_EVENTS_MACHINE_LINES_H
#define DOTPROF_EVENTS_MACHINE_LINES_H

#include "daemon/events/line.h"
#include "daemon/session/provider_list.h"

/* `providers` is borrowed, and selects all if it is empty. NULL on failure. */
struct machine_lines *machine_lines_new(const struct provider_list *providers, size_t names_bytes, size_t merger_bytes,
                                        struct error *err);

/* Accepts NULL. */
void machine_lines_free(struct machine_lines *lines);

/* For a first reading of the trace, which prints nothing. The second then prints stacks. */
struct nettrace_sink_6 machine_lines_learning_sink(struct machine_lines *lines);

struct nettrace_sink_6 machine_lines_printing_sink(struct machine_lines *lines);

/* Whether a sink has been given a trace. */
bool machine_lines_has_begun(const struct machine_lines *lines);

/* Prints what still waits for its turn. Returns 0, or the failure of the output. */
int machine_lines_finish(struct machine_lines *lines, struct error *err);

#endif
