#include "nettrace/v6_blocks.h"

#include "nettrace/ticks.h"
#include "nettrace/v6_records.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FORGET_THREADS = 1, FORGET_KINDS = 2 };

void blocks_6_start(struct blocks_6 *blocks, struct block_reader *shared) {
    const struct nettrace_sink_6 *sink = &blocks->sink;
    shared->sink = (struct nettrace_sink){sink->on_header, NULL,          sink->on_sequence_point,
                                          sink->on_lost,   sink->context, sink->ignores_stacks};
    blocks->shared = shared;
    blocks->kinds.owner = &shared->metadata;
    blocks->threads.limit = shared->metadata.limit;
    blocks->labels.limit = shared->stacks.limit;
}

/* 0 unless the text is a number of 32 bits. */
static uint32_t number_of(struct cursor string) {
    char text[24];
    string_copy(string, text, sizeof text);
    char *end = NULL;
    unsigned long long number = strtoull(text, &end, 10);
    return *end == '\0' && number <= UINT32_MAX ? (uint32_t)number : 0;
}

static int read_trace(struct blocks_6 *blocks, struct cursor body, struct error *err) {
    struct nettrace_header header;
    int result = block_read_clock(blocks->shared, &body, &header, err);
    for (uint32_t count = cursor_u32(&body); count > 0 && !body.failed; count--) {
        struct cursor key = cursor_string(&body);
        uint32_t value = number_of(cursor_string(&body));
        if (string_equals(key, "ProcessId"))
            blocks->pid = header.pid = value;
        else if (string_equals(key, "HardwareThreadCount"))
            header.cpu_count = value;
        else if (string_equals(key, "ExpectedCPUSamplingRate"))
            header.sampler_period_ns = value;
    }
    if (body.failed)
        return error_set(err, -EPROTO, "its header is cut short");
    return result < 0 ? result : block_report_header(blocks->shared, &header, err);
}

static int apply_labels(struct blocks_6 *blocks, struct cursor labels, struct nettrace_event *event,
                        struct error *err) {
    struct nettrace_metadata kind = *event->metadata;
    bool varies = false;
    for (struct label label; label_next(&labels, &label);) {
        varies |= label.kind >= LABEL_OPCODE;
        if (label.kind == LABEL_ACTIVITY_ID)
            event->activity_id = label.bytes.at;
        else if (label.kind == LABEL_RELATED_ACTIVITY_ID)
            event->related_activity_id = label.bytes.at;
        else if (label.kind == LABEL_OPCODE)
            kind.opcode = (uint32_t)label.number;
        else if (label.kind == LABEL_KEYWORDS)
            kind.keywords = label.number;
        else if (label.kind == LABEL_LEVEL)
            kind.level = (uint32_t)label.number;
        else if (label.kind == LABEL_VERSION && (label.number > 0 || kind.provider != NETTRACE_PROVIDER_RUNTIME))
            kind.version = (uint32_t)label.number;
    }
    if (varies)
        event->metadata = kind_table_vary(&blocks->kinds, &kind, err);
    return event->metadata != NULL ? 0 : err->code;
}

static int refuse_reference(const char *what, uint64_t id, struct error *err) {
    return error_set(err, -EPROTO, "an event has %s %" PRIu64 ", which was never given", what, id);
}

static int complete_event(struct blocks_6 *blocks, const struct record_6 *record, struct nettrace_event *event,
                          struct nettrace_origin *origin, struct error *err) {
    static const uint8_t no_activity[NETTRACE_ACTIVITY_ID_SIZE];
    const struct listed_thread *thread = thread_table_find(&blocks->threads, record->thread_index);
    const struct listed_thread *writer = thread_table_find(&blocks->threads, record->capture_index);
    if (thread == NULL)
        return refuse_reference("thread", record->thread_index, err);
    *origin = (struct nettrace_origin){thread->pid != 0 ? thread->pid : blocks->pid, .thread_name = thread->name};
    *event = (struct nettrace_event){
        .metadata = kind_table_find(&blocks->kinds, record->metadata_id),
        .time_ns = ticks_to_ns(record->ticks, blocks->shared->ticks_per_second),
        .thread_id = thread->id,
        .capture_thread_id = writer != NULL && writer->id != 0 ? writer->id : thread->id,
        .payload = record->payload,
        .payload_size = record->payload_size,
        .activity_id = no_activity,
        .related_activity_id = no_activity,
        .sorted = record->sorted,
    };
    if (event->metadata == NULL)
        return refuse_reference("description", record->metadata_id, err);
    if (!blocks->sink.ignores_stacks && !stack_list_find(&blocks->shared->stacks, record->stack_id, event))
        return refuse_reference("stack", record->stack_id, err);
    if (!label_table_find(&blocks->labels, record->labels_id, &origin->labels))
        return refuse_reference("list of labels", record->labels_id, err);
    return apply_labels(blocks, origin->labels, event, err);
}

static int count_losses(struct block_reader *shared, const struct record_6 *record, struct error *err) {
    uint64_t *latest = loss_counter_thread(&shared->losses, record->capture_index, record->sequence);
    if (latest == NULL)
        return error_out_of_memory(err);
    uint32_t lost = loss_counter_advance(latest, record->sequence);
    return lost > 0 ? block_report_loss(shared, lost, err) : 0;
}

static int report_event(struct blocks_6 *blocks, const struct record_6 *record, struct error *err) {
    struct nettrace_event event;
    struct nettrace_origin origin;
    int result = complete_event(blocks, record, &event, &origin, err);
    if (result < 0 || (result = count_losses(blocks->shared, record, err)) < 0)
        return result;
    blocks->shared->events++;
    result = blocks->sink.on_event != NULL ? blocks->sink.on_event(blocks->sink.context, &event, &origin, err) : 0;
    blocks->shared->sink_failed = result < 0;
    return MIN(result, 0);
}

static int read_events(struct blocks_6 *blocks, struct cursor body, struct error *err) {
    size_t header_size = cursor_u16(&body);
    bool compressed = cursor_u16(&body) & 1;
    cursor_skip(&body, header_size - 2 * sizeof(uint16_t));
    struct record_6 record = {0};
    while (cursor_left(&body) > 0) {
        if (compressed)
            record_6_read_compressed(&body, &record);
        else
            record_6_read_plain(&body, &record);
        int result = body.failed ? 0 : report_event(blocks, &record, err);
        if (result < 0)
            return result;
    }
    return body.failed ? error_set(err, -EPROTO, "an event runs past the end of its block") : 0;
}

/* Reads a thread's index and a number that it has reached. */
static int read_bound(struct blocks_6 *blocks, struct cursor *list, uint64_t *index, uint64_t *lost,
                      struct error *err) {
    *index = cursor_varint(list);
    uint32_t sequence = (uint32_t)cursor_varint(list);
    if (list->failed)
        return error_set(err, -EPROTO, "a list of threads is cut short");
    return loss_counter_bound(&blocks->shared->losses, *index, sequence, lost) ? 0 : error_out_of_memory(err);
}

static int read_sequence_point(struct blocks_6 *blocks, struct cursor body, struct error *err) {
    uint64_t ticks = cursor_u64(&body);
    uint32_t flags = cursor_u32(&body);
    uint32_t count = cursor_u32(&body);
    if (body.failed)
        return error_set(err, -EPROTO, "a sequence point is cut short");
    uint64_t lost = 0;
    for (uint64_t index; count > 0; count--)
        if (read_bound(blocks, &body, &index, &lost, err) < 0)
            return err->code;
    label_table_clear(&blocks->labels);
    if (flags & FORGET_THREADS) {
        thread_table_clear(&blocks->threads);
        loss_counter_forget(&blocks->shared->losses);
    }
    if (flags & FORGET_KINDS)
        kind_table_forget_ids(&blocks->kinds);
    return block_end_stretch(blocks->shared, ticks, lost, err);
}

static int remove_threads(struct blocks_6 *blocks, struct cursor body, struct error *err) {
    uint64_t lost = 0;
    for (uint64_t index; cursor_left(&body) > 0;) {
        if (read_bound(blocks, &body, &index, &lost, err) < 0)
            return err->code;
        thread_table_remove(&blocks->threads, index);
        map_remove(&blocks->shared->losses.latest, index);
    }
    return lost > 0 ? block_report_loss(blocks->shared, lost, err) : 0;
}

int blocks_6_read(struct blocks_6 *blocks, uint32_t kind, struct cursor body, struct error *err) {
    switch (kind) {
    case BLOCK_6_TRACE:
        return read_trace(blocks, body, err);
    case BLOCK_6_EVENTS:
        return read_events(blocks, body, err);
    case BLOCK_6_METADATA:
        return kind_table_add_block(&blocks->kinds, body, err);
    case BLOCK_6_SEQUENCE_POINT:
        return read_sequence_point(blocks, body, err);
    case BLOCK_6_STACKS:
        return block_read_stacks(blocks->shared, body, err);
    case BLOCK_6_THREADS:
        return thread_table_add_block(&blocks->threads, body, err);
    case BLOCK_6_REMOVED_THREADS:
        return remove_threads(blocks, body, err);
    case BLOCK_6_LABELS:
        return label_table_add_block(&blocks->labels, body, err);
    default:
        return 0;
    }
}

size_t blocks_6_bytes(const struct blocks_6 *blocks) {
    return kind_table_bytes(&blocks->kinds) + thread_table_bytes(&blocks->threads) + label_table_bytes(&blocks->labels);
}

void blocks_6_free(struct blocks_6 *blocks) {
    kind_table_free(&blocks->kinds);
    thread_table_clear(&blocks->threads);
    label_table_clear(&blocks->labels);
}
