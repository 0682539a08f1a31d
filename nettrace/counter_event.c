#include "nettrace/counter_event.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/macros.h"

#include <math.h>

static void take_name(struct utf16 text, struct counter_event *counter) {
    struct cursor units = cursor_over(text.bytes, 2 * text.units);
    for (size_t i = 0; i < MIN(text.units, sizeof counter->name - 1); i++) {
        uint16_t unit = cursor_u16(&units);
        counter->name[i] = (char)(unit >= ' ' && unit <= '~' ? unit : '?');
    }
}

/* Means and rates have different fields, which the stream describes. */
static void take_field(struct cursor *payload, const struct nettrace_field *field, struct counter_event *counter) {
    if (field->type == NETTRACE_TYPE_STRING) {
        struct utf16 text = cursor_utf16(payload);
        if (strcmp(field->name, "Name") == 0)
            take_name(text, counter);
    } else if (field->type == NETTRACE_TYPE_DOUBLE) {
        double value = cursor_f64(payload);
        if (strcmp(field->name, "Mean") == 0 || strcmp(field->name, "Increment") == 0)
            counter->value = value;
    } else if (field->type == NETTRACE_TYPE_FLOAT) {
        double seconds = cursor_f32(payload);
        counter->interval_ns = seconds > 0 && seconds < 1e6 ? (int64_t)(seconds * NS_PER_SECOND) : 0;
    } else if (field->type == NETTRACE_TYPE_INT32) {
        cursor_skip(payload, sizeof(int32_t));
    } else {
        cursor_fail(payload);
    }
}

bool counter_event_decode(const struct nettrace_event *event, struct counter_event *counter) {
    if (strcmp(event->metadata->name, "EventCounters") != 0)
        return false;
    const struct nettrace_field *fields = event->metadata->fields;
    uint32_t count = event->metadata->field_count;
    while (count == 1 && fields->type == NETTRACE_TYPE_OBJECT) {
        count = fields->member_count;
        fields = fields->members;
    }
    *counter = (struct counter_event){.value = NAN};
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    for (uint32_t i = 0; i < count && counter->interval_ns == 0; i++)
        take_field(&payload, &fields[i], counter);
    return !payload.failed && counter->interval_ns > 0 && fabs(counter->value) < 0x1p62;
}
