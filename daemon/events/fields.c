#include "daemon/events/fields.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/events/json.h"
#include "daemon/events/value_names.h"
#include "nettrace/activity_path.h"

#include <inttypes.h>
#include <stdlib.h>

/* Arrays of empty objects take no payload, so the output and the work need limits of their own. */
#define OUTPUT_BYTES_MAX (4 * MIB)
#define VALUES_MAX 200000

#define FILETIME_TICKS_PER_SECOND 10000000
#define SECONDS_FROM_1601_TO_1970 INT64_C(11644473600)

/* A self-describing event has booleans of one byte, but the same description as any other: the size that explains the
 * whole payload is the right one. */
static const size_t boolean_sizes[] = {4, 1};

struct reading {
    struct buffer *out;
    struct text_decoder *decoder;
    struct cursor payload;
    size_t boolean_size;
    uint32_t pointer_size;
    const struct runtime_layout *layout; /* unless NULL, the fields are ours, with the types of runtime_layouts.h */
    size_t output_end;
    size_t values;
};

static uint64_t read_unsigned(struct reading *reading, size_t size) {
    uint64_t value = 0;
    cursor_copy(&reading->payload, &value, size);
    return value;
}

static void put_integer(struct reading *reading, size_t size, bool is_signed) {
    uint64_t value = read_unsigned(reading, size);
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    if (is_signed)
        buffer_printf(reading->out, "%" PRId64, (int64_t)((value ^ sign) - sign));
    else
        buffer_printf(reading->out, "%" PRIu64, value);
}

static void put_text(struct reading *reading, struct utf16 text) {
    size_t size = 3 * text.units + 1;
    char *decoded = malloc(size);
    if (decoded == NULL)
        reading->out->failed = true;
    else
        events_json_string(reading->out, decoded, text_decode(reading->decoder, text, decoded, size));
    free(decoded);
}

static void put_character(struct reading *reading) {
    const uint8_t *unit = cursor_take(&reading->payload, sizeof(uint16_t));
    if (unit != NULL)
        put_text(reading, (struct utf16){unit, 1});
}

static void put_guid(struct reading *reading) {
    uint8_t guid[16];
    cursor_copy(&reading->payload, guid, sizeof guid);
    events_json_text(reading->out, guid_format(guid).text);
}

static void put_date_time(struct reading *reading) {
    uint64_t ticks = cursor_u64(&reading->payload);
    events_json_time(reading->out, (int64_t)(ticks / FILETIME_TICKS_PER_SECOND) - SECONDS_FROM_1601_TO_1970,
                     (uint32_t)(ticks % FILETIME_TICKS_PER_SECOND * 100));
}

static void put_value(struct reading *reading, const struct nettrace_field *field);

/* Adds "ReasonName" after "Reason". `payload` stands at the field's value. */
static void put_value_name(struct reading *reading, const struct nettrace_field *field, struct cursor payload) {
    if (reading->layout == NULL || (field->type != NETTRACE_TYPE_UINT8 && field->type != NETTRACE_TYPE_UINT32))
        return;
    uint32_t value = field->type == NETTRACE_TYPE_UINT8 ? cursor_u8(&payload) : cursor_u32(&payload);
    const char *name = events_value_name(reading->layout, field->name, value);
    if (name != NULL)
        buffer_printf(reading->out, ",\"%sName\":\"%s\"", field->name, name);
}

/* An object without a name, such as the one around a counter, lends its fields to its parent. */
static void put_field(struct reading *reading, const struct nettrace_field *field) {
    if (++reading->values > VALUES_MAX || reading->out->size > reading->output_end) {
        cursor_fail(&reading->payload);
    } else if (reading->layout != NULL && field->type == RUNTIME_TYPE_INSTANCE) {
        cursor_skip(&reading->payload, sizeof(uint16_t));
    } else if (field->type == NETTRACE_TYPE_OBJECT && field->name[0] == '\0') {
        for (uint32_t i = 0; i < field->member_count && !reading->payload.failed; i++)
            put_field(reading, &field->members[i]);
    } else {
        events_json_key(reading->out, field->name[0] != '\0' ? field->name : "value");
        struct cursor payload = reading->payload;
        put_value(reading, field);
        put_value_name(reading, field, payload);
    }
}

static void put_object(struct reading *reading, const struct nettrace_field *fields, uint32_t count, bool may_end) {
    buffer_append(reading->out, "{", 1);
    for (uint32_t i = 0; i < count && !reading->payload.failed && !(may_end && cursor_left(&reading->payload) == 0);
         i++)
        put_field(reading, &fields[i]);
    buffer_append(reading->out, "}", 1);
}

/* A count of no bytes means all that is left. */
static void put_array(struct reading *reading, const struct nettrace_field *element, size_t count_size) {
    uint64_t count = read_unsigned(reading, count_size);
    buffer_append(reading->out, "[", 1);
    for (uint64_t i = 0; count_size > 0 ? i < count : cursor_left(&reading->payload) > 0; i++) {
        if (++reading->values > VALUES_MAX)
            cursor_fail(&reading->payload);
        if (reading->payload.failed)
            break;
        events_json_separator(reading->out);
        put_value(reading, element);
    }
    buffer_append(reading->out, "]", 1);
}

static void put_layout_value(struct reading *reading, const struct nettrace_field *field) {
    switch (field->type) {
    case RUNTIME_TYPE_WORD:
        put_integer(reading, reading->pointer_size, false);
        break;
    case RUNTIME_TYPE_LONG_ARRAY:
        put_array(reading, field->members, sizeof(uint32_t));
        break;
    case RUNTIME_TYPE_REST:
        put_array(reading, field->members, 0);
        break;
    default:
        buffer_printf(
            reading->out, "\"0x%" PRIx64 "\"",
            cursor_pointer(&reading->payload, field->type == RUNTIME_TYPE_POINTER ? reading->pointer_size : 8));
    }
}

static void put_value(struct reading *reading, const struct nettrace_field *field) {
    uint32_t type = field->type;
    if (type >= NETTRACE_TYPE_INT8 && type <= NETTRACE_TYPE_UINT64) {
        uint32_t rank = type - NETTRACE_TYPE_INT8; /* signed and unsigned alternate, as the size doubles */
        put_integer(reading, (size_t)1 << (rank / 2), rank % 2 == 0);
        return;
    }
    switch (type) {
    case NETTRACE_TYPE_OBJECT:
        put_object(reading, field->members, field->member_count, false);
        break;
    case NETTRACE_TYPE_BOOLEAN:
        buffer_append_text(reading->out, read_unsigned(reading, reading->boolean_size) ? "true" : "false");
        break;
    case NETTRACE_TYPE_CHAR:
        put_character(reading);
        break;
    case NETTRACE_TYPE_FLOAT:
        events_json_real(reading->out, cursor_f32(&reading->payload), true);
        break;
    case NETTRACE_TYPE_DOUBLE:
    case NETTRACE_TYPE_DECIMAL: /* EventSource converts it */
        events_json_real(reading->out, cursor_f64(&reading->payload), false);
        break;
    case NETTRACE_TYPE_DATE_TIME:
        put_date_time(reading);
        break;
    case NETTRACE_TYPE_GUID:
        put_guid(reading);
        break;
    case NETTRACE_TYPE_STRING:
        put_text(reading, cursor_utf16(&reading->payload));
        break;
    case NETTRACE_TYPE_ARRAY:
        if (field->member_count == 0)
            cursor_fail(&reading->payload);
        else
            put_array(reading, field->members, sizeof(uint16_t));
        break;
    default:
        if (reading->layout != NULL)
            put_layout_value(reading, field);
        else
            cursor_fail(&reading->payload);
    }
}

bool events_fields_append(struct buffer *out, struct text_decoder *decoder, const struct event *event,
                          const struct runtime_layout *layout) {
    const struct nettrace_metadata *metadata = event->body.metadata;
    size_t start = out->size;
    for (size_t i = 0; i < ARRAY_LENGTH(boolean_sizes); i++) {
        struct reading reading = {.out = out,
                                  .decoder = decoder,
                                  .payload = cursor_over(event->body.payload, event->body.payload_size),
                                  .boolean_size = boolean_sizes[i],
                                  .pointer_size = event->pointer_size,
                                  .layout = layout,
                                  .output_end = start + OUTPUT_BYTES_MAX};
        if (layout != NULL)
            put_object(&reading, layout->fields, layout->field_count, true);
        else
            put_object(&reading, metadata->fields, metadata->field_count, false);
        if (!reading.payload.failed && (layout != NULL || cursor_left(&reading.payload) == 0))
            return true;
        out->size = start;
    }
    return false;
}
