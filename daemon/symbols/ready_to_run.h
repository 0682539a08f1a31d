/* Names precompiled code from its assembly's file, at no cost to the process. This finds what no rundown lists: the
 * marshalling code of P/Invoke methods. It leaves other assemblies' generic code to the rundown. */
#ifndef DOTPROF_SYMBOLS_READY_TO_RUN_H
#define DOTPROF_SYMBOLS_READY_TO_RUN_H

#include "daemon/symbols/csharp_name.h"

#include <stdbool.h>
#include <stdint.h>

struct ready_to_run;

struct precompiled_function {
    uint64_t file_offset;
    uint32_t size;
    char name[CSHARP_NAME_MAX]; /* clean; "" if it is not known */
};

/* Blocks, and borrows `fd`. NULL if the file has no precompiled code of its own, is damaged, or memory is short. */
struct ready_to_run *ready_to_run_open(int fd);
void ready_to_run_close(struct ready_to_run *image);

/* Blocks. False if the byte lies in no function, as the image's own jump stubs do. */
bool ready_to_run_find(struct ready_to_run *image, uint64_t file_offset, struct precompiled_function *function);

#endif
