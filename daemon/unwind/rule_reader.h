/* Reads the rules that a table wants from a process's code and libraries, off the loop. */
#ifndef DOTPROF_UNWIND_RULE_READER_H
#define DOTPROF_UNWIND_RULE_READER_H

#include "daemon/symbols/memory_map.h"
#include "daemon/unwind/rule_table.h"

#include <sys/types.h>
#include <uv.h>

struct rule_request {
    pid_t pid; /* under our /proc */
    const struct memory_map *map;
    struct rule_table *table;
    int code_file;        /* from rule_reading_take_code_file, and taken over; or negative */
    bool wants_code_file; /* even if these rules do not need it */
    void (*done)(void *context);
    void *context;
};

/* Takes the table's wants, adds a row for each on the loop, and then calls `done`, never from inside this call. The
 * handle is valid until `done` returns. NULL if there is no thread or memory. */
struct rule_reading *rule_reading_start(uv_loop_t *loop, const struct rule_request *request);

/* For `done`: the file that holds the JIT's code, or a negative number. While it is kept open, that code can be read
 * after the process has ended. */
int rule_reading_take_code_file(struct rule_reading *reading);

/* After this, `done` is not called and the table may be freed. Accepts NULL. */
void rule_reading_cancel(struct rule_reading *reading);

#endif
