/* Cuts a trace into inputs of fuzz_payloads: cut_seeds TRACE PREFIX. Each holds a run of events that begins with
 * a kind not yet seen at the start of one, so that the rare kinds are there too, with what follows them. */
#include "base/buffer.h"
#include "base/macros.h"
#include "base/map.h"
#include "daemon/events/trace_file.h"
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <stdio.h>

enum { SEED_BYTES = 3000, SEED_DEPTH = 4 };

struct cutter {
    const char *prefix;
    struct map kinds_seen;
    struct buffer seed;
};

static int save_seed(struct cutter *cutter, struct error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%zu", cutter->prefix, cutter->kinds_seen.count);
    FILE *file = fopen(path, "wb");
    if (file == NULL)
        return error_system(err, -errno, "cannot write %s", path);
    fwrite(cutter->seed.bytes, cutter->seed.size, 1, file);
    cutter->seed.size = 0;
    return fclose(file) == 0 ? 0 : error_system(err, -errno, "cannot write %s", path);
}

static int on_event(void *context, const struct nettrace_event *event, struct error *err) {
    struct cutter *cutter = context;
    uint8_t provider = 0;
    while (provider < ARRAY_LENGTH(fuzz_providers) &&
           strcmp(fuzz_providers[provider], event->metadata->provider_name) != 0)
        provider++;
    if (provider == ARRAY_LENGTH(fuzz_providers) || event->payload_size > SEED_BYTES)
        return 0;
    if (cutter->seed.size == 0) {
        if (map_find(&cutter->kinds_seen, event->metadata->index) != NULL)
            return 0;
        map_put(&cutter->kinds_seen, event->metadata->index, 1);
        buffer_append(&cutter->seed, "", 1); /* pointers of 8 bytes */
    }
    struct fuzz_record record = {.id = (uint16_t)event->metadata->id,
                                 .payload_size = (uint16_t)event->payload_size,
                                 .provider = provider,
                                 .version = (uint8_t)event->metadata->version,
                                 .thread = (uint8_t)event->thread_id,
                                 .depth = (uint8_t)MIN(event->stack_depth, SEED_DEPTH),
                                 .time_shift = 16,
                                 .activity = event->activity_id[12],
                                 .related_activity = event->related_activity_id[12]};
    buffer_append(&cutter->seed, &record, sizeof record);
    buffer_append(&cutter->seed, event->stack, record.depth * sizeof *event->stack);
    buffer_append(&cutter->seed, event->payload, event->payload_size);
    return cutter->seed.size >= SEED_BYTES ? save_seed(cutter, err) : 0;
}

int main(int argc, char **argv) {
    assert(argc == 3);
    struct cutter cutter = {.prefix = argv[2]};
    struct nettrace_parser *parser =
        nettrace_parser_new(&(struct nettrace_sink){.on_event = on_event, .context = &cutter}, NULL);
    struct error err;
    int result = trace_file_read(argv[1], parser, NULL, &err);
    if (result < 0)
        fprintf(stderr, "%s\n", err.text);
    nettrace_parser_free(parser);
    map_free(&cutter.kinds_seen);
    buffer_free(&cutter.seed);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
