/* Writes nettrace streams for tests, from the format's description and with no code of the parser's. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_TRACE_WRITER_H
#define DOTPROF_TESTS_UNIT_SUPPORT_TRACE_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A growing run of little-endian values, also for payloads. Start from {0}. It aborts without memory. */
struct bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void bytes_add(struct bytes *bytes, const void *data, size_t size);
/* The low `size` bytes of the value; past 8, zeros. */
void bytes_add_int(struct bytes *bytes, uint64_t value, size_t size);
void bytes_add_double(struct bytes *bytes, double value);
/* Each byte of the text becomes one UTF-16 unit, and a NUL follows. */
void bytes_add_text(struct bytes *bytes, const char *text);
void bytes_free(struct bytes *bytes);

#define TRACE_WRITER_PID 4242
#define TRACE_WRITER_START_TICKS 1000000
#define TRACE_WRITER_START_UNIX_NS INT64_C(1709210096789000000) /* 2024-02-29T12:34:56.789Z */

struct trace_options {
    uint32_t pointer_size;    /* 0 for 8 */
    int64_t ticks_per_second; /* 0 for nanoseconds */
    bool plain_headers;
};

struct trace_kind {
    const char *provider;
    uint32_t id;
    uint32_t version;
    const char *name;           /* NULL for none */
    const struct bytes *fields; /* the field list and any tags; NULL for an empty list */
};

struct trace_event {
    uint32_t kind; /* from trace_writer_describe */
    int64_t ticks;
    uint64_t thread;
    uint64_t capture_thread; /* 0 for `thread` */
    uint32_t stack;          /* from trace_writer_stack, or 0 */
    uint32_t lost_before;    /* events of this capture thread that were dropped before this one */
    bool sorted;
    uint8_t activity[16];
    uint8_t related_activity[16];
    const void *payload;
    uint32_t payload_size;
};

struct trace_writer;

struct trace_writer *trace_writer_new(struct trace_options options);
void trace_writer_free(struct trace_writer *writer);

uint32_t trace_writer_describe(struct trace_writer *writer, struct trace_kind kind);
/* The id lasts until the next sequence point. */
uint32_t trace_writer_stack(struct trace_writer *writer, const uint64_t *frames, size_t depth);
void trace_writer_event(struct trace_writer *writer, struct trace_event event);
/* Drops events that only the next event of that thread, or the next sequence point, will reveal. */
void trace_writer_drop(struct trace_writer *writer, uint64_t capture_thread, uint32_t count);
/* Leaves the thread out of later sequence points; if its id comes again, its events count from 1. */
void trace_writer_end_thread(struct trace_writer *writer, uint64_t capture_thread);

/* Writes the events so far as a block. The three calls after it do so first. */
void trace_writer_flush(struct trace_writer *writer);
void trace_writer_sequence_point(struct trace_writer *writer, int64_t ticks);
void trace_writer_block(struct trace_writer *writer, const char *name, const struct bytes *content);
void trace_writer_end(struct trace_writer *writer);

/* The stream so far. The writer owns it. */
struct bytes *trace_writer_stream(struct trace_writer *writer);

#endif
