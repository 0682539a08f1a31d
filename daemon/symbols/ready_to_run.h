/* Names precompiled code from its assembly's file, at no cost to the process. This finds what no rundown lists: the
 * marshalling code of P/Invoke methods. It leaves other assemblies' generic code to the rundown, and all the names of a
 * composite image, which holds the code of many assemblies. */
#ifndef DOTPROF_SYMBOLS_READY_TO_RUN_H
#define DOTPROF_SYMBOLS_READY_TO_RUN_H

#include "base/cursor.h"
#include "daemon/symbols/csharp_name.h"
#include "daemon/symbols/file_part.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct ready_to_run;

struct precompiled_function {
    uint64_t file_offset;
    uint32_t size;
    uint32_t offset_in_method;  /* 0, unless it is an exception handler */
    char name[CSHARP_NAME_MAX]; /* clean; "" if it is not known */
};

/* Blocks, and borrows `fd`. NULL if the file has no precompiled code of its own, is damaged, or memory is short. */
struct ready_to_run *ready_to_run_open(int fd);
struct ready_to_run *ready_to_run_open_at(int fd, uint64_t base); /* inside a bundle */

/* Blocks. False unless the assembly's code lies in a composite image; `name` is then that file's. */
bool ready_to_run_composite_name(struct file_part assembly, char name[NAME_MAX + 1]);

/* A composite image, whose bodies are those of one assembly. NULL also if it was made from another build of that. */
struct ready_to_run *ready_to_run_open_component(struct file_part composite, struct file_part assembly);

void ready_to_run_close(struct ready_to_run *image);

/* Blocks. False if the byte lies in no function, as the image's own jump stubs do. */
bool ready_to_run_find(struct ready_to_run *image, uint64_t file_offset, struct precompiled_function *function);

/* One compiled body of a method of this assembly, with its exception handlers. */
struct precompiled_body {
    uint32_t method_row;
    uint32_t rva;
    uint32_t size;
    uint32_t format;          /* the image's major version */
    struct cursor debug_info; /* from its start to the section's end, borrowed from the image; empty if it has none */
};

/* Blocks. Gives the bodies in address order, from a `position` that starts at 0. False after the last. */
bool ready_to_run_next_body(struct ready_to_run *image, uint32_t *position, struct precompiled_body *body);

#endif
