/* Which pages a process holds, from /proc/PID/pagemap. It never touches them. It blocks: keep it off the loop. */
#ifndef DOTPROF_PROC_PAGEMAP_H
#define DOTPROF_PROC_PAGEMAP_H

#include "base/page_state.h"

#include <sys/types.h>

/* Sorts the look's addresses, and fills their states and its totals. Its `heap` is that of the look before, and is
 * updated. Returns 0 or -errno: -ESRCH if the process is gone, -ENODATA if no managed heap is found, as before the
 * runtime has started, and -ENOTSUP if its GC is one whose heap cannot be found. */
int pagemap_look(pid_t pid, struct page_look *look);

#endif
