#include "daemon/events/line.h"

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/events/fields.h"
#include "daemon/events/json.h"
#include "nettrace/activity_path.h"

#include <inttypes.h>
#include <string.h>

/* The runtime keeps this many frames, and does not say whether there were more. */
enum { RUNTIME_STACK_DEPTH = 100 };

int events_line_open(struct events_line *line, struct error *err) {
    *line = (struct events_line){0};
    return text_decoder_open(&line->decoder, err);
}

void events_line_close(struct events_line *line) {
    text_decoder_close(&line->decoder);
    buffer_free(&line->text);
}

struct symbol events_line_frame(struct symbols *symbols, const struct event *event, uint32_t position) {
    bool is_return_address = position > 0 || event->body.metadata->provider != NETTRACE_PROVIDER_SAMPLER;
    struct symbol symbol;
    symbols_lookup(symbols, event->body.stack[position] - is_return_address, event->body.time_ns, &symbol);
    return symbol;
}

static void put_time(struct events_line *line, int64_t time_ns) {
    int64_t elapsed_ns = time_ns - line->header.start_ns;
    int64_t unix_ns = MAX(line->header.start_unix_ns + elapsed_ns, 0);
    events_json_key(&line->text, "time");
    events_json_time(&line->text, unix_ns / NS_PER_SECOND, (uint32_t)(unix_ns % NS_PER_SECOND));
    buffer_printf(&line->text, ",\"elapsed_ns\":%" PRId64, elapsed_ns);
}

static void put_kind(struct buffer *out, const struct nettrace_metadata *metadata,
                     const struct runtime_layout *layout) {
    events_json_key(out, "provider");
    events_json_text(out, metadata->provider_name);
    buffer_printf(out, ",\"id\":%" PRIu32 ",\"name\":", metadata->id);
    events_json_text(out, layout != NULL ? layout->name : metadata->name);
    if (metadata->opcode != NETTRACE_OPCODE_INFO)
        buffer_printf(out, ",\"opcode\":%" PRIu32, metadata->opcode);
}

static void put_activity(struct events_line *line, const char *key, const uint8_t *id) {
    static const uint8_t none[NETTRACE_ACTIVITY_ID_SIZE];
    if (memcmp(id, none, sizeof none) == 0)
        return;
    events_json_key(&line->text, key);
    events_json_text(&line->text, activity_path_format(id, line->header.pid).text);
}

static void put_fields(struct events_line *line, const struct event *event, const struct runtime_layout *layout) {
    events_json_key(&line->text, "fields");
    if (events_fields_append(&line->text, &line->decoder, event, layout))
        return;
    buffer_append_text(&line->text, "{},\"payload\":");
    events_json_hex(&line->text, event->body.payload, event->body.payload_size);
}

static void put_stack(struct events_line *line, const struct event *event) {
    buffer_append_text(&line->text, ",\"stack\":[");
    for (uint32_t i = 0; i < event->body.stack_depth; i++) {
        events_json_separator(&line->text);
        events_json_text(&line->text, events_line_frame(line->symbols, event, i).name);
    }
    buffer_append_text(&line->text, event->body.stack_depth >= RUNTIME_STACK_DEPTH ? ",\"[truncated]\"]" : "]");
}

bool events_line_format(struct events_line *line, const struct event *event) {
    const struct runtime_layout *layout = runtime_layout_find(event->body.metadata);
    line->text.size = 0;
    buffer_append_text(&line->text, "{");
    put_time(line, event->body.time_ns);
    put_kind(&line->text, event->body.metadata, layout);
    buffer_printf(&line->text, ",\"thread\":%" PRIu64, event->body.thread_id);
    put_activity(line, "activity", event->body.activity_id);
    put_activity(line, "related_activity", event->body.related_activity_id);
    put_fields(line, event, layout);
    if (line->symbols != NULL)
        put_stack(line, event);
    buffer_append_text(&line->text, "}\n");
    if (!line->text.failed)
        return true;
    buffer_free(&line->text);
    return false;
}
