#include "daemon/events/line.h"

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/events/fields.h"
#include "daemon/events/json.h"
#include "daemon/events/origin.h"
#include "daemon/profile/profile.h"
#include "nettrace/activity_path.h"

#include <inttypes.h>
#include <string.h>

int events_line_open(struct events_line *line, struct error *err) {
    *line = (struct events_line){0};
    return text_decoder_open(&line->decoder, err);
}

void events_line_close(struct events_line *line) {
    text_decoder_close(&line->decoder);
    buffer_free(&line->text);
}

struct raw_stack events_line_stack(const struct event *event) {
    struct raw_stack stack = raw_stack_of(event);
    enum nettrace_provider provider = event->body.metadata->provider;
    stack.exact_leaf =
        provider == NETTRACE_PROVIDER_SAMPLER || provider == NETTRACE_PROVIDER_KERNEL || stack.depth == 0;
    return stack;
}

/* Under the kernel's frames is the instruction at which it took over. */
static bool is_return_address(const struct raw_stack *stack, size_t level) {
    return level == 0 ? !stack->exact_leaf : stack->addresses[level - 1] >> 63 <= stack->addresses[level] >> 63;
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
    enum fields_fit fit = events_fields_append(&line->text, &line->decoder, event, layout);
    if (fit == FIELDS_FIT)
        return;
    buffer_append_text(&line->text, fit == FIELDS_DO_NOT_FIT ? "{},\"payload\":" : ",\"payload\":");
    events_json_hex(&line->text, event->body.payload, event->body.payload_size);
}

static void put_event(struct events_line *line, const struct event *event) {
    const struct runtime_layout *layout = runtime_layout_find(event->body.metadata);
    line->text.size = 0;
    buffer_append_text(&line->text, "{");
    put_time(line, event->body.time_ns);
    put_kind(&line->text, event->body.metadata, layout);
    buffer_printf(&line->text, ",\"thread\":%" PRIu64, event->body.thread_id);
    if (line->origin != NULL)
        events_origin_append(&line->text, line->origin);
    put_activity(line, "activity", event->body.activity_id);
    put_activity(line, "related_activity", event->body.related_activity_id);
    put_fields(line, event, layout);
}

static bool end_with(struct events_line *line, const char *ending) {
    buffer_append_text(&line->text, ending);
    if (!line->text.failed)
        return true;
    buffer_free(&line->text);
    return false;
}

void events_line_begin(struct events_line *line, const struct event *event) {
    put_event(line, event);
    buffer_append_text(&line->text, ",\"stack\":[");
}

void events_line_add_frame(struct events_line *line, const char *name) {
    events_json_separator(&line->text);
    events_json_text(&line->text, name);
}

bool events_line_end(struct events_line *line) {
    return end_with(line, "]}\n");
}

bool events_line_format(struct events_line *line, const struct event *event) {
    if (line->symbols == NULL) {
        put_event(line, event);
        return end_with(line, "}\n");
    }
    events_line_begin(line, event);
    struct raw_stack stack = events_line_stack(event);
    for (size_t i = 0; i < stack.depth; i++) {
        struct symbol symbol;
        symbols_lookup(line->symbols, stack.addresses[i] - is_return_address(&stack, i), stack.time_ns, &symbol);
        events_line_add_frame(line, symbol.name);
    }
    if (stack.truncated)
        events_line_add_frame(line, PROFILE_FRAME_TRUNCATED);
    return events_line_end(line);
}
