#include "daemon/profile/process.h"

#include "base/macros.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *process_get_label(const struct process_identity *process, const char *name) {
    for (size_t i = 0; i < process->label_count; i++)
        if (strcasecmp(process->labels[i].name, name) == 0)
            return process->labels[i].value;
    return NULL;
}

bool process_set_label(struct process_identity *process, const char *name, const char *value) {
    struct process_label label;
    text_copy(label.name, sizeof label.name, name);
    text_copy_distinct(label.value, sizeof label.value, value, strlen(value));
    size_t i = 0;
    while (i < process->label_count && strcmp(process->labels[i].name, label.name) != 0)
        i++;
    if (i == PROCESS_MAX_LABELS)
        return false;
    process->labels[i] = label;
    process->label_count = MAX(process->label_count, i + 1);
    return true;
}

/* Sizes and times come from the target, so sums wrap rather than overflow. */
static void add(int64_t *sum, int64_t value) {
    (void)__builtin_add_overflow(*sum, value, sum);
}

int64_t gc_summary_heap_bytes(const struct gc_summary *gc) {
    int64_t bytes = 0;
    for (size_t i = 0; i < GC_GENERATION_COUNT; i++)
        add(&bytes, gc->heap_bytes[i]);
    return bytes;
}

void gc_summary_append(struct gc_summary *sum, const struct gc_summary *later) {
    for (size_t i = 0; i < ARRAY_LENGTH(sum->collections); i++)
        add(&sum->collections[i], later->collections[i]);
    add(&sum->pauses, later->pauses);
    add(&sum->pause_ns, later->pause_ns);
    add(&sum->allocated_bytes, later->allocated_bytes);
    sum->longest_pause_ns = MAX(sum->longest_pause_ns, later->longest_pause_ns);
    if (gc_summary_heap_bytes(later) > 0)
        memcpy(sum->heap_bytes, later->heap_bytes, sizeof sum->heap_bytes);
}

const char *process_state_name(enum process_state state) {
    static const char *const names[] = {
        [PROCESS_ATTACHING] = "attaching", [PROCESS_PROFILING] = "profiling",  [PROCESS_IDLE] = "idle",
        [PROCESS_WAITING] = "waiting",     [PROCESS_HOLDING_BACK] = "waiting", [PROCESS_RETRYING] = "retrying",
        [PROCESS_STOPPING] = "stopping",
    };
    return names[state];
}

void process_status_note(struct process_status *status, const char *format, ...) {
    if (status->note_count == PROCESS_MAX_NOTES)
        return;
    char *note = status->notes[status->note_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof status->notes[0], format, arguments);
    va_end(arguments);
    text_clean(note);
}
