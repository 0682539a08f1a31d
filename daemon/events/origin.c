#include "daemon/events/origin.h"

#include "daemon/events/json.h"
#include "nettrace/v6_labels.h"
#include "nettrace/v6_values.h"

#include <inttypes.h>

/* `dotnet-trace collect-linux` gives this one to every event that has none. */
static bool is_filler(const struct label *label) {
    return label->kind == LABEL_TEXT && string_equals(label->key, "Error") &&
           string_equals(label->bytes, "Expected actual values");
}

static void put_ids(struct buffer *out, struct cursor labels) {
    for (struct label label; label_next(&labels, &label);) {
        if (label.kind == LABEL_TRACE_ID) {
            events_json_key(out, "trace_id");
            events_json_hex(out, label.bytes.at, cursor_left(&label.bytes));
        } else if (label.kind == LABEL_SPAN_ID) {
            buffer_printf(out, ",\"span_id\":\"%016" PRIx64 "\"", label.number);
        }
    }
}

static void put_pairs(struct buffer *out, struct cursor labels) {
    bool is_open = false;
    for (struct label label; label_next(&labels, &label);) {
        if ((label.kind != LABEL_TEXT && label.kind != LABEL_NUMBER) || is_filler(&label))
            continue;
        buffer_append_text(out, is_open ? "," : ",\"labels\":{");
        is_open = true;
        events_json_bytes(out, label.key.at, cursor_left(&label.key));
        buffer_append_text(out, ":");
        if (label.kind == LABEL_TEXT)
            events_json_bytes(out, label.bytes.at, cursor_left(&label.bytes));
        else if (string_equals(label.key, "CGroup")) /* which that tool writes without a sign, so undo ours */
            buffer_printf(out, "%" PRIu64, label.number << 1 ^ -(label.number >> 63));
        else
            buffer_printf(out, "%" PRId64, (int64_t)label.number);
    }
    buffer_append_text(out, is_open ? "}" : "");
}

void events_origin_append(struct buffer *out, const struct nettrace_origin *origin) {
    buffer_printf(out, ",\"pid\":%" PRIu32, origin->pid);
    if (origin->thread_name[0] != '\0') {
        events_json_key(out, "thread_name");
        events_json_text(out, origin->thread_name);
    }
    put_ids(out, origin->labels);
    put_pairs(out, origin->labels);
}
