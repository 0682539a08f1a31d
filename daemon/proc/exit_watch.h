/* How a process that is not our child has ended, as far as the kernel tells. Nothing here waits for a disk. */
#ifndef DOTPROF_PROC_EXIT_WATCH_H
#define DOTPROF_PROC_EXIT_WATCH_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct exit_watch {
    pid_t pid; /* under our /proc; 0 if there is nothing to watch */
    uint64_t start_ticks;
    int pidfd; /* or -1 */
};

struct exit_watch exit_watch_open(pid_t pid, uint64_t start_ticks);
void exit_watch_close(struct exit_watch *watch);

enum exit_news { EXIT_NOT_YET, EXIT_UNTOLD, EXIT_TOLD };

/* With EXIT_TOLD, `wait_status` is as waitpid gives it. Before Linux 6.15, only a zombie tells. */
enum exit_news exit_watch_read(const struct exit_watch *watch, int *wait_status);

/* How many processes of the whole machine the kernel has killed for memory; -1 if unknown. */
int64_t exit_watch_oom_kills(void);

#endif
