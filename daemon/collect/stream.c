#include "daemon/collect/stream.h"

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/collect/buffer_strain.h"
#include "nettrace/runtime_events.h"

#include <stdlib.h>

#define SILENCE_NS (500 * NS_PER_MS)

struct stream {
    struct stream_options options;
    struct merger *merger;
    struct merger_source source;
    struct nettrace_parser *parser;
    uint32_t pointer_size;
    int64_t shift_ns;  /* from the stream's clock to ours */
    int64_t fed_ns;    /* when bytes last arrived */
    int64_t sorted_ns; /* what the stream itself has promised, where silence is only a guess */
    struct buffer_strain strain;
    uint64_t unplaced_loss;   /* events lost before the next event, whose time is not known yet */
    struct event rundown_end; /* held until the next sequence point, if it has metadata */
};

static bool is_live(const struct stream *stream) {
    return stream->options.requested_ns != 0;
}

static int on_header(void *context, const struct nettrace_header *header, struct error *err) {
    (void)err;
    struct stream *stream = context;
    stream->pointer_size = header->pointer_size;
    if (is_live(stream))
        stream->shift_ns = CLAMP(header->start_ns, stream->options.requested_ns, stream->fed_ns) - header->start_ns;
    if (stream->options.on_header != NULL)
        stream->options.on_header(stream->options.context, header);
    return 0;
}

static void settle(struct stream *stream, int64_t time_ns) {
    stream->source.settled_ns = stream->sorted_ns = MAX(stream->sorted_ns, time_ns);
    merger_advance(stream->merger, is_live(stream) ? stream->fed_ns : INT64_MAX);
}

static void push_loss(struct stream *stream, int64_t time_ns, const struct event_loss *loss) {
    struct event event = event_of_loss(time_ns, loss);
    merger_push(stream->merger, &stream->source, &event);
    stream->unplaced_loss = 0;
}

/* It is told at `told_ns`, and takes its place among the events at `time_ns`. */
static void place_loss(struct stream *stream, int64_t told_ns, int64_t time_ns) {
    struct event_loss loss = {stream->unplaced_loss, stream->options.feeds, time_ns, .until_ns = told_ns};
    buffer_strain_place(&stream->strain, &loss.from_ns, &loss.until_ns);
    push_loss(stream, time_ns, &loss);
}

/* Once a buffer is full, a small event can still fit, and bears the next number as if none were missing. So a rundown's
 * last event proves nothing until the sequence point after it has told what was lost. */
static bool must_await_losses(const struct stream *stream, const struct nettrace_metadata *metadata) {
    return metadata->provider == NETTRACE_PROVIDER_RUNDOWN && metadata->id == RUNDOWN_EVENT_COMPLETE &&
           is_live(stream) && stream->options.feeds == 0 && stream->options.wants != NULL;
}

static void release_rundown_end(struct stream *stream) {
    int64_t time_ns = stream->rundown_end.body.time_ns;
    struct event_loss loss = {stream->unplaced_loss, .from_ns = time_ns, .until_ns = time_ns, .is_told_last = true};
    if (loss.count > 0)
        push_loss(stream, time_ns, &loss);
    merger_push(stream->merger, &stream->source, &stream->rundown_end);
    stream->rundown_end.body.metadata = NULL;
}

static int on_event(void *context, const struct nettrace_event *body, struct error *err) {
    (void)err;
    struct stream *stream = context;
    int64_t time_ns = body->time_ns + stream->shift_ns;
    if (stream->unplaced_loss > 0)
        place_loss(stream, time_ns, time_ns);
    if (is_live(stream))
        buffer_strain_see_event(&stream->strain, body, time_ns, stream->fed_ns);
    if (stream->options.on_parsed != NULL)
        stream->options.on_parsed(stream->options.context, body);
    if (stream->options.wants == NULL || stream->options.wants(stream->options.context, body->metadata)) {
        struct event event = {.kind = EVENT_TRACED, .pointer_size = stream->pointer_size, .body = *body};
        event.body.time_ns = time_ns;
        if (must_await_losses(stream, body->metadata))
            stream->rundown_end =
                (struct event){EVENT_TRACED, .body = {.metadata = body->metadata, .time_ns = time_ns}};
        else
            merger_push(stream->merger, &stream->source, &event);
    }
    if (body->sorted)
        settle(stream, time_ns);
    return 0;
}

static int on_sequence_point(void *context, int64_t time_ns, struct error *err) {
    (void)err;
    struct stream *stream = context;
    time_ns += stream->shift_ns;
    if (stream->rundown_end.body.metadata != NULL)
        release_rundown_end(stream);
    /* The loss happened earlier. The last sequence point comes after the last window has closed. */
    int64_t earlier_ns = MIN(stream->source.settled_ns, time_ns);
    if (stream->unplaced_loss > 0)
        place_loss(stream, time_ns, earlier_ns);
    buffer_strain_see_sequence_point(&stream->strain, time_ns);
    settle(stream, time_ns);
    if (stream->source.lends_stacks)
        merger_flush(stream->merger); /* the stacks end here, and a damaged file may have left events queued */
    return 0;
}

static int on_lost(void *context, uint64_t count, struct error *err) {
    (void)err;
    struct stream *stream = context;
    stream->unplaced_loss += count;
    return 0;
}

struct stream *stream_new(struct merger *merger, const struct stream_options *options) {
    struct stream *stream = malloc(sizeof *stream);
    if (stream == NULL)
        return NULL;
    *stream = (struct stream){.options = *options,
                              .merger = merger,
                              .fed_ns = options->requested_ns,
                              .sorted_ns = options->requested_ns,
                              .strain.buffer_bytes = options->buffer_bytes};
    struct nettrace_sink sink = {on_header, on_event, on_sequence_point, on_lost, .context = stream};
    stream->parser = nettrace_parser_new(options->bypass != NULL ? options->bypass : &sink, &options->limits);
    if (stream->parser == NULL) {
        free(stream);
        return NULL;
    }
    merger_add_source(merger, &stream->source, options->requested_ns);
    stream->source.lends_stacks = !is_live(stream); /* a live one may have to wait for other sources */
    return stream;
}

void stream_free(struct stream *stream) {
    if (stream == NULL)
        return;
    merger_remove_source(stream->merger, &stream->source);
    nettrace_parser_free(stream->parser);
    free(stream);
}

struct nettrace_parser *stream_parser(struct stream *stream) {
    return stream->parser;
}

int stream_feed(struct stream *stream, const uint8_t *bytes, size_t size, int64_t now_ns, struct error *err) {
    stream->fed_ns = now_ns;
    stream->source.settled_ns = stream->sorted_ns; /* a batch that comes late keeps its own order at least */
    return nettrace_parser_feed(stream->parser, bytes, size, err);
}

void stream_note_silence(struct stream *stream, int64_t now_ns) {
    if (now_ns - stream->fed_ns >= SILENCE_NS)
        stream->source.settled_ns = MAX(stream->source.settled_ns, now_ns - SILENCE_NS);
}

void stream_end(struct stream *stream) {
    stream->source.settled_ns = INT64_MAX;
}

bool stream_is_drained(const struct stream *stream) {
    return stream->source.settled_ns == INT64_MAX && stream->source.queued == 0;
}

bool stream_hides_loss(const struct stream *stream, int64_t time_ns, int64_t merged_ns) {
    return !stream_is_drained(stream) && buffer_strain_hides_loss(&stream->strain, time_ns, merged_ns);
}

uint32_t stream_source_id(const struct stream *stream) {
    return stream->source.id;
}

struct nettrace_totals stream_totals(const struct stream *stream) {
    return nettrace_parser_totals(stream->parser);
}
