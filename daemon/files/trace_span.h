/* Which part of a process's life a trace covers. Its header tells only when it began. */
#ifndef DOTPROF_FILES_TRACE_SPAN_H
#define DOTPROF_FILES_TRACE_SPAN_H

#include "nettrace/sink.h"

/* Starts as zeros. */
struct trace_span {
    int64_t last_event_ns; /* outside the rundown */
    int64_t rundown_ns;    /* its start, which is when the session stopped */
    uint64_t rundown_thread;
    bool has_start_up; /* the runtime described itself, which outside a rundown it does only then */
};

void trace_span_add(struct trace_span *span, const struct nettrace_event *event);

int64_t trace_span_end_ns(const struct trace_span *span);

/* Whether the trace began with the runtime, and was ended by the program's exit rather than by a tool. */
bool trace_span_is_whole_run(const struct trace_span *span, const struct nettrace_header *header);

#endif
