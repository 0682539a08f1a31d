/* Decides which declared field each static of a dump is. The runtime lists one assembly's statics after another's, in
 * the order of their declarations, leaving out those that are null. A static with one candidate is an anchor, and those
 * between two anchors must fit between them. Statics of an assembly that we cannot see may have false candidates, so
 * nothing is decided near a sign of one. */
#ifndef DOTPROF_HEAP_STATIC_ORDER_H
#define DOTPROF_HEAP_STATIC_ORDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Fields are numbered in the order of their declarations, assembly by assembly. */
struct declared_field {
    uint32_t assembly;
    uint32_t full_name; /* any number but 0; two copies of an assembly have the same ones */
};

struct listed_static {
    const uint32_t *candidates; /* the fields that have its name and can hold its object */
    uint32_t candidate_count;
    uint32_t full_name; /* the result; 0 if it is in doubt */
};

struct static_order {
    const struct declared_field *fields;
    uint32_t assembly_count;
    bool lacks_assemblies; /* some are known to be missing */
    struct listed_static *statics;
    size_t static_count;
};

/* Sets each static's full name, and may take its candidates away. False if out of memory. */
bool static_order_decide(const struct static_order *order);

#endif
