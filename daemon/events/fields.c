#include "daemon/events/fields.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/events/json.h"
#include "daemon/events/value_names.h"
#include "nettrace/activity_path.h"
#include "nettrace/v6_values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

/* Arrays of empty objects take no payload, so the output and the work need limits of their own. */
#define OUTPUT_BYTES_MAX (4 * MIB)
#define VALUES_MAX 200000

#define FILETIME_TICKS_PER_SECOND 10000000
#define SECONDS_FROM_1601_TO_1970 INT64_C(11644473600)

/* A self-describing event has booleans of one byte, but the same description as any other. Format 6 specifies a date as
 * calendar fields, which the runtime does not write. The form that explains the whole payload is the right one. */
struct payload_form {
    size_t boolean_size;
    bool has_calendar_dates;
    bool may_leave_rest;
};

static const struct payload_form older_forms[] = {{4, false, false}, {1, false, false}};
static const struct payload_form forms_of_6[] = {
    {4, true, false}, {4, false, false}, {1, false, false}, {4, true, true}};

struct reading {
    struct buffer *out;
    struct text_decoder *decoder;
    struct cursor payload;
    struct cursor whole;  /* the payload from its start */
    const uint8_t *reach; /* the end of the furthest array that lies apart from its field */
    struct payload_form form;
    bool is_format_6;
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

static void put_calendar_date(struct reading *reading) {
    uint16_t parts[8]; /* the third is the weekday */
    cursor_copy(&reading->payload, parts, sizeof parts);
    struct tm date = {.tm_year = parts[0] - 1900,
                      .tm_mon = parts[1] - 1,
                      .tm_mday = parts[3],
                      .tm_hour = parts[4],
                      .tm_min = parts[5],
                      .tm_sec = parts[6]};
    if (parts[7] >= 1000)
        cursor_fail(&reading->payload);
    else
        events_json_time(reading->out, timegm(&date), parts[7] * UINT32_C(1000000));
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

#define ALL_THAT_IS_LEFT UINT64_MAX

static void put_utf8(struct reading *reading, uint64_t count) {
    struct cursor text =
        cursor_part(&reading->payload, count == ALL_THAT_IS_LEFT ? cursor_left(&reading->payload) : count);
    events_json_bytes(reading->out, text.at, cursor_left(&text));
}

static void put_array(struct reading *reading, const struct nettrace_field *element, uint64_t count) {
    if (reading->is_format_6 && element->type == NETTRACE_TYPE_UTF8_UNIT) {
        put_utf8(reading, count);
        return;
    }
    buffer_append(reading->out, "[", 1);
    for (uint64_t i = 0; count != ALL_THAT_IS_LEFT ? i < count : cursor_left(&reading->payload) > 0; i++) {
        if (++reading->values > VALUES_MAX || reading->out->size > reading->output_end)
            cursor_fail(&reading->payload);
        if (reading->payload.failed)
            break;
        events_json_separator(reading->out);
        put_value(reading, element);
    }
    buffer_append(reading->out, "]", 1);
}

/* The field holds the position of its elements and their size in bytes. */
static void put_distant_array(struct reading *reading, const struct nettrace_field *field) {
    size_t position = cursor_u16(&reading->payload);
    size_t size = cursor_u16(&reading->payload);
    struct cursor rest = reading->payload;
    struct cursor base = reading->whole;
    if (field->type == NETTRACE_TYPE_RELATIVE_ARRAY)
        base.at = rest.at;
    cursor_skip(&base, position);
    reading->payload = cursor_part(&base, size);
    reading->reach = MAX(reading->reach, base.at);
    put_array(reading, field->members, ALL_THAT_IS_LEFT);
    if (base.failed || reading->payload.failed)
        cursor_fail(&rest);
    reading->payload = rest;
}

static void put_value_of_6(struct reading *reading, const struct nettrace_field *field) {
    switch (field->type) {
    case NETTRACE_TYPE_VARINT:
        buffer_printf(reading->out, "%" PRId64, cursor_signed_varint(&reading->payload));
        break;
    case NETTRACE_TYPE_VARUINT:
        buffer_printf(reading->out, "%" PRIu64, cursor_varint(&reading->payload));
        break;
    case NETTRACE_TYPE_BOOLEAN8:
        buffer_append_text(reading->out, cursor_u8(&reading->payload) ? "true" : "false");
        break;
    case NETTRACE_TYPE_UTF8_UNIT:
        put_utf8(reading, 1);
        break;
    case NETTRACE_TYPE_FIXED_ARRAY:
        put_array(reading, field->members, field->element_count);
        break;
    case NETTRACE_TYPE_RELATIVE_ARRAY:
    case NETTRACE_TYPE_ABSOLUTE_ARRAY:
        put_distant_array(reading, field);
        break;
    default:
        cursor_fail(&reading->payload);
    }
}

static void put_layout_value(struct reading *reading, const struct nettrace_field *field) {
    switch (field->type) {
    case RUNTIME_TYPE_WORD:
        put_integer(reading, reading->pointer_size, false);
        break;
    case RUNTIME_TYPE_LONG_ARRAY:
        put_array(reading, field->members, cursor_u32(&reading->payload));
        break;
    case RUNTIME_TYPE_REST:
        put_array(reading, field->members, ALL_THAT_IS_LEFT);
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
        buffer_append_text(reading->out, read_unsigned(reading, reading->form.boolean_size) ? "true" : "false");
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
        (reading->form.has_calendar_dates ? put_calendar_date : put_date_time)(reading);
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
            put_array(reading, field->members, cursor_u16(&reading->payload));
        break;
    default:
        if (reading->layout != NULL)
            put_layout_value(reading, field);
        else if (reading->is_format_6)
            put_value_of_6(reading, field);
        else
            cursor_fail(&reading->payload);
    }
}

enum fields_fit events_fields_append(struct buffer *out, struct text_decoder *decoder, const struct event *event,
                                     const struct runtime_layout *layout) {
    const struct nettrace_metadata *metadata = event->body.metadata;
    const struct payload_form *forms = metadata->is_format_6 ? forms_of_6 : older_forms;
    size_t form_count = metadata->is_format_6 ? ARRAY_LENGTH(forms_of_6) : ARRAY_LENGTH(older_forms);
    struct cursor payload = cursor_over(event->body.payload, event->body.payload_size);
    size_t start = out->size;
    for (size_t i = 0; i < form_count; i++) {
        struct reading reading = {.out = out,
                                  .decoder = decoder,
                                  .payload = payload,
                                  .whole = payload,
                                  .reach = payload.at,
                                  .form = forms[i],
                                  .is_format_6 = metadata->is_format_6,
                                  .pointer_size = event->pointer_size,
                                  .layout = layout,
                                  .output_end = start + OUTPUT_BYTES_MAX};
        if (layout != NULL)
            put_object(&reading, layout->fields, layout->field_count, true);
        else
            put_object(&reading, metadata->fields, metadata->field_count, false);
        /* A mapping ends in a copy of its file's facts, which have an event of their own. */
        bool is_whole = layout != NULL || cursor_left(&reading.payload) == 0 || reading.reach == payload.end ||
                        metadata->provider == NETTRACE_PROVIDER_SYSTEM;
        if (!reading.payload.failed && (is_whole || forms[i].may_leave_rest))
            return is_whole ? FIELDS_FIT : FIELDS_FIT_START;
        out->size = start;
    }
    return FIELDS_DO_NOT_FIT;
}
