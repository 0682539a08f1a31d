/* A stream gives the same events and the same verdict however it is cut, and each event is a line of valid JSON. */
#include "base/macros.h"
#include "daemon/collect/runtime_vitals.h"
#include "daemon/events/line.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <math.h>
#include <xxhash.h>

struct run {
    bool formats;
    struct events_line line;
    struct counter_memory counters;
    uint64_t digest;
};

static int on_header(void *context, const struct nettrace_header *header, struct error *err) {
    (void)err;
    ((struct run *)context)->line.header = *header;
    return 0;
}

static void check_line(struct events_line *line, const struct nettrace_event *body) {
    struct event event = {.pointer_size = line->header.pointer_size, .body = *body};
    assert(events_line_format(line, &event));
    line->text.size--; /* the newline */
    assert(fuzz_is_clean(buffer_text(&line->text)));
    json_t *parsed = json_loads(buffer_text(&line->text), JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    assert(json_is_object(parsed));
    json_decref(parsed);
}

static void check_vitals(struct counter_memory *memory, const struct nettrace_event *body) {
    struct event event = {.body = *body};
    struct vitals vitals = {0};
    vitals_of_counter(memory, &event, &vitals);
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++)
        assert(!vitals_have(&vitals, vital) || isfinite(vitals.values[vital]));
    (void)pool_adjustment_is_starvation(&event, &(uint32_t){0});
}

static int on_event(void *context, const struct nettrace_event *event, struct error *err) {
    (void)err;
    struct run *run = context;
    assert(event->time_ns >= 0 && event->time_ns <= NETTRACE_TIME_MAX);
    assert((event->stack_key == 0) == (event->stack_depth == 0));
    uint64_t facts[] = {event->metadata->index, (uint64_t)event->time_ns, event->thread_id, event->stack_key};
    run->digest = XXH3_64bits_withSeed(facts, sizeof facts, run->digest);
    run->digest = XXH3_64bits_withSeed(event->payload, event->payload_size, run->digest);
    run->digest = XXH3_64bits_withSeed(event->stack, event->stack_depth * sizeof *event->stack, run->digest);
    check_vitals(&run->counters, event);
    if (run->formats && (event->payload_size > 0 || run->line.origin != NULL))
        check_line(&run->line, event);
    return 0;
}

static int on_event_6(void *context, const struct nettrace_event *event, const struct nettrace_origin *origin,
                      struct error *err) {
    struct run *run = context;
    run->line.origin = origin;
    run->digest = XXH3_64bits_withSeed(origin->labels.at, cursor_left(&origin->labels), run->digest + origin->pid);
    return on_event(context, event, err);
}

static uint64_t read_in_chunks(const uint8_t *data, size_t size, size_t chunk) {
    struct run run = {.formats = chunk >= size};
    struct error err = {0};
    assert(events_line_open(&run.line, &err) == 0);
    struct nettrace_sink sink = {.on_header = on_header, .on_event = on_event, .context = &run};
    struct nettrace_parser *parser = nettrace_parser_new(&sink, &(struct nettrace_limits){.metadata_bytes = MIB});
    nettrace_parser_accept_6(parser, &(struct nettrace_sink_6){on_header, on_event_6, .context = &run});
    for (size_t at = 0; at < size; at += chunk)
        nettrace_parser_feed(parser, data + at, MIN(chunk, size - at), &err);
    nettrace_parser_finish(parser, &err);
    uint64_t lost = nettrace_parser_totals(parser).events_lost;
    nettrace_parser_free(parser);
    events_line_close(&run.line);
    return XXH3_64bits_withSeed(err.text, strlen(err.text), run.digest + lost);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    assert(read_in_chunks(data, size, size) == read_in_chunks(data, size, 1 + size % 97));
    return 0;
}
