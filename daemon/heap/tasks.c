#include "daemon/heap/tasks.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/profile/runtime_async.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* How many references are looked at, so that no graph makes the work quadratic. */
    MAX_FIELDS = 256,
    MAX_STRUCT_FIELDS = 64,
    MAX_SOURCE_FIELDS = 32,
    TYPE_NAME_SIZE = 4 * CSHARP_NAME_MAX,
};

/* A nested type may come without the types around it, so these are innermost names. */
static const struct {
    const char *start;
    enum task_role role;
} ROLES[] = {
    {"AsyncStateMachineBox`", TASK_ROLE_BOX},
    {"DebugFinalizableAsyncStateMachineBox`", TASK_ROLE_BOX},
    {"StateMachineBox`", TASK_ROLE_BOX},
    {"VB$StateMachine_", TASK_ROLE_MACHINE},
    {"WhenAllPromise", TASK_ROLE_PROMISE},
    {"TwoTaskWhenAnyPromise", TASK_ROLE_PROMISE},
    {"CompleteOnInvokePromise", TASK_ROLE_PROMISE},
    {"CancellationPromise", TASK_ROLE_PROMISE},
    {"UnwrapPromise", TASK_ROLE_PROMISE},
    {"ContinuationTaskFrom", TASK_ROLE_PROMISE},
    {"ContinuationResultTaskFrom", TASK_ROLE_PROMISE},
    {"ValueTaskSourceAsTask", TASK_ROLE_PROMISE},
    {"DelayPromise", TASK_ROLE_OTHER_TASK},
    {"TaskNode", TASK_ROLE_OTHER_TASK},
    {"Task`1[", TASK_ROLE_OTHER_TASK},
    {"ContinueWithTaskContinuation", TASK_ROLE_CONTINUATION},
    {"AwaitTaskContinuation", TASK_ROLE_CONTINUATION},
    {"SynchronizationContextAwaitTaskContinuation", TASK_ROLE_CONTINUATION},
    {"TaskSchedulerAwaitTaskContinuation", TASK_ROLE_CONTINUATION},
    {"List`1[System.Object]", TASK_ROLE_LIST},
    {"Action`1[System.Object]", TASK_ROLE_CALLBACK},
    {"ExecutionContext", TASK_ROLE_CONTEXT},
    {"RuntimeAsyncTask`", TASK_ROLE_RUNTIME_CALLS},
    {"RuntimeAsyncTaskContinuation", TASK_ROLE_RUNTIME_STATE},
    {"ValueTaskSourceContinuation", TASK_ROLE_RUNTIME_STATE},
};

static const char *innermost_name(const char *type) {
    const char *name = type;
    for (const char *at = type; *at != '\0' && *at != '[' && *name != '<'; at++)
        if (*at == '.' || *at == '+')
            name = at + 1;
    return name;
}

static enum task_role role_of(const char *type) {
    const char *name = innermost_name(type);
    if (text_ends_with(type, "[]"))
        return TASK_ROLE_NONE;
    if (strcmp(type, "System.Action") == 0)
        return TASK_ROLE_ACTION;
    if (strcmp(type, "System.Threading.Tasks.Task") == 0)
        return TASK_ROLE_OTHER_TASK;
    if (strcmp(type, "System.Runtime.CompilerServices.Continuation") == 0)
        return TASK_ROLE_RUNTIME_STATE;
    if (name[0] == '<' && strstr(name, ">d") != NULL)
        return TASK_ROLE_MACHINE;
    for (size_t i = 0; i < ARRAY_LENGTH(ROLES); i++)
        if (text_starts_with(name, ROLES[i].start))
            return ROLES[i].role;
    return TASK_ROLE_NONE;
}

bool heap_tasks_open(struct heap_tasks *tasks, const struct heap_graph *graph) {
    *tasks = (struct heap_tasks){graph, malloc(graph->names.count)};
    for (uint32_t name = 0; tasks->roles != NULL && name < graph->names.count; name++)
        tasks->roles[name] = role_of(heap_graph_name(graph, name));
    return tasks->roles != NULL;
}

void heap_tasks_close(struct heap_tasks *tasks) {
    free(tasks->roles);
    tasks->roles = NULL;
}

static struct heap_objects references_of(const struct heap_tasks *tasks, uint32_t object, size_t limit) {
    const uint32_t *first = &tasks->graph->first_reference[object];
    if (first[0] == first[1])
        return (struct heap_objects){0};
    const uint32_t *at = tasks->graph->references + first[0];
    return (struct heap_objects){at, at + MIN(first[1] - first[0], limit)};
}

static struct heap_objects fields_of(const struct heap_tasks *tasks, uint32_t object) {
    return references_of(tasks, object, MAX_FIELDS);
}

/* NULL if it is not among them. */
static const uint32_t *find(struct heap_objects objects, uint32_t wanted) {
    for (; objects.at != objects.end; objects.at++)
        if (*objects.at == wanted)
            return objects.at;
    return NULL;
}

/* The object that has a box's state machine in it: the box, or another. HEAP_NO_OBJECT if the call has ended. */
static uint32_t machine_of(const struct heap_tasks *tasks, uint32_t box) {
    struct heap_objects fields = fields_of(tasks, box);
    if (find(fields, box) != NULL)
        return box;
    if (fields.at == fields.end || heap_task_role(tasks, fields.end[-1]) != TASK_ROLE_MACHINE)
        return HEAP_NO_OBJECT;
    return find(fields_of(tasks, fields.end[-1]), box) != NULL ? fields.end[-1] : HEAP_NO_OBJECT;
}

/* What the structs of a pending call's state machine refer to. An iterator's begin with its consumer's callback and
 * continuation, which are left out. */
static struct heap_objects structs_of(const struct heap_tasks *tasks, uint32_t box, bool *is_iterator) {
    uint32_t machine = machine_of(tasks, box);
    struct heap_objects fields = fields_of(tasks, machine);
    const uint32_t *builder = find(fields, box);
    fields.at = builder != NULL ? builder + 1 : fields.end;
    *is_iterator = machine != box && fields.at != fields.end && heap_task_role(tasks, *fields.at) == TASK_ROLE_CALLBACK;
    if (*is_iterator)
        fields.at += MIN(2, fields.end - fields.at);
    if (fields.at != fields.end)
        fields.end = fields.at + MIN(fields.end - fields.at, MAX_STRUCT_FIELDS);
    return fields;
}

static bool may_be_awaited(const struct heap_tasks *tasks, uint32_t object, uint32_t box) {
    enum task_role role = heap_task_role(tasks, object);
    return heap_task_is_call(tasks, object) || role == TASK_ROLE_PROMISE || role == TASK_ROLE_OTHER_TASK ||
           find(references_of(tasks, object, MAX_SOURCE_FIELDS), box) != NULL;
}

/* HEAP_NO_OBJECT if the calls have ended. */
static uint32_t runtime_state_of(const struct heap_tasks *tasks, uint32_t calls) {
    for (struct heap_objects rest = fields_of(tasks, calls); rest.at != rest.end; rest.at++)
        if (heap_task_role(tasks, *rest.at) == TASK_ROLE_RUNTIME_STATE)
            return *rest.at;
    return HEAP_NO_OBJECT;
}

bool heap_call_is_pending(const struct heap_tasks *tasks, uint32_t object) {
    if (heap_task_role(tasks, object) == TASK_ROLE_RUNTIME_CALLS)
        return runtime_state_of(tasks, object) != HEAP_NO_OBJECT;
    if (heap_task_role(tasks, object) != TASK_ROLE_BOX || machine_of(tasks, object) == HEAP_NO_OBJECT)
        return false;
    bool is_iterator;
    for (struct heap_objects rest = structs_of(tasks, object, &is_iterator); rest.at != rest.end; rest.at++)
        if (!is_iterator || may_be_awaited(tasks, *rest.at, object))
            return true;
    return !is_iterator;
}

/* Of "Box`1[Result,Shop+<PayAsync>d__1]". */
static void copy_last_argument(const char *type, char argument[TYPE_NAME_SIZE]) {
    const char *start = type, *at = type;
    for (size_t depth = 0; *at != '\0' && (*at != ']' || depth != 1); at++) {
        if (*at == '\\' && at[1] != '\0')
            at++;
        else if ((*at == '[' && ++depth == 1) || (*at == ',' && depth == 1))
            start = at + 1;
        else if (*at == ']' && depth > 0)
            depth--;
    }
    snprintf(argument, TYPE_NAME_SIZE, "%.*s", (int)MIN(at - start, TYPE_NAME_SIZE), start);
}

void heap_call_name(const struct heap_tasks *tasks, uint32_t box, char name[CSHARP_NAME_MAX]) {
    if (heap_task_role(tasks, box) == TASK_ROLE_RUNTIME_CALLS) {
        text_copy(name, CSHARP_NAME_MAX, PROFILE_FRAME_RUNTIME_ASYNC);
        return;
    }
    char machine[TYPE_NAME_SIZE];
    copy_last_argument(heap_graph_name(tasks->graph, tasks->graph->types[box]), machine);
    csharp_method_name(machine, "MoveNext", name);
}

uint32_t heap_task_continuation(const struct heap_tasks *tasks, uint32_t task) {
    for (struct heap_objects rest = fields_of(tasks, task); rest.at != rest.end && *rest.at != task; rest.at++) {
        enum task_role role = heap_task_role(tasks, *rest.at);
        bool is_own_action = role == TASK_ROLE_ACTION && find(references_of(tasks, *rest.at, 1), task) != NULL;
        if (role == TASK_ROLE_BOX || role == TASK_ROLE_PROMISE || role == TASK_ROLE_CONTINUATION ||
            role == TASK_ROLE_LIST || (role == TASK_ROLE_ACTION && !is_own_action))
            return *rest.at;
        /* A promise may begin with a delegate and a state of any type. In a box, this would be a local. */
        if (heap_task_role(tasks, task) == TASK_ROLE_BOX && !is_own_action && role != TASK_ROLE_CONTEXT &&
            role != TASK_ROLE_CALLBACK)
            break;
    }
    return HEAP_NO_OBJECT;
}

/* A struct may also keep a task that is to be awaited later. That one does not know of the box yet. */
static bool may_resume(const struct heap_tasks *tasks, uint32_t task, uint32_t box) {
    uint32_t continuation = heap_task_continuation(tasks, task);
    if (continuation == HEAP_NO_OBJECT || continuation == box)
        return continuation == box;
    enum task_role role = heap_task_role(tasks, continuation);
    return role != TASK_ROLE_BOX && role != TASK_ROLE_PROMISE;
}

/* The box of an iterator that is busy with its next item. */
static uint32_t box_of_iterator(const struct heap_tasks *tasks, uint32_t machine) {
    for (struct heap_objects rest = fields_of(tasks, machine); rest.at != rest.end; rest.at++) {
        struct heap_objects fields = fields_of(tasks, *rest.at);
        if (heap_task_role(tasks, *rest.at) == TASK_ROLE_BOX && fields.at != fields.end && fields.end[-1] == machine)
            return heap_call_is_pending(tasks, *rest.at) ? *rest.at : HEAP_NO_OBJECT;
    }
    return HEAP_NO_OBJECT;
}

/* Any other kind of state holds a method's locals or a ValueTask's source, and no awaited task. */
static uint32_t awaited_by_runtime_calls(const struct heap_tasks *tasks, uint32_t calls) {
    uint32_t state = runtime_state_of(tasks, calls);
    struct heap_objects rest = fields_of(tasks, state);
    if (strstr(heap_graph_name(tasks->graph, tasks->graph->types[state]), "RuntimeAsyncTaskContinuation") == NULL)
        return HEAP_NO_OBJECT;
    for (; rest.at != rest.end; rest.at++)
        if (*rest.at != calls &&
            (heap_task_role(tasks, *rest.at) == TASK_ROLE_PROMISE || heap_call_is_pending(tasks, *rest.at)))
            return *rest.at;
    return HEAP_NO_OBJECT;
}

uint32_t heap_call_awaited(const struct heap_tasks *tasks, uint32_t box) {
    if (heap_task_role(tasks, box) == TASK_ROLE_RUNTIME_CALLS)
        return awaited_by_runtime_calls(tasks, box);
    bool is_iterator;
    for (struct heap_objects rest = structs_of(tasks, box, &is_iterator); rest.at != rest.end; rest.at++) {
        enum task_role role = heap_task_role(tasks, *rest.at);
        if ((role == TASK_ROLE_PROMISE || heap_call_is_pending(tasks, *rest.at)) && may_resume(tasks, *rest.at, box))
            return *rest.at;
        uint32_t iterator = role == TASK_ROLE_MACHINE ? box_of_iterator(tasks, *rest.at) : HEAP_NO_OBJECT;
        if (iterator != HEAP_NO_OBJECT)
            return iterator;
    }
    return HEAP_NO_OBJECT;
}

struct heap_objects heap_continuation_list(const struct heap_tasks *tasks, uint32_t list) {
    struct heap_objects fields = fields_of(tasks, list);
    return fields.at != fields.end ? references_of(tasks, *fields.at, SIZE_MAX) : fields;
}

uint32_t heap_continuation_promise(const struct heap_tasks *tasks, uint32_t continuation) {
    struct heap_objects fields = fields_of(tasks, continuation);
    if (heap_task_role(tasks, continuation) == TASK_ROLE_CONTINUATION && fields.at != fields.end)
        continuation = *fields.at;
    return heap_task_role(tasks, continuation) == TASK_ROLE_PROMISE ? continuation : HEAP_NO_OBJECT;
}
