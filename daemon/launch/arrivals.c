#include "daemon/launch/arrivals.h"

#include <stdlib.h>

#define IDENTIFY_TIMEOUT_MS 10000

struct arrival {
    struct arrivals *arrivals;
    LIST_ENTRY(arrival) link;
    uint64_t number;
    struct ipc_endpoint *endpoint; /* the identification holds the reference */
    struct identification *identification;
};

static void on_identified(void *context, const struct identified *process, const struct error *failure) {
    struct arrival *arrival = context;
    const struct arrivals *arrivals = arrival->arrivals;
    LIST_REMOVE(arrival, link);
    struct candidate candidate;
    if (process != NULL) {
        identify_make_candidate(process, arrival->endpoint, arrivals->labels, &candidate);
        candidate.id = arrival->number;
        candidate.suspended = true;
    }
    arrivals->on_identified(arrivals->context, arrival->endpoint, process != NULL ? &candidate : NULL, failure);
    free(arrival);
}

int arrivals_add(struct arrivals *arrivals, struct ipc_endpoint *endpoint, struct error *err) {
    struct arrival *arrival = malloc(sizeof *arrival);
    if (arrival == NULL)
        return error_out_of_memory(err);
    struct identify_call call = {arrivals->loop, endpoint, IDENTIFY_TIMEOUT_MS, on_identified, arrival};
    *arrival = (struct arrival){arrivals, .number = ++arrivals->count, .endpoint = endpoint};
    arrival->identification = identify_start(&call, &(struct process_facts){0}, err);
    if (arrival->identification == NULL) {
        free(arrival);
        return err->code;
    }
    LIST_INSERT_HEAD(&arrivals->waiting, arrival, link);
    return 0;
}

void arrivals_clear(struct arrivals *arrivals) {
    for (struct arrival *arrival = LIST_FIRST(&arrivals->waiting), *next; arrival != NULL; arrival = next) {
        next = LIST_NEXT(arrival, link);
        identify_cancel(arrival->identification);
        free(arrival);
    }
    LIST_INIT(&arrivals->waiting);
}
