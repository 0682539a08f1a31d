#include "daemon/heap/awaits.h"

#include "base/buffer.h"
#include "daemon/heap/chains.h"
#include "daemon/heap/tasks.h"
#include "daemon/profile/runtime_async.h"

#include <stdlib.h>

enum { MAX_LEVELS_AGAIN = 1000 }; /* how far the tasks below one are followed for each further waiter */

enum visit { UNVISITED, BEING_VISITED, VISITED };

/* A pending call, or a promise that ends with some. Tasks and waits are numbered from 1. */
struct task {
    uint32_t object;
    uint32_t first_wait;
    bool has_waiter; /* that is a call, maybe through promises */
    enum visit visit;
};

struct wait {
    uint32_t awaited;
    uint32_t next; /* of the same task */
};

/* A task on the way down a chain. */
struct level {
    uint32_t task;
    uint32_t chain;
    uint32_t next_wait;
    uint32_t levels_again; /* 0 on a task's first visit */
    int64_t chains_before;
};

struct awaits {
    struct heap_tasks heap;
    struct heap_chains chains; /* its `failed` serves for all */
    int64_t chain_count;
    bool has_runtime_calls;
    struct map task_of;    /* by object */
    struct map lists_read; /* by array */
    uint32_t *frames;      /* by the name of a box's type; 0 until it is needed */
    struct task *tasks;
    size_t task_count, task_capacity;
    struct wait *waits;
    size_t wait_count, wait_capacity;
    struct level *levels;
    size_t depth, level_capacity;
};

static bool is_call(const struct awaits *work, uint32_t task) {
    return heap_task_is_call(&work->heap, work->tasks[task].object);
}

/* 0 if out of memory. */
static uint32_t task_of(struct awaits *work, uint32_t object) {
    uint64_t *task = map_insert(&work->task_of, object);
    if (task == NULL || !ARRAY_RESERVE(work->tasks, work->task_capacity, work->task_count + 2)) {
        work->chains.failed = true;
        return 0;
    }
    if (*task == 0) {
        *task = ++work->task_count;
        work->tasks[*task] = (struct task){.object = object};
    }
    return (uint32_t)*task;
}

static void add_wait(struct awaits *work, uint32_t waiter, uint32_t awaited) {
    if (waiter == 0 || awaited == 0 || !ARRAY_RESERVE(work->waits, work->wait_capacity, work->wait_count + 2)) {
        work->chains.failed = true;
        return;
    }
    work->waits[++work->wait_count] = (struct wait){awaited, work->tasks[waiter].first_wait};
    work->tasks[waiter].first_wait = (uint32_t)work->wait_count;
}

/* A promise need not refer to the tasks that it waits for, so it is found from them. A call that has no continuation
 * may have in its place a local, such as the promise that it `awaits`. */
static void find_promises_of(struct awaits *work, uint32_t task, uint32_t awaits) {
    uint32_t continuation = heap_task_continuation(&work->heap, work->tasks[task].object);
    if (continuation == HEAP_NO_OBJECT || continuation == awaits)
        return;
    struct heap_objects rest = {&continuation, &continuation + 1};
    if (heap_task_role(&work->heap, continuation) == TASK_ROLE_LIST) {
        rest = heap_continuation_list(&work->heap, continuation);
        if (map_find(&work->lists_read, (uintptr_t)rest.at) != NULL)
            return;
        work->chains.failed |= !map_put(&work->lists_read, (uintptr_t)rest.at, 0);
    }
    for (; rest.at != rest.end; rest.at++) {
        uint32_t promise = heap_continuation_promise(&work->heap, *rest.at);
        if (promise != HEAP_NO_OBJECT)
            add_wait(work, task_of(work, promise), task);
    }
}

static void find_waits(struct awaits *work) {
    for (uint32_t object = 0; object < work->heap.graph->object_count; object++)
        if (heap_call_is_pending(&work->heap, object))
            task_of(work, object);
    for (uint32_t task = 1; task <= work->task_count && !work->chains.failed; task++) {
        uint32_t awaited =
            is_call(work, task) ? heap_call_awaited(&work->heap, work->tasks[task].object) : HEAP_NO_OBJECT;
        if (awaited != HEAP_NO_OBJECT)
            add_wait(work, task, task_of(work, awaited));
        find_promises_of(work, task, awaited);
    }
}

static void mark_awaited(struct awaits *work) {
    uint32_t *waiters = calloc(work->task_count + 1, sizeof *waiters);
    work->chains.failed |= waiters == NULL;
    size_t count = 0;
    for (uint32_t task = 1; waiters != NULL && task <= work->task_count; task++)
        if (is_call(work, task))
            waiters[count++] = task;
    while (count > 0) {
        for (uint32_t wait = work->tasks[waiters[--count]].first_wait; wait != 0; wait = work->waits[wait].next) {
            uint32_t awaited = work->waits[wait].awaited;
            if (!work->tasks[awaited].has_waiter && !is_call(work, awaited))
                waiters[count++] = awaited;
            work->tasks[awaited].has_waiter = true;
        }
    }
    free(waiters);
}

static uint32_t frame_of(struct awaits *work, uint32_t box) {
    uint32_t *frame = &work->frames[work->heap.graph->types[box]];
    if (*frame == 0) {
        char name[CSHARP_NAME_MAX];
        heap_call_name(&work->heap, box, name);
        work->has_runtime_calls |= heap_task_role(&work->heap, box) == TASK_ROLE_RUNTIME_CALLS;
        *frame = profile_frame(work->chains.profile, name, NULL);
    }
    return *frame;
}

static void descend(struct awaits *work, uint32_t id, uint32_t chain, uint32_t levels_again) {
    struct task *task = &work->tasks[id];
    if (task->visit == BEING_VISITED || levels_again > MAX_LEVELS_AGAIN)
        return;
    if (!ARRAY_RESERVE(work->levels, work->level_capacity, work->depth + 1)) {
        work->chains.failed = true;
        return;
    }
    if (is_call(work, id))
        chain = heap_chains_extend(&work->chains, chain, frame_of(work, task->object), HEAP_CHAINS_MAX_COST);
    work->levels[work->depth++] =
        (struct level){id, chain, task->first_wait, task->visit == VISITED ? levels_again + 1 : 0, work->chain_count};
    task->visit = BEING_VISITED;
}

static void add_chains_from(struct awaits *work, uint32_t outermost) {
    descend(work, outermost, HEAP_EMPTY_CHAIN, 0);
    while (work->depth > 0) {
        struct level *level = &work->levels[work->depth - 1];
        if (level->next_wait != 0) {
            struct wait wait = work->waits[level->next_wait];
            level->next_wait = level->levels_again == 0 ? wait.next : 0;
            descend(work, wait.awaited, level->chain, level->levels_again);
            continue;
        }
        if (is_call(work, level->task) && work->chain_count == level->chains_before) {
            heap_chains_add(&work->chains, level->chain, 1, 1);
            work->chain_count++;
        }
        work->tasks[level->task].visit = VISITED;
        work->depth--;
    }
}

static void add_chains(struct awaits *work) {
    for (uint32_t task = 1; task <= work->task_count; task++)
        if (is_call(work, task) && !work->tasks[task].has_waiter)
            add_chains_from(work, task);
    /* What is left waits in a circle. */
    for (uint32_t task = 1; task <= work->task_count; task++)
        if (is_call(work, task) && work->tasks[task].visit == UNVISITED)
            add_chains_from(work, task);
}

int heap_add_awaits(struct profile *profile, const struct heap_graph *graph, struct error *err) {
    struct awaits work = {.frames = calloc(graph->names.count, sizeof *work.frames)};
    bool is_open = work.frames != NULL && heap_tasks_open(&work.heap, graph) && heap_chains_open(&work.chains, profile);
    if (is_open) {
        find_waits(&work);
        mark_awaited(&work);
        add_chains(&work);
    }
    int rc = is_open ? heap_chains_finish(&work.chains, err) : error_out_of_memory(err);
    if (rc == 0 && work.has_runtime_calls)
        rc = profile_add_note(profile, RUNTIME_ASYNC_PENDING_NOTE, err);
    heap_tasks_close(&work.heap);
    heap_chains_close(&work.chains);
    map_free(&work.task_of);
    map_free(&work.lists_read);
    free(work.frames);
    free(work.tasks);
    free(work.waits);
    free(work.levels);
    return rc;
}
