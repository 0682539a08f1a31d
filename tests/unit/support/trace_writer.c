#include "tests/unit/support/trace_writer.h"

#include <stdlib.h>
#include <string.h>

struct thread_count {
    uint64_t id;
    uint32_t sequence;
};

/* The header of one record, and of the one before it in its block. */
struct record {
    struct trace_event event;
    uint32_t sequence;
};

struct trace_writer {
    struct trace_options options;
    struct bytes stream;
    struct bytes events;
    struct bytes threads; /* of struct thread_count */
    struct record previous;
    uint32_t kinds;
    uint32_t stacks;
};

void bytes_add(struct bytes *bytes, const void *data, size_t size) {
    if (size == 0)
        return;
    if (bytes->data == NULL || bytes->size + size > bytes->capacity) {
        bytes->capacity = (bytes->size + size) * 2;
        uint8_t *grown = realloc(bytes->data, bytes->capacity);
        if (grown == NULL)
            abort();
        bytes->data = grown;
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

void bytes_add_int(struct bytes *bytes, uint64_t value, size_t size) {
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes_add(bytes, &(uint8_t){(uint8_t)value}, 1);
}

void bytes_add_double(struct bytes *bytes, double value) {
    bytes_add(bytes, &value, sizeof value);
}

void bytes_add_text(struct bytes *bytes, const char *text) {
    for (size_t i = 0; i <= strlen(text); i++)
        bytes_add_int(bytes, (uint8_t)text[i], 2);
}

void bytes_free(struct bytes *bytes) {
    free(bytes->data);
    *bytes = (struct bytes){0};
}

static void add_varint(struct bytes *bytes, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        bytes_add_int(bytes, value | 0x80, 1);
    bytes_add_int(bytes, value, 1);
}

static void add_padding(struct bytes *bytes) {
    bytes_add_int(bytes, 0, -bytes->size % 4);
}

static void begin_object(struct bytes *stream, const char *name, uint32_t version) {
    bytes_add(stream, "\5\5\1", 3);
    bytes_add_int(stream, version, 4);
    bytes_add_int(stream, version, 4);
    bytes_add_int(stream, strlen(name), 4);
    bytes_add(stream, name, strlen(name));
    bytes_add_int(stream, 6, 1);
}

static void add_block(struct bytes *stream, const char *name, const struct bytes *content) {
    begin_object(stream, name, 2);
    bytes_add_int(stream, content->size, 4);
    add_padding(stream);
    bytes_add(stream, content->data, content->size);
    bytes_add_int(stream, 6, 1);
}

struct trace_writer *trace_writer_new(struct trace_options options) {
    static const uint16_t start_time[] = {2024, 2, 4, 29, 12, 34, 56, 789};
    struct trace_writer *writer = calloc(1, sizeof *writer);
    if (writer == NULL)
        abort();
    if (options.pointer_size == 0)
        options.pointer_size = 8;
    writer->options = options;

    struct bytes *stream = &writer->stream;
    bytes_add(stream, "Nettrace\24\0\0\0!FastSerialization.1", 32);
    begin_object(stream, "Trace", 4);
    bytes_add(stream, start_time, sizeof start_time);
    bytes_add_int(stream, TRACE_WRITER_START_TICKS, 8);
    bytes_add_int(stream, options.ticks_per_second != 0 ? (uint64_t)options.ticks_per_second : 1000000000, 8);
    bytes_add_int(stream, options.pointer_size, 4);
    bytes_add_int(stream, TRACE_WRITER_PID, 4);
    bytes_add_int(stream, 2, 4);
    bytes_add_int(stream, 1000000, 4);
    bytes_add_int(stream, 6, 1);
    return writer;
}

void trace_writer_free(struct trace_writer *writer) {
    bytes_free(&writer->stream);
    bytes_free(&writer->events);
    bytes_free(&writer->threads);
    free(writer);
}

static void add_plain_record(struct bytes *block, const struct record *record) {
    const struct trace_event *event = &record->event;
    bytes_add_int(block, 76 + (event->payload_size + 3) / 4 * 4, 4);
    bytes_add_int(block, event->kind | (event->sorted ? 0 : 0x80000000), 4);
    bytes_add_int(block, record->sequence, 4);
    bytes_add_int(block, event->thread, 8);
    bytes_add_int(block, event->capture_thread, 8);
    bytes_add_int(block, UINT32_MAX, 4);
    bytes_add_int(block, event->stack, 4);
    bytes_add_int(block, (uint64_t)event->ticks, 8);
    bytes_add(block, event->activity, 16);
    bytes_add(block, event->related_activity, 16);
    bytes_add_int(block, event->payload_size, 4);
    bytes_add(block, event->payload, event->payload_size);
    add_padding(block);
}

static unsigned changed_fields(const struct record *record, const struct record *previous) {
    const struct trace_event *now = &record->event, *before = &previous->event;
    bool in_sequence = record->sequence == previous->sequence + (now->kind != 0);
    return (now->kind != before->kind ? 0x01 : 0) |
           (!in_sequence || now->capture_thread != before->capture_thread ? 0x02 : 0) |
           (now->thread != before->thread ? 0x04 : 0) | (now->stack != before->stack ? 0x08 : 0) |
           (memcmp(now->activity, before->activity, 16) != 0 ? 0x10 : 0) |
           (memcmp(now->related_activity, before->related_activity, 16) != 0 ? 0x20 : 0) | (now->sorted ? 0x40 : 0) |
           (now->payload_size != before->payload_size ? 0x80 : 0);
}

static void add_compressed_record(struct bytes *block, const struct record *record, const struct record *previous) {
    const struct trace_event *event = &record->event;
    unsigned flags = changed_fields(record, previous);
    bytes_add_int(block, flags, 1);
    if (flags & 0x01)
        add_varint(block, event->kind);
    if (flags & 0x02) {
        add_varint(block, (uint32_t)(record->sequence - previous->sequence - 1));
        add_varint(block, event->capture_thread);
        add_varint(block, UINT32_MAX);
    }
    if (flags & 0x04)
        add_varint(block, event->thread);
    if (flags & 0x08)
        add_varint(block, event->stack);
    add_varint(block, (uint64_t)event->ticks - (uint64_t)previous->event.ticks);
    if (flags & 0x10)
        bytes_add(block, event->activity, 16);
    if (flags & 0x20)
        bytes_add(block, event->related_activity, 16);
    if (flags & 0x80)
        add_varint(block, event->payload_size);
    bytes_add(block, event->payload, event->payload_size);
}

static void add_record(const struct trace_writer *writer, struct bytes *block, const struct record *record,
                       const struct record *previous) {
    if (block->size == 0) {
        bytes_add_int(block, 20, 2);
        bytes_add_int(block, !writer->options.plain_headers, 2);
        bytes_add_int(block, 0, 16);
    }
    if (writer->options.plain_headers)
        add_plain_record(block, record);
    else
        add_compressed_record(block, record, previous);
}

uint32_t trace_writer_describe(struct trace_writer *writer, struct trace_kind kind) {
    struct bytes payload = {0}, block = {0};
    bytes_add_int(&payload, ++writer->kinds, 4);
    bytes_add_text(&payload, kind.provider);
    bytes_add_int(&payload, kind.id, 4);
    bytes_add_text(&payload, kind.name != NULL ? kind.name : "");
    bytes_add_int(&payload, 0x10, 8);
    bytes_add_int(&payload, kind.version, 4);
    bytes_add_int(&payload, 4, 4);
    if (kind.fields != NULL)
        bytes_add(&payload, kind.fields->data, kind.fields->size);
    else
        bytes_add_int(&payload, 0, 4);

    struct record record = {.event = {.payload = payload.data, .payload_size = (uint32_t)payload.size}};
    add_record(writer, &block, &record, &(struct record){0});
    add_block(&writer->stream, "MetadataBlock", &block);
    bytes_free(&payload);
    bytes_free(&block);
    return writer->kinds;
}

uint32_t trace_writer_stack(struct trace_writer *writer, const uint64_t *frames, size_t depth) {
    struct bytes block = {0};
    bytes_add_int(&block, ++writer->stacks, 4);
    bytes_add_int(&block, 1, 4);
    bytes_add_int(&block, depth * writer->options.pointer_size, 4);
    for (size_t i = 0; i < depth; i++)
        bytes_add_int(&block, frames[i], writer->options.pointer_size);
    add_block(&writer->stream, "StackBlock", &block);
    bytes_free(&block);
    return writer->stacks;
}

static struct thread_count *thread_at(const struct trace_writer *writer, size_t position) {
    return (struct thread_count *)(void *)writer->threads.data + position;
}

static size_t thread_total(const struct trace_writer *writer) {
    return writer->threads.size / sizeof(struct thread_count);
}

static struct thread_count *find_thread(struct trace_writer *writer, uint64_t id) {
    size_t position = 0;
    while (position < thread_total(writer) && thread_at(writer, position)->id != id)
        position++;
    if (position == thread_total(writer))
        bytes_add(&writer->threads, &(struct thread_count){.id = id}, sizeof(struct thread_count));
    return thread_at(writer, position);
}

void trace_writer_event(struct trace_writer *writer, struct trace_event event) {
    if (event.capture_thread == 0)
        event.capture_thread = event.thread;
    struct thread_count *thread = find_thread(writer, event.capture_thread);
    thread->sequence += event.lost_before + 1;
    struct record record = {event, thread->sequence};
    add_record(writer, &writer->events, &record, &writer->previous);
    writer->previous = record;
}

void trace_writer_drop(struct trace_writer *writer, uint64_t capture_thread, uint32_t count) {
    find_thread(writer, capture_thread)->sequence += count;
}

void trace_writer_end_thread(struct trace_writer *writer, uint64_t capture_thread) {
    struct thread_count *thread = find_thread(writer, capture_thread);
    *thread = *thread_at(writer, thread_total(writer) - 1);
    writer->threads.size -= sizeof *thread;
}

void trace_writer_flush(struct trace_writer *writer) {
    if (writer->events.size > 0)
        add_block(&writer->stream, "EventBlock", &writer->events);
    writer->events.size = 0;
    writer->previous = (struct record){0};
}

void trace_writer_sequence_point(struct trace_writer *writer, int64_t ticks) {
    struct bytes block = {0};
    bytes_add_int(&block, (uint64_t)ticks, 8);
    bytes_add_int(&block, thread_total(writer), 4);
    for (size_t i = 0; i < thread_total(writer); i++) {
        bytes_add_int(&block, thread_at(writer, i)->id, 8);
        bytes_add_int(&block, thread_at(writer, i)->sequence, 4);
    }
    trace_writer_block(writer, "SPBlock", &block);
    bytes_free(&block);
    writer->stacks = 0;
}

void trace_writer_block(struct trace_writer *writer, const char *name, const struct bytes *content) {
    trace_writer_flush(writer);
    add_block(&writer->stream, name, content);
}

void trace_writer_end(struct trace_writer *writer) {
    trace_writer_flush(writer);
    bytes_add_int(&writer->stream, 1, 1);
}

struct bytes *trace_writer_stream(struct trace_writer *writer) {
    return &writer->stream;
}
