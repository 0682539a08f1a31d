/* One nettrace stream as a source of a merger. */
#ifndef DOTPROF_COLLECT_STREAM_H
#define DOTPROF_COLLECT_STREAM_H

#include "daemon/collect/merger.h"

struct stream_options {
    struct nettrace_limits limits;
    unsigned feeds;        /* that it carries */
    uint64_t buffer_bytes; /* of a live session, inside the process */
    /* For a live session, the moment before it was requested; 0 for a file. A target in a time namespace has another
     * clock, which this reveals, and its events are shifted onto ours. */
    int64_t requested_ns;
    /* Optional: false drops an event before it is queued. */
    bool (*wants)(void *context, const struct nettrace_metadata *metadata);
    /* Optional: sees every event as it is parsed, wanted or not. */
    void (*on_parsed)(void *context, const struct nettrace_event *event);
    /* Optional: called before the first event is queued. */
    void (*on_header)(void *context, const struct nettrace_header *header);
    void *context;
    const struct nettrace_sink *bypass; /* optional: it gets the events as they are parsed, and the merger none */
};

/* NULL if out of memory. */
struct stream *stream_new(struct merger *merger, const struct stream_options *options);

/* Delivers what the stream still has queued, in order or not. Wait for stream_is_drained to keep the order. */
void stream_free(struct stream *stream);

/* For a file, whose reader feeds the parser itself. The merger advances as the events come. */
struct nettrace_parser *stream_parser(struct stream *stream);

/* For a live session: parses bytes that arrived at `now_ns`. Fails as nettrace_parser_feed does. */
int stream_feed(struct stream *stream, const uint8_t *bytes, size_t size, int64_t now_ns, struct error *err);

/* Tells that no byte is waiting at `now_ns`. The runtime flushes about every 100 ms, so a stream that has been silent
 * for much longer has nothing old to come, and stops holding the merger back. */
void stream_note_silence(struct stream *stream, int64_t now_ns);

/* No more bytes will come. */
void stream_end(struct stream *stream);

/* It has ended, and all its events have been delivered. */
bool stream_is_drained(const struct stream *stream);

/* Whether events from before `time_ns` may be lost, with no word of it among those up to `merged_ns`. */
bool stream_hides_loss(const struct stream *stream, int64_t time_ns, int64_t merged_ns);

uint32_t stream_source_id(const struct stream *stream);
struct nettrace_totals stream_totals(const struct stream *stream);

#endif
