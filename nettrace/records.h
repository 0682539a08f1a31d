/* The records of an event block or a metadata block. Inline, because this is the parser's inner loop. */
#ifndef DOTPROF_NETTRACE_RECORDS_H
#define DOTPROF_NETTRACE_RECORDS_H

#include "base/cursor.h"
#include "nettrace/sink.h"

/* A compressed header gives only what differs from the record before it, so the reader keeps the latest one. */
struct record_reader {
    struct cursor cursor;
    bool compressed;
    uint32_t metadata_id;
    uint32_t sequence;
    uint32_t stack_id;
    uint64_t ticks;
    struct nettrace_event event; /* all but its metadata, time and stack */
};

enum record_flag {
    RECORD_METADATA_ID = 0x01,
    RECORD_CAPTURE_THREAD = 0x02,
    RECORD_THREAD = 0x04,
    RECORD_STACK_ID = 0x08,
    RECORD_ACTIVITY_ID = 0x10,
    RECORD_RELATED_ACTIVITY_ID = 0x20,
    RECORD_SORTED = 0x40,
    RECORD_PAYLOAD_SIZE = 0x80,
};

static inline void record_reader_start(struct record_reader *reader, struct cursor block) {
    static const uint8_t no_activity[NETTRACE_ACTIVITY_ID_SIZE];
    size_t header_size = cursor_u16(&block);
    bool compressed = cursor_u16(&block) & 1;
    cursor_skip(&block, header_size - 2 * sizeof(uint16_t));
    *reader = (struct record_reader){
        .cursor = block,
        .compressed = compressed,
        .event = {.activity_id = no_activity, .related_activity_id = no_activity},
    };
}

__attribute__((always_inline)) static inline void record_read_compressed(struct record_reader *reader,
                                                                         struct cursor *cursor) {
    struct nettrace_event *event = &reader->event;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the caller has seen that a byte is left. */
    uint8_t flags = *cursor->at++;
    if (flags & RECORD_METADATA_ID)
        reader->metadata_id = (uint32_t)cursor_varint(cursor);
    if (flags & RECORD_CAPTURE_THREAD) {
        reader->sequence += (uint32_t)cursor_varint(cursor);
        event->capture_thread_id = cursor_varint(cursor);
        cursor_varint(cursor); /* the CPU */
    }
    reader->sequence++; /* metadata records do not count, but nothing reads their numbers */
    if (flags & RECORD_THREAD)
        event->thread_id = cursor_varint(cursor);
    if (flags & RECORD_STACK_ID)
        reader->stack_id = (uint32_t)cursor_varint(cursor);
    reader->ticks += cursor_varint(cursor);
    if (flags & RECORD_ACTIVITY_ID)
        event->activity_id = cursor_take(cursor, NETTRACE_ACTIVITY_ID_SIZE);
    if (flags & RECORD_RELATED_ACTIVITY_ID)
        event->related_activity_id = cursor_take(cursor, NETTRACE_ACTIVITY_ID_SIZE);
    event->sorted = flags & RECORD_SORTED;
    if (flags & RECORD_PAYLOAD_SIZE)
        event->payload_size = (uint32_t)cursor_varint(cursor);
    event->payload = cursor_take(cursor, event->payload_size);
}

__attribute__((always_inline)) static inline void record_read_plain(struct record_reader *reader,
                                                                    struct cursor *cursor) {
    const uint32_t not_sorted = UINT32_C(1) << 31;
    struct nettrace_event *event = &reader->event;
    cursor_skip(cursor, sizeof(uint32_t)); /* the record's size, which follows from the payload's */
    uint32_t id = cursor_u32(cursor);
    reader->metadata_id = id & ~not_sorted;
    event->sorted = !(id & not_sorted);
    reader->sequence = cursor_u32(cursor);
    event->thread_id = cursor_u64(cursor);
    event->capture_thread_id = cursor_u64(cursor);
    cursor_skip(cursor, sizeof(uint32_t)); /* the CPU */
    reader->stack_id = cursor_u32(cursor);
    reader->ticks = cursor_u64(cursor);
    event->activity_id = cursor_take(cursor, NETTRACE_ACTIVITY_ID_SIZE);
    event->related_activity_id = cursor_take(cursor, NETTRACE_ACTIVITY_ID_SIZE);
    event->payload_size = cursor_u32(cursor);
    event->payload = cursor_take(cursor, event->payload_size);
    cursor_skip(cursor, -event->payload_size % 4);
}

/* False after the last record, or at a damaged one, which leaves the reader's cursor failed. */
__attribute__((always_inline)) static inline bool record_reader_next(struct record_reader *reader) {
    struct cursor cursor = reader->cursor; /* a copy stays in registers */
    if (cursor_left(&cursor) == 0)
        return false;
    if (reader->compressed)
        record_read_compressed(reader, &cursor);
    else
        record_read_plain(reader, &cursor);
    reader->cursor = cursor;
    return !cursor.failed;
}

#endif
