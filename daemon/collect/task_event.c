#include "daemon/collect/task_event.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/collect/activity_id.h"

enum { BEHAVIOUR_ASYNCHRONOUS = 2 };

/* Takes a copy of the cursor, at a UTF-16 text. */
static bool starts_with(struct cursor text, const char *prefix) {
    while (*prefix != '\0' && cursor_u16(&text) == (uint16_t)*prefix)
        prefix++;
    return *prefix == '\0';
}

static enum task_kind kind_of(struct cursor name) {
    static const struct {
        const char *prefix;
        enum task_kind kind;
    } KINDS[] = {{"Async: ", TASK_METHOD},
                 {"Task: ", TASK_SCHEDULED},
                 {"Task.Delay", TASK_DELAY},
                 {"Task.WhenA", TASK_JOIN},
                 {"Task.Unwrap", TASK_JOIN}};
    for (size_t i = 0; i < ARRAY_LENGTH(KINDS); i++)
        if (starts_with(name, KINDS[i].prefix))
            return KINDS[i].kind;
    return TASK_OTHER;
}

/* A field that the payload lacks reads as 0, which is no task. */
bool task_event_decode(const struct nettrace_event *event, struct task_event *decoded) {
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    uint32_t id = event->metadata->id;
    *decoded = (struct task_event){.activity = activity_id_hash(event->activity_id)};
    if (id == TASK_OPERATION_BEGIN_EVENT || id == TASK_OPERATION_END_EVENT) {
        decoded->what = id == TASK_OPERATION_BEGIN_EVENT ? TASK_BEGINS : TASK_ENDS;
        decoded->task = cursor_u32(&payload);
        decoded->kind = id == TASK_OPERATION_BEGIN_EVENT ? kind_of(payload) : TASK_OTHER;
    } else if (id == TASK_WAIT_BEGIN_EVENT || id == TASK_WAIT_END_EVENT) {
        decoded->what = id == TASK_WAIT_BEGIN_EVENT ? TASK_IS_AWAITED : TASK_AWAIT_ENDS;
        cursor_skip(&payload, sizeof(int32_t)); /* the scheduler */
        decoded->running = cursor_u32(&payload);
        decoded->task = cursor_u32(&payload);
        if (id == TASK_WAIT_BEGIN_EVENT && cursor_u32(&payload) == BEHAVIOUR_ASYNCHRONOUS)
            decoded->awaiter = cursor_u32(&payload);
    }
    return decoded->task != 0 && (decoded->what != TASK_IS_AWAITED || decoded->awaiter != 0);
}
