/* Reads the rules of a native library from its .eh_frame. It blocks. */
#ifndef DOTPROF_UNWIND_NATIVE_FRAME_H
#define DOTPROF_UNWIND_NATIVE_FRAME_H

#include "daemon/unwind/rule.h"

#include <libelf.h>

struct native_frames;

/* Borrows `elf`. NULL if it has no such table, a very large one, or memory is short. */
struct native_frames *native_frames_open(Elf *elf);
void native_frames_close(struct native_frames *frames); /* accepts NULL */

/* The row that holds a byte of the file. Its start is a file offset too. */
struct rule_row native_frames_row(struct native_frames *frames, uint64_t file_offset);

#endif
