#include "config/settings.h"
#include "daemon/events/file.h"
#include "nettrace/runtime_events.h"
#include "tests/unit/support/suite.h"
#include "tests/unit/support/trace_writer.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void make_standard_input_a_new_thread(void) {
    const uint32_t payload[8] = {[5] = 3, [6] = 777}; /* its number, and the system's id */
    struct trace_writer *writer = trace_writer_new((struct trace_options){0});
    struct trace_kind kind = {NETTRACE_RUNTIME_PROVIDER, .id = RUNTIME_EVENT_THREAD_CREATED};
    trace_writer_event(writer, (struct trace_event){trace_writer_describe(writer, kind), TRACE_WRITER_START_TICKS, 777,
                                                    .payload = payload, .payload_size = sizeof payload});
    trace_writer_end(writer);
    const struct bytes *stream = trace_writer_stream(writer);
    ck_assert_int_eq(dup2(memfd_create("trace", 0), STDIN_FILENO), STDIN_FILENO);
    ck_assert_int_eq(pwrite(STDIN_FILENO, stream->data, stream->size, 0), stream->size);
    trace_writer_free(writer);
}

/* Naming stacks notes each new thread, and the sanitizers tell if that is left behind. */
START_TEST(a_new_thread_is_printed_and_leaks_nothing) {
    make_standard_input_a_new_thread();
    ck_assert_int_eq(dup2(memfd_create("lines", 0), STDOUT_FILENO), STDOUT_FILENO);
    struct invocation invocation = {.arguments = {"-"}, .argument_count = 1, .stacks = true};
    settings_init(&invocation.settings, COMMAND_EVENTS);
    ck_assert_int_eq(events_file_run(&invocation, &(struct provider_list){0}, &(struct error){0}), 0);
    char lines[1024] = "";
    ck_assert_int_eq(fflush(stdout), 0);
    ck_assert_int_gt(pread(STDOUT_FILENO, lines, sizeof lines - 1, 0), 0);
    ck_assert_ptr_nonnull(strstr(lines, "777"));
}
END_TEST

TEST_MAIN(a_new_thread_is_printed_and_leaks_nothing)
