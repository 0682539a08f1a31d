/* The records of an event block in format 6. */
#ifndef DOTPROF_NETTRACE_V6_RECORDS_H
#define DOTPROF_NETTRACE_V6_RECORDS_H

#include "nettrace/records.h"
#include "nettrace/v6_values.h"

/* A compressed header gives only what differs from the record before it. The first follows one of zeros. */
struct record_6 {
    uint32_t metadata_id;
    uint32_t sequence;
    uint32_t stack_id;
    uint32_t labels_id;
    uint64_t thread_index;
    uint64_t capture_index;
    uint64_t ticks;
    bool sorted;
    uint32_t payload_size;
    const uint8_t *payload;
};

static inline void record_6_read_compressed(struct cursor *cursor, struct record_6 *record) {
    enum { RECORD_LABELS = 0x10 };
    uint8_t flags = cursor_u8(cursor);
    if (flags & RECORD_METADATA_ID)
        record->metadata_id = (uint32_t)cursor_varint(cursor);
    if (flags & RECORD_CAPTURE_THREAD) {
        record->sequence += (uint32_t)cursor_varint(cursor);
        record->capture_index = cursor_varint(cursor);
        cursor_varint(cursor); /* the CPU */
    }
    record->sequence++;
    if (flags & RECORD_THREAD)
        record->thread_index = cursor_varint(cursor);
    if (flags & RECORD_STACK_ID)
        record->stack_id = (uint32_t)cursor_varint(cursor);
    record->ticks += cursor_varint(cursor);
    if (flags & RECORD_LABELS)
        record->labels_id = (uint32_t)cursor_varint(cursor);
    record->sorted = flags & RECORD_SORTED;
    if (flags & RECORD_PAYLOAD_SIZE)
        record->payload_size = (uint32_t)cursor_varint(cursor);
    record->payload = cursor_take(cursor, record->payload_size);
}

/* The top bit of the id is read as TraceEvent reads it. The specification's wording suggests the opposite. */
static inline void record_6_read_plain(struct cursor *cursor, struct record_6 *record) {
    const uint32_t not_sorted = UINT32_C(1) << 31;
    cursor_skip(cursor, sizeof(uint32_t)); /* the record's size, which follows from the payload's */
    uint32_t id = cursor_u32(cursor);
    record->metadata_id = id & ~not_sorted;
    record->sorted = !(id & not_sorted);
    record->sequence = cursor_u32(cursor);
    record->thread_index = cursor_u64(cursor);
    record->capture_index = cursor_u64(cursor);
    cursor_skip(cursor, sizeof(uint32_t)); /* the CPU */
    record->stack_id = cursor_u32(cursor);
    record->ticks = cursor_u64(cursor);
    record->labels_id = cursor_u32(cursor);
    record->payload_size = cursor_u32(cursor);
    record->payload = cursor_take(cursor, record->payload_size);
}

#endif
