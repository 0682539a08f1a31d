/* The async methods that have not ended, who waits for whom, and whose time it is. Pure.
 *
 * Every level of a chain of awaits waits at once, so time goes only to a *leaf*: a method that waits for nothing that
 * is known here. The runtime names the task that is awaited, but not the tasks behind a WhenAll, and says nothing when
 * a ValueTask with no task behind it is awaited. A method in either state is taken to wait for the methods that it
 * started and that nobody awaits.
 *
 * From .NET 11 on, ASP.NET Core's own methods send no events. A middleware that awaits them is then taken to wait for
 * the methods that they start in the same request. */
#ifndef DOTPROF_COLLECT_ASYNC_TASKS_H
#define DOTPROF_COLLECT_ASYNC_TASKS_H

#include "daemon/collect/async_frames.h"
#include "daemon/collect/task_event.h"

#include <sys/queue.h>

enum async_state {
    ASYNC_SUSPENDED, /* at its site, or at a later await that sent no event either */
    ASYNC_AWAITING,  /* at its site */
    ASYNC_RESUMED,   /* past its site: running, or at an await that sent no event */
    ASYNC_RELAY,     /* a scheduled task, which only ties what it started to its parent */
    ASYNC_ENDED,     /* but others still point to it */
};

enum async_bond { BOND_STARTED, BOND_AWAITED, BOND_COUNT };

struct async_task {
    uint32_t id;
    enum async_state state;
    int64_t state_ns; /* since when */
    struct async_site site;
    struct async_origin *origin; /* NULL without memory */
    const char *route;           /* at its site; or NULL */
    bool began_unseen;
    bool has_called_server; /* `last_call` went through ASP.NET Core, whose awaits are not seen */
    bool is_timer_loop;     /* it awaits the same Task.Delay as last time, or its first since it was found */
    enum task_kind awaited_kind;
    uint32_t awaited;
    struct async_task *next_awaiter; /* of the same task */
    uint64_t last_delay;             /* the address of the site */
    uint64_t last_call;              /* where it has started a task since it was last resumed; or 0 */

    struct async_task *parent; /* or NULL */
    enum async_bond bond;
    uint16_t callers; /* how many frames of its origin lie below the parent's; 0 if that is not known */
    uint32_t children;
    uint32_t busy_children[BOND_COUNT];
    bool is_busy; /* as its parent has counted it */

    int64_t leaf_ns;    /* when it last was no leaf */
    int64_t accrued_ns; /* up to when */
    int64_t owed_ns;    /* time as a leaf that has not been handed out */
    int64_t owed_since_ns;

    uint64_t thread;             /* that it began on */
    LIST_ENTRY(async_task) link; /* while its caller is sought */
};

/* The one that waits for it now; or NULL. */
const struct async_task *async_task_waiter(const struct async_task *task);

/* Time that a leaf has waited, somewhere between the two moments. One that is past its site and that nobody waits for
 * may only have been running, and has none. */
struct async_time {
    const struct async_task *leaf;
    int64_t amount_ns;
    int64_t from_ns;
    int64_t until_ns;
    bool is_wait;                       /* and not only the time between two */
    const struct async_task *outermost; /* of those that waited for it then; NULL for all that do now */
};

typedef void async_time_sink(void *context, const struct async_time *time);

enum { ASYNC_THREAD_SLOTS = 256, ASYNC_RECENT_KINDS = 4096, ASYNC_REQUEST_SLOTS = 4096 };

/* All zeros, with the first four fields set, is empty. */
struct async_tasks {
    async_time_sink *sink;
    void *context;
    size_t limit_bytes;
    struct async_frames frames;
    bool is_server_silent; /* its methods are compiled with runtime async */
    struct map by_id;
    struct map awaiters; /* by the task that they await: the latest */
    size_t task_bytes;
    int64_t refused_ns; /* when a task last found no room; 0 if none did */
    struct async_thread {
        LIST_HEAD(, async_task) unclaimed; /* newest first */
        uint64_t id;
        uint32_t resumed; /* the task that it resumed last */
    } threads[ASYNC_THREAD_SLOTS];
    struct {
        uint32_t task;
        enum task_kind kind;
    } recent[ASYNC_RECENT_KINDS]; /* the joins and delays, which are mostly awaited at once */
    struct async_request {
        uint64_t activity;
        uint32_t task, awaited; /* its innermost method that awaits a task of which nothing is told */
    } requests[ASYNC_REQUEST_SLOTS];
};

/* Events come in time order. The stack has the time, and the route as its activity, which must outlive the tasks. */
void async_tasks_feed(struct async_tasks *tasks, const struct task_event *event, uint64_t thread,
                      const struct raw_stack *stack);

/* Hands out all time up to now. */
void async_tasks_settle(struct async_tasks *tasks, int64_t now_ns);

/* Hands out the age of each leaf's wait, once more. */
void async_tasks_tell_ages(struct async_tasks *tasks, int64_t now_ns);

size_t async_tasks_bytes(const struct async_tasks *tasks);

/* Frees, and leaves it empty. */
void async_tasks_clear(struct async_tasks *tasks);

#endif
