#include "nettrace/blocks.h"

#include "base/clock.h"
#include "base/macros.h"
#include "nettrace/records.h"
#include "nettrace/ticks.h"

#include <inttypes.h>

static int sink_result(struct block_reader *reader, int result) {
    reader->sink_failed = result < 0;
    return MIN(result, 0);
}

static int64_t read_unix_time(struct cursor *body) {
    struct tm calendar = {0};
    calendar.tm_year = cursor_u16(body) - 1900;
    calendar.tm_mon = cursor_u16(body) - 1;
    calendar.tm_wday = cursor_u16(body);
    calendar.tm_mday = cursor_u16(body);
    calendar.tm_hour = cursor_u16(body);
    calendar.tm_min = cursor_u16(body);
    calendar.tm_sec = cursor_u16(body);
    int64_t ms = timegm(&calendar) * 1000 + cursor_u16(body);
    return CLAMP(ms, 0, NETTRACE_TIME_MAX / NS_PER_MS) * NS_PER_MS;
}

int block_read_clock(struct block_reader *reader, struct cursor *body, struct nettrace_header *header,
                     struct error *err) {
    *header = (struct nettrace_header){.start_unix_ns = read_unix_time(body)};
    uint64_t start_ticks = cursor_u64(body);
    reader->ticks_per_second = header->ticks_per_second = cursor_u64(body);
    reader->pointer_size = header->pointer_size = cursor_u32(body);
    if (header->pointer_size != 4 && header->pointer_size != 8)
        return error_set(err, -EPROTO, "it claims pointers of %" PRIu32 " bytes", header->pointer_size);
    if (reader->ticks_per_second == 0 || reader->ticks_per_second > TICKS_PER_SECOND_MAX)
        return error_set(err, -EPROTO, "it claims a clock of %" PRIu64 " Hz", reader->ticks_per_second);
    header->start_ns = ticks_to_ns(start_ticks, reader->ticks_per_second);
    return 0;
}

int block_report_header(struct block_reader *reader, const struct nettrace_header *header, struct error *err) {
    if (reader->sink.on_header == NULL)
        return 0;
    return sink_result(reader, reader->sink.on_header(reader->sink.context, header, err));
}

int block_read_trace(struct block_reader *reader, struct cursor body, struct error *err) {
    struct nettrace_header header;
    int result = block_read_clock(reader, &body, &header, err);
    header.pid = cursor_u32(&body);
    header.cpu_count = cursor_u32(&body);
    header.sampler_period_ns = cursor_u32(&body);
    return result < 0 ? result : block_report_header(reader, &header, err);
}

static int check_records_end(const struct record_reader *records, struct error *err) {
    return records->cursor.failed ? error_set(err, -EPROTO, "an event runs past the end of its block") : 0;
}

int block_read_metadata(struct block_reader *reader, struct cursor body, struct error *err) {
    struct record_reader records;
    record_reader_start(&records, body);
    while (record_reader_next(&records)) {
        struct cursor payload = cursor_over(records.event.payload, records.event.payload_size);
        int result = metadata_table_add(&reader->metadata, payload, err);
        if (result < 0)
            return result;
    }
    return check_records_end(&records, err);
}

int block_read_stacks(struct block_reader *reader, struct cursor body, struct error *err) {
    return reader->sink.ignores_stacks ? 0 : stack_list_add_block(&reader->stacks, body, reader->pointer_size, err);
}

int block_report_loss(struct block_reader *reader, uint64_t count, struct error *err) {
    reader->events_lost += count;
    if (reader->sink.on_lost == NULL)
        return 0;
    return sink_result(reader, reader->sink.on_lost(reader->sink.context, count, err));
}

static inline int complete_event(struct block_reader *reader, struct record_reader *records, struct error *err) {
    struct nettrace_event *event = &records->event;
    event->metadata = metadata_table_find(&reader->metadata, records->metadata_id);
    if (event->metadata == NULL)
        return error_set(err, -EPROTO, "an event is of kind %" PRIu32 ", which was never described",
                         records->metadata_id);
    if (!reader->sink.ignores_stacks && !stack_list_find(&reader->stacks, records->stack_id, event))
        return error_set(err, -EPROTO, "an event has stack %" PRIu32 ", which was never given", records->stack_id);
    event->time_ns = ticks_to_ns(records->ticks, reader->ticks_per_second);
    return 0;
}

int block_read_events(struct block_reader *reader, struct cursor body, struct error *err) {
    struct record_reader records;
    uint64_t thread_id = 0;
    uint64_t *latest_sequence = NULL; /* of that thread */

    record_reader_start(&records, body);
    while (record_reader_next(&records)) {
        int result = complete_event(reader, &records, err);
        if (result < 0)
            return result;

        if (latest_sequence == NULL || thread_id != records.event.capture_thread_id) {
            thread_id = records.event.capture_thread_id;
            latest_sequence = loss_counter_thread(&reader->losses, thread_id, records.sequence);
            if (latest_sequence == NULL)
                return error_out_of_memory(err);
        }
        uint32_t lost = loss_counter_advance(latest_sequence, records.sequence);
        if (lost > 0 && (result = block_report_loss(reader, lost, err)) < 0)
            return result;

        reader->events++;
        if (reader->sink.on_event != NULL &&
            (result = reader->sink.on_event(reader->sink.context, &records.event, err)) < 0)
            return sink_result(reader, result);
    }
    return check_records_end(&records, err);
}

int block_end_stretch(struct block_reader *reader, uint64_t ticks, uint64_t lost, struct error *err) {
    int64_t time_ns = ticks_to_ns(ticks, reader->ticks_per_second);
    int result = lost > 0 ? block_report_loss(reader, lost, err) : 0;
    if (result == 0 && reader->sink.on_sequence_point != NULL)
        result = sink_result(reader, reader->sink.on_sequence_point(reader->sink.context, time_ns, err));
    stack_list_clear(&reader->stacks);
    return result;
}

int block_read_sequence_point(struct block_reader *reader, struct cursor body, struct error *err) {
    uint64_t ticks = cursor_u64(&body);
    uint64_t lost = 0;
    int result = loss_counter_synchronize(&reader->losses, &body, &lost, err);
    return result < 0 ? result : block_end_stretch(reader, ticks, lost, err);
}

size_t block_reader_bytes(const struct block_reader *reader) {
    return reader->metadata.bytes + stack_list_bytes(&reader->stacks) + map_bytes(&reader->losses.latest);
}

void block_reader_free(struct block_reader *reader) {
    metadata_table_free(&reader->metadata);
    stack_list_free(&reader->stacks);
    loss_counter_free(&reader->losses);
}
