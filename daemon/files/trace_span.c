#include "daemon/files/trace_span.h"

#include "base/macros.h"

enum { EVENT_RUNTIME_INFORMATION = 187 };

void trace_span_add(struct trace_span *span, const struct nettrace_event *event) {
    const struct nettrace_metadata *kind = event->metadata;
    if (kind->provider != NETTRACE_PROVIDER_RUNDOWN) {
        span->last_event_ns = MAX(span->last_event_ns, event->time_ns);
        span->has_start_up |= kind->id == EVENT_RUNTIME_INFORMATION && kind->provider == NETTRACE_PROVIDER_RUNTIME;
    } else if (span->rundown_ns == 0) {
        span->rundown_ns = event->time_ns;
        span->rundown_thread = event->thread_id;
    }
}

int64_t trace_span_end_ns(const struct trace_span *span) {
    return MAX(span->last_event_ns, span->rundown_ns);
}

/* A tool's request to stop is served by the diagnostics thread, and a return from Main by the main thread. */
bool trace_span_is_whole_run(const struct trace_span *span, const struct nettrace_header *header) {
    return span->has_start_up && span->rundown_thread == header->pid;
}
