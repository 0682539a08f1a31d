/* Any payloads, in a well-formed stream, pass through the decoders, the names and every collector. */
#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/cli/command.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/trace_writer.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void write_record(struct trace_writer *writer, struct cursor *input, uint64_t *time) {
    struct fuzz_record record;
    uint64_t stack[UINT8_MAX];
    cursor_copy(input, &record, sizeof record);
    cursor_copy(input, stack, record.depth * sizeof *stack);
    struct trace_kind kind = {.provider = fuzz_providers[record.provider % ARRAY_LENGTH(fuzz_providers)],
                              .id = record.id,
                              .version = record.version,
                              .name = record.id == 3   ? "RequestStart"
                                      : record.id == 4 ? "RequestStop"
                                                       : ""};
    *time += UINT64_C(1) << record.time_shift % 64;
    struct trace_event event = {.kind = trace_writer_describe(writer, kind),
                                .ticks = (int64_t)*time,
                                .thread = record.thread,
                                .stack = trace_writer_stack(writer, stack, record.depth),
                                .lost_before = record.lost_before,
                                .activity = {record.activity},
                                .related_activity = {record.related_activity},
                                .payload_size = (uint32_t)MIN(record.payload_size, cursor_left(input))};
    event.payload = cursor_take(input, event.payload_size);
    trace_writer_event(writer, event);
}

static void run_command(int (*command)(const struct invocation *), char **words) {
    int count = 0;
    while (words[count] != NULL)
        count++;
    struct invocation invocation;
    struct error err;
    assert(invocation_parse(&invocation, count, words, &err) == 0);
    assert(command(&invocation) == EXIT_STATUS_DONE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct cursor input = cursor_over(data, size);
    struct trace_writer *writer =
        trace_writer_new((struct trace_options){.pointer_size = cursor_u8(&input) % 2 ? 4 : 8});
    for (uint64_t time = TRACE_WRITER_START_TICKS; cursor_left(&input) > 0;)
        write_record(writer, &input, &time);
    trace_writer_end(writer);

    const struct bytes *stream = trace_writer_stream(writer);
    int file = memfd_create("trace", 0);
    assert(write(file, stream->data, stream->size) == (ssize_t)stream->size && dup2(file, STDIN_FILENO) == 0);
    close(file);
    trace_writer_free(writer);

    lseek(STDIN_FILENO, 0, SEEK_SET);
    run_command(command_convert, (char *[]){"convert", "-", "-t", "all", "--activities", NULL});
    lseek(STDIN_FILENO, 0, SEEK_SET);
    run_command(command_events, (char *[]){"events", "-", "--stacks", NULL});
    return 0;
}
