#include "daemon/collect/async_tasks.h"

#include "base/clock.h"
#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

/* Each level of a chain is the leaf for a moment while the chain is built or undone. That is not worth a stack. */
#define MOMENT_NS (200 * NS_PER_US)
/* A chain is built from the inside out. A method that is awaited later than this was on its own until then. */
#define CHAINING_NS (10 * NS_PER_MS)

enum { MAX_ANCESTORS = 1024 };

static struct async_task *task_at(const uint64_t *value) {
    return value != NULL ? (struct async_task *)(uintptr_t)*value : NULL; /* NOLINT(performance-no-int-to-ptr) */
}

static struct async_task *find(const struct async_tasks *tasks, uint32_t id) {
    return task_at(map_find(&tasks->by_id, id));
}

/* Whose time it is */

static bool is_method(const struct async_task *task) {
    return task->state != ASYNC_RELAY && task->state != ASYNC_ENDED;
}

static bool waits_for_started(const struct async_task *task) {
    return task->state == ASYNC_AWAITING ? task->awaited_kind == TASK_JOIN : task->state != ASYNC_ENDED;
}

const struct async_task *async_task_waiter(const struct async_task *task) {
    for (; task->parent != NULL; task = task->parent) {
        if (task->parent->state == ASYNC_ENDED || (task->bond == BOND_STARTED && !waits_for_started(task->parent)))
            return NULL;
        if (is_method(task->parent))
            return task->parent;
    }
    return NULL;
}

static bool is_leaf(const struct async_task *task) {
    return is_method(task) && task->busy_children[BOND_AWAITED] == 0 &&
           (task->busy_children[BOND_STARTED] == 0 || !waits_for_started(task));
}

static void owe(struct async_task *task, int64_t amount_ns, int64_t since_ns) {
    task->owed_since_ns = task->owed_ns > 0 ? MIN(task->owed_since_ns, since_ns) : since_ns;
    task->owed_ns = MIN(task->owed_ns + amount_ns, NETTRACE_TIME_MAX);
}

/* Comes before every change that can make a task a leaf, or no longer one. */
static void accrue(struct async_task *task, int64_t now_ns) {
    if (!is_leaf(task))
        task->leaf_ns = now_ns;
    else if (now_ns > task->accrued_ns)
        owe(task, now_ns - task->accrued_ns, task->accrued_ns);
    task->accrued_ns = MAX(task->accrued_ns, now_ns);
}

static bool is_busy(const struct async_task *task) {
    return is_method(task) || (task->state == ASYNC_RELAY && task->busy_children[BOND_STARTED] > 0);
}

static void tell_parent(struct async_task *task, bool busy, int64_t now_ns) {
    for (; task->parent != NULL && task->is_busy != busy; task = task->parent, busy = is_busy(task)) {
        accrue(task->parent, now_ns);
        task->parent->busy_children[task->bond] += busy ? 1 : UINT32_MAX;
        task->is_busy = busy;
    }
}

static bool awaits_outside(const struct async_task *task) {
    return task->state == ASYNC_AWAITING && task->awaited_kind != TASK_METHOD && task->awaited_kind != TASK_JOIN;
}

/* Each method above the leaf answers only for the time since it began to wait. */
static void tell_in_parts(const struct async_tasks *tasks, struct async_time time) {
    const struct async_task *task = time.leaf;
    for (const struct async_task *waiter; (waiter = async_task_waiter(task)) != NULL; task = waiter) {
        int64_t before_ns = MIN(waiter->state_ns - time.from_ns, time.amount_ns);
        if (before_ns < CHAINING_NS)
            continue;
        if (task != time.leaf || task->state != ASYNC_RESUMED)
            tasks->sink(tasks->context,
                        &(struct async_time){time.leaf, before_ns, time.from_ns, waiter->state_ns, .outermost = task});
        time.amount_ns -= before_ns;
        time.from_ns = waiter->state_ns;
    }
    if (task != time.leaf || task->state != ASYNC_RESUMED)
        tasks->sink(tasks->context, &time);
}

/* The piece that a window's edge cuts off a longer wait is none. */
static bool is_moment(const struct async_time *time) {
    const struct async_task *task = time->leaf;
    return time->amount_ns < MOMENT_NS && time->until_ns - MAX(task->leaf_ns, task->state_ns) < MOMENT_NS &&
           !awaits_outside(task);
}

/* A moment goes to the method that waited for this one all the while. */
static void hand_out(struct async_tasks *tasks, struct async_task *task, int64_t now_ns) {
    accrue(task, now_ns);
    struct async_time time = {task, task->owed_ns, task->owed_since_ns, now_ns,
                              .is_wait = task->state != ASYNC_RESUMED};
    task->owed_ns = 0;
    if (time.amount_ns == 0)
        return;
    struct async_task *waiter = (struct async_task *)async_task_waiter(task);
    if (!is_moment(&time))
        tell_in_parts(tasks, time);
    else if (waiter != NULL)
        owe(waiter, time.amount_ns, time.from_ns);
}

/* The tree */

static size_t bytes_of(const struct async_task *task) {
    return sizeof *task + (task->origin != NULL ? async_origin_bytes(task->origin->depth) : 0);
}

static void stop_seeking_caller(struct async_task *task) {
    if (task->link.le_prev != NULL)
        LIST_REMOVE(task, link);
    task->link.le_prev = NULL;
}

/* Frees the task, and then its parents, as far as they have ended and have no other child. */
static void free_if_unused(struct async_tasks *tasks, struct async_task *task) {
    while (task != NULL && task->children == 0 && find(tasks, task->id) != task) {
        struct async_task *parent = task->parent;
        stop_seeking_caller(task);
        tasks->task_bytes -= bytes_of(task);
        free(task->origin);
        free(task);
        if (parent != NULL)
            parent->children--;
        task = parent;
    }
}

/* Methods can await each other in a circle, which a tree cannot hold. */
static bool may_adopt(const struct async_task *parent, const struct async_task *child) {
    for (size_t i = 0; parent != NULL && parent != child && i < MAX_ANCESTORS; i++)
        parent = parent->parent;
    return parent == NULL;
}

static bool adopt(struct async_tasks *tasks, struct async_task *parent, struct async_task *child, enum async_bond bond,
                  int64_t now_ns) {
    if (!may_adopt(parent, child))
        return false;
    struct async_task *former = child->parent;
    tell_parent(child, false, now_ns);
    child->callers = former == parent ? child->callers : 0;
    child->parent = parent;
    child->bond = bond;
    parent->children++;
    tell_parent(child, is_busy(child), now_ns);
    if (former != NULL)
        former->children--;
    free_if_unused(tasks, former);
    return true;
}

static bool adopt_if_called(struct async_tasks *tasks, struct async_task *parent, const struct async_call *call,
                            struct async_task *child, int64_t now_ns) {
    size_t level = child->origin != NULL ? async_origin_find(&tasks->frames, child->origin, call) : 0;
    if (level == 0 || !adopt(tasks, parent, child, BOND_STARTED, now_ns))
        return false;
    child->callers = (uint16_t)level;
    parent->last_call = child->origin->addresses[level];
    parent->has_called_server =
        tasks->is_server_silent && async_origin_passes_server(&tasks->frames, child->origin, level);
    return true;
}

static struct async_thread *slot_of(struct async_tasks *tasks, uint64_t thread) {
    return &tasks->threads[map_slot(thread, ASYNC_THREAD_SLOTS)];
}

static struct async_task *latest_other(struct async_tasks *tasks, const struct async_task *task, uint64_t thread) {
    struct async_task *other = LIST_FIRST(&slot_of(tasks, thread)->unclaimed);
    while (other != NULL && (other == task || other->thread != thread))
        other = LIST_NEXT(other, link);
    return other;
}

/* A method's event follows those of the methods that it has just called, so it claims them. */
static void reach_site(struct async_tasks *tasks, struct async_task *task, uint64_t thread,
                       const struct raw_stack *stack) {
    struct async_call call;
    task->site = async_site_of(&tasks->frames, stack, &call);
    uint64_t latest_call = 0;
    for (struct async_task *child; (child = latest_other(tasks, task, thread)) != NULL &&
                                   adopt_if_called(tasks, task, &call, child, stack->time_ns);) {
        stop_seeking_caller(child);
        latest_call = latest_call != 0 ? latest_call : task->last_call;
    }
    task->last_call = latest_call != 0 ? latest_call : task->last_call;
}

/* One that is awaited at once never shows more of its origin than what lies below its caller. */
static void shorten_origin(struct async_tasks *tasks, struct async_task *task, int64_t now_ns) {
    if (task->origin == NULL || now_ns - task->origin->time_ns >= CHAINING_NS)
        return;
    tasks->task_bytes -= bytes_of(task);
    task->origin->depth = task->callers;
    task->origin->is_truncated = false;
    struct async_origin *shorter = realloc(task->origin, async_origin_bytes(task->callers));
    task->origin = shorter != NULL ? shorter : task->origin;
    tasks->task_bytes += bytes_of(task);
}

/* Events */

static struct async_task *add_task(struct async_tasks *tasks, uint32_t id, enum async_state state,
                                   const struct raw_stack *stack) {
    struct async_task *task = async_tasks_bytes(tasks) < tasks->limit_bytes ? malloc(sizeof *task) : NULL;
    if (task == NULL || !map_put(&tasks->by_id, id, (uintptr_t)task)) {
        free(task);
        tasks->refused_ns = stack->time_ns;
        return NULL;
    }
    *task = (struct async_task){id,
                                state,
                                stack->time_ns,
                                .origin = async_origin_of(&tasks->frames, stack),
                                .route = stack->activity,
                                .accrued_ns = stack->time_ns};
    tasks->task_bytes += bytes_of(task);
    return task;
}

static void stop_awaiting(struct async_tasks *tasks, struct async_task *task) {
    uint64_t *latest = task->state == ASYNC_AWAITING ? map_find(&tasks->awaiters, task->awaited) : NULL;
    struct async_task *other = task_at(latest);
    if (other == task && task->next_awaiter == NULL)
        map_remove(&tasks->awaiters, task->awaited);
    else if (other == task)
        *latest = (uintptr_t)task->next_awaiter;
    for (; other != NULL && other != task; other = other->next_awaiter)
        if (other->next_awaiter == task)
            other->next_awaiter = task->next_awaiter;
    task->next_awaiter = NULL;
}

static void change_state(struct async_tasks *tasks, struct async_task *task, enum async_state state, int64_t now_ns) {
    stop_awaiting(tasks, task);
    task->state = state;
    task->state_ns = now_ns;
}

static void end_task(struct async_tasks *tasks, uint32_t id, int64_t now_ns) {
    struct async_task *task = find(tasks, id);
    if (task == NULL)
        return;
    if (task->state != ASYNC_RELAY) {
        hand_out(tasks, task, now_ns);
        change_state(tasks, task, ASYNC_ENDED, now_ns);
        tell_parent(task, false, now_ns);
    }
    map_remove(&tasks->by_id, id);
    free_if_unused(tasks, task);
}

/* `await foreach` sends no event by which the method that was resumed could claim its iterator. */
static void offer_to_resumed(struct async_tasks *tasks, struct async_task *task, int64_t now_ns) {
    const struct async_thread *slot = slot_of(tasks, task->thread);
    struct async_task *resumed = slot->id == task->thread ? find(tasks, slot->resumed) : NULL;
    if (resumed != NULL && resumed->state == ASYNC_RESUMED)
        (void)adopt_if_called(tasks, resumed, &(struct async_call){.function = resumed->site.function}, task, now_ns);
}

/* NULL if none of the activity's methods still awaits what it did then. */
static struct async_task *awaiter_in(const struct async_tasks *tasks, uint64_t activity) {
    const struct async_request *request = &tasks->requests[activity % ASYNC_REQUEST_SLOTS];
    struct async_task *task = activity != 0 && request->activity == activity ? find(tasks, request->task) : NULL;
    return task != NULL && task->state == ASYNC_AWAITING && task->awaited == request->awaited ? task : NULL;
}

static void note_request(struct async_tasks *tasks, const struct async_task *task, uint64_t activity) {
    bool may_await_server = task->awaited_kind == TASK_OTHER || task->has_called_server;
    if (tasks->is_server_silent && activity != 0 && may_await_server && awaiter_in(tasks, activity) == NULL)
        tasks->requests[activity % ASYNC_REQUEST_SLOTS] = (struct async_request){activity, task->id, task->awaited};
}

/* Once the server has had to wait, as for a request's body, it calls the handler on a stack without the middleware. */
static void offer_to_request(struct async_tasks *tasks, struct async_task *task, uint64_t activity, int64_t now_ns) {
    struct async_task *middleware = task->parent == NULL ? awaiter_in(tasks, activity) : NULL;
    if (middleware == NULL || task->origin == NULL || !task->origin->is_resumed_by_runtime ||
        !async_origin_passes_server(&tasks->frames, task->origin, task->origin->depth))
        return;
    accrue(middleware, now_ns);
    if (adopt(tasks, middleware, task, BOND_STARTED, now_ns))
        middleware->awaited_kind = TASK_JOIN;
}

static void begin_task(struct async_tasks *tasks, const struct task_event *event, uint64_t thread,
                       const struct raw_stack *stack) {
    if (event->kind != TASK_METHOD && event->kind != TASK_SCHEDULED) {
        tasks->recent[event->task % ASYNC_RECENT_KINDS].task = event->task;
        tasks->recent[event->task % ASYNC_RECENT_KINDS].kind = event->kind;
        return;
    }
    end_task(tasks, event->task, stack->time_ns);
    struct async_task *task =
        add_task(tasks, event->task, event->kind == TASK_METHOD ? ASYNC_SUSPENDED : ASYNC_RELAY, stack);
    if (task == NULL)
        return;
    task->thread = thread;
    if (event->kind == TASK_METHOD)
        reach_site(tasks, task, thread, stack);
    offer_to_resumed(tasks, task, stack->time_ns);
    offer_to_request(tasks, task, event->activity, stack->time_ns);
    LIST_INSERT_HEAD(&slot_of(tasks, thread)->unclaimed, task, link);
}

/* Nothing tells the task of `await Call().WaitAsync(token)` from any other, but that it is of the call's statement. */
static enum task_kind kind_of_awaited(const struct async_tasks *tasks, const struct async_task *task, uint32_t id) {
    const struct async_task *awaited = find(tasks, id);
    if (awaited != NULL)
        return is_method(awaited) ? TASK_METHOD : TASK_SCHEDULED;
    if (tasks->recent[id % ASYNC_RECENT_KINDS].task == id)
        return tasks->recent[id % ASYNC_RECENT_KINDS].kind;
    bool awaits_its_call = task->last_call != 0 &&
                           (task->has_called_server || async_site_holds(&tasks->frames, &task->site, task->last_call));
    return awaits_its_call ? TASK_JOIN : TASK_OTHER;
}

static void note_delay(struct async_task *task) {
    uint64_t address = task->site.function != 0 ? task->site.addresses[task->site.depth - 1] : 0;
    task->is_timer_loop =
        task->awaited_kind == TASK_DELAY && (task->last_delay != 0 ? task->last_delay == address : task->began_unseen);
    if (task->awaited_kind == TASK_DELAY)
        task->last_delay = address;
}

/* Of several that await one method, the first has its stack, and the others are leaves. */
static void bond_awaited(struct async_tasks *tasks, struct async_task *task, int64_t now_ns) {
    struct async_task *awaited = task->awaited_kind == TASK_METHOD ? find(tasks, task->awaited) : NULL;
    if (awaited == NULL || awaited->bond == BOND_AWAITED || !adopt(tasks, task, awaited, BOND_AWAITED, now_ns))
        return;
    stop_seeking_caller(awaited);
    shorten_origin(tasks, awaited, now_ns);
}

/* A method that began before we listened is found at its next await, and may be awaited already. */
static struct async_task *find_awaiter(struct async_tasks *tasks, uint32_t id, const struct raw_stack *stack) {
    struct async_task *task = find(tasks, id);
    if (task != NULL)
        return is_method(task) ? task : NULL;
    task = add_task(tasks, id, ASYNC_RESUMED, stack);
    if (task == NULL)
        return NULL;
    task->began_unseen = true;
    struct async_task *awaiter = task_at(map_find(&tasks->awaiters, id));
    if (awaiter != NULL) {
        accrue(awaiter, stack->time_ns);
        awaiter->awaited_kind = TASK_METHOD;
        bond_awaited(tasks, awaiter, stack->time_ns);
    }
    return task;
}

static void begin_await(struct async_tasks *tasks, const struct task_event *event, uint64_t thread,
                        const struct raw_stack *stack) {
    int64_t now_ns = stack->time_ns;
    struct async_task *task = find_awaiter(tasks, event->awaiter, stack);
    if (task == NULL)
        return;
    bool has_just_begun = task->state == ASYNC_SUSPENDED && task == LIST_FIRST(&slot_of(tasks, thread)->unclaimed);
    if (has_just_begun)
        accrue(task, now_ns);
    else
        hand_out(tasks, task, now_ns);
    change_state(tasks, task, ASYNC_RESUMED, now_ns);
    task->route = stack->activity;
    reach_site(tasks, task, thread, stack);
    struct async_task *running = has_just_begun && task->parent == NULL ? find(tasks, event->running) : NULL;
    if (running != NULL && running->state == ASYNC_RELAY)
        (void)adopt(tasks, running, task, BOND_STARTED, now_ns);
    uint64_t *latest = map_insert(&tasks->awaiters, event->task);
    if (latest == NULL)
        return;
    task->state = ASYNC_AWAITING;
    task->awaited = event->task;
    task->next_awaiter = task_at(latest);
    *latest = (uintptr_t)task;
    task->awaited_kind = kind_of_awaited(tasks, task, event->task);
    note_delay(task);
    note_request(tasks, task, event->activity);
    bond_awaited(tasks, task, now_ns);
}

/* The event does not say which awaiter goes on, but the task has ended for them all. */
static void end_await(struct async_tasks *tasks, uint32_t id, uint64_t thread, int64_t now_ns) {
    struct async_thread *slot = slot_of(tasks, thread);
    for (struct async_task *task = LIST_FIRST(&slot->unclaimed), *next; task != NULL; task = next) {
        next = LIST_NEXT(task, link);
        if (task->thread == thread || now_ns - task->state_ns > NS_PER_SECOND)
            stop_seeking_caller(task);
    }
    for (struct async_task *task; (task = task_at(map_find(&tasks->awaiters, id))) != NULL;) {
        hand_out(tasks, task, now_ns);
        change_state(tasks, task, ASYNC_RESUMED, now_ns);
        task->last_call = 0;
        task->has_called_server = false;
        slot->id = thread;
        slot->resumed = task->id;
    }
}

void async_tasks_feed(struct async_tasks *tasks, const struct task_event *event, uint64_t thread,
                      const struct raw_stack *stack) {
    switch (event->what) {
    case TASK_BEGINS:
        begin_task(tasks, event, thread, stack);
        break;
    case TASK_ENDS:
        end_task(tasks, event->task, stack->time_ns);
        break;
    case TASK_IS_AWAITED:
        begin_await(tasks, event, thread, stack);
        break;
    case TASK_AWAIT_ENDS:
        end_await(tasks, event->task, thread, stack->time_ns);
        break;
    }
}

void async_tasks_settle(struct async_tasks *tasks, int64_t now_ns) {
    const struct map *all = &tasks->by_id;
    for (const struct map_entry *entry = map_next(all, NULL); entry != NULL; entry = map_next(all, entry))
        hand_out(tasks, task_at(&entry->value), now_ns);
}

void async_tasks_tell_ages(struct async_tasks *tasks, int64_t now_ns) {
    const struct map *all = &tasks->by_id;
    for (const struct map_entry *entry = map_next(all, NULL); entry != NULL; entry = map_next(all, entry)) {
        const struct async_task *task = task_at(&entry->value);
        if (is_leaf(task) && now_ns > task->state_ns)
            tell_in_parts(tasks, (struct async_time){task, now_ns - task->state_ns, task->state_ns, now_ns,
                                                     .is_wait = task->state != ASYNC_RESUMED});
    }
}

size_t async_tasks_bytes(const struct async_tasks *tasks) {
    return tasks->task_bytes + map_bytes(&tasks->by_id) + map_bytes(&tasks->awaiters);
}

/* Each is taken off the list of the living in turn, so that it goes with its last child. */
void async_tasks_clear(struct async_tasks *tasks) {
    struct map *all = &tasks->by_id;
    for (struct map_entry *entry = map_next(all, NULL); entry != NULL; entry = map_next(all, entry)) {
        struct async_task *task = task_at(&entry->value);
        entry->value = 0;
        free_if_unused(tasks, task);
    }
    map_free(&tasks->by_id);
    map_free(&tasks->awaiters);
    memset(tasks->threads, 0, sizeof tasks->threads);
}
