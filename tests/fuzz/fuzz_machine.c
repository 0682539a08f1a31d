/* Any trace of format 6 becomes profiles with clean names and lines of events, or is refused. */
#include "base/macros.h"
#include "daemon/events/machine_lines.h"
#include "daemon/files/load.h"
#include "daemon/files/machine_trace.h"
#include "daemon/machine/local_assemblies.h"
#include "tests/fuzz/fuzz.h"

static void check_names(const struct profile *profile) {
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++)
        assert(fuzz_is_clean(profile_frame_name(profile, frame)));
    assert(profile_total_value(profile) >= 0);
}

static void print_events(const uint8_t *data, size_t size) {
    struct error err;
    struct provider_list all = {0};
    struct machine_lines *lines = machine_lines_new(&all, MIB, MIB, &err);
    struct nettrace_sink_6 passes[] = {machine_lines_learning_sink(lines), machine_lines_printing_sink(lines)};
    for (size_t i = 0; i < ARRAY_LENGTH(passes); i++) {
        struct nettrace_parser *parser = nettrace_parser_new(&(struct nettrace_sink){0}, NULL);
        nettrace_parser_accept_6(parser, &passes[i]);
        (void)nettrace_parser_feed(parser, data, size, &err);
        nettrace_parser_free(parser);
    }
    assert(machine_lines_finish(lines, &err) == 0);
    machine_lines_free(lines);
}

static void describe_file(struct cursor json) {
    struct local_assemblies assemblies = {0};
    struct name_room room = {.limit = MIB};
    local_assemblies_describe(&assemblies, &room, 1, json);
    local_assemblies_close(&assemblies);
    arena_free(&room.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    print_events(data, size);
    describe_file(cursor_over(data, size));
    struct settings settings;
    settings_init(&settings, COMMAND_CONVERT);
    settings.method_names_size = size % 2 == 0 ? KIB : MIB; /* so that the table of names fills too */
    struct file_request request = {"fuzz", &settings, PROFILE_ALL_TYPES, .activities = size % 3 == 0};
    struct nettrace_parser *parser = nettrace_parser_new(&(struct nettrace_sink){0}, NULL);
    struct machine_trace *trace = machine_trace_new(&request, parser);
    struct file_profiles file = {0};
    struct error err;
    unsigned heard_feeds = 0;
    (void)nettrace_parser_feed(parser, data, size, &err);
    if (machine_trace_has_begun(trace))
        assert(machine_trace_finish(trace, &file, &heard_feeds, &err) == 0);
    for (size_t type = 0; type < ARRAY_LENGTH(file.profiles); type++)
        if (file.profiles[type] != NULL)
            check_names(file.profiles[type]);
    file_profiles_close(&file);
    machine_trace_free(trace);
    nettrace_parser_free(parser);
    return 0;
}
