/* A stream is a series of runs, each one thread's events in order. Records are linked into runs as they come, and a
 * heap holds the head of each run, so ordering costs little while runs are long. */
#include "daemon/collect/merger.h"

#include "base/buffer.h"
#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (32 * KIB)

struct chunk {
    size_t records; /* not yet delivered */
    size_t used;
    size_t capacity;
    _Alignas(8) uint8_t bytes[];
};

/* An event, packed: a whole flush of the runtime waits here. It is followed by its stack unless that is lent, its
 * payload, and the rare fields if it has any. */
struct merger_record {
    struct merger_record *next; /* in its run */
    const struct nettrace_metadata *metadata;
    int64_t time_ns;
    uint64_t thread_id;
    const uint64_t *stack;
    uint64_t stack_key;
    uint32_t payload_size;
    unsigned chunk_offset : 12; /* in units of 8 bytes */
    unsigned stack_depth : 11;
    unsigned pointer_size : 4;
    unsigned kind : 2;
    bool holds_stack : 1;
    bool has_writer : 1;     /* a capture_thread_id other than its thread_id */
    bool has_activities : 1; /* both ids */
};
_Static_assert(CHUNK_BYTES <= 8 << 12 && NETTRACE_STACK_DEPTH_MAX < 1 << 11 && EVENT_CONTROL < 1 << 2,
               "a record's fields are wide enough");

struct run {
    int64_t time_ns;  /* of its head */
    uint64_t arrival; /* decides between equal times */
    struct merger_record *head;
    struct merger_source *source; /* may be NULL */
};

struct merger {
    merger_deliver *deliver;
    void *context;
    size_t limit_bytes;
    size_t bytes;
    struct chunk *current;
    struct run *runs; /* a min-heap */
    size_t run_count;
    size_t run_capacity;
    uint64_t arrivals;
    int64_t delivered_ns;
    struct merger_source *sources;
    uint32_t last_source_id;
};

static const uint8_t NO_ACTIVITY[NETTRACE_ACTIVITY_ID_SIZE];

struct merger *merger_new(size_t limit_bytes, merger_deliver *deliver, void *context) {
    struct merger *merger = malloc(sizeof *merger);
    if (merger != NULL)
        *merger = (struct merger){.deliver = deliver, .context = context, .limit_bytes = limit_bytes};
    return merger;
}

void merger_set_limit(struct merger *merger, size_t limit_bytes) {
    merger->limit_bytes = limit_bytes;
}

static bool precedes(const struct run *a, const struct run *b) {
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->arrival < b->arrival;
}

static void add_run(struct merger *merger, struct merger_source *source, struct merger_record *head) {
    struct run run = {head->time_ns, merger->arrivals++, head, source};
    size_t i = merger->run_count++;
    for (; i > 0 && precedes(&run, &merger->runs[(i - 1) / 2]); i = (i - 1) / 2)
        merger->runs[i] = merger->runs[(i - 1) / 2];
    merger->runs[i] = run;
}

static void replace_first_run(struct merger *merger, struct run run) {
    size_t i = 0;
    for (size_t child = 1; child < merger->run_count; child = 2 * i + 1) {
        if (child + 1 < merger->run_count && precedes(&merger->runs[child + 1], &merger->runs[child]))
            child++;
        if (!precedes(&merger->runs[child], &run))
            break;
        merger->runs[i] = merger->runs[child];
        i = child;
    }
    merger->runs[i] = run;
}

static struct merger_record *take_oldest(struct merger *merger) {
    struct run run = merger->runs[0];
    struct merger_record *record = run.head;
    if (run.source != NULL) {
        run.source->queued--;
        if (run.source->last == record)
            run.source->last = NULL;
    }
    if (record->next != NULL)
        run = (struct run){record->next->time_ns, run.arrival, record->next, run.source};
    else
        run = merger->runs[--merger->run_count];
    replace_first_run(merger, run);
    return record;
}

static void release_record(struct merger *merger, struct merger_record *record) {
    struct chunk *chunk = (void *)((uint8_t *)record - 8 * record->chunk_offset - sizeof *chunk);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a chunk is freed only with its last record. */
    if (--chunk->records > 0)
        return;
    if (chunk == merger->current)
        merger->current = NULL;
    merger->bytes -= chunk->capacity;
    free(chunk);
}

static void deliver(struct merger *merger, struct event *event) {
    event->late = event->body.time_ns < merger->delivered_ns;
    merger->delivered_ns = MAX(merger->delivered_ns, event->body.time_ns);
    merger->deliver(merger->context, event);
}

static void unpack(const struct merger_record *record, struct event *event) {
    const uint8_t *payload =
        (const void *)(record->holds_stack ? record->stack + record->stack_depth : (const void *)(record + 1));
    event->kind = record->kind;
    event->pointer_size = record->pointer_size;
    event->body = (struct nettrace_event){
        .metadata = record->metadata,
        .time_ns = record->time_ns,
        .thread_id = record->thread_id,
        .capture_thread_id = record->thread_id,
        .payload = payload,
        .payload_size = record->payload_size,
        .stack_depth = record->stack_depth,
        .stack = record->stack,
        .stack_key = record->stack_key,
        .activity_id = NO_ACTIVITY,
        .related_activity_id = NO_ACTIVITY,
    };
    const uint8_t *rare = payload + record->payload_size;
    if (record->has_writer) {
        memcpy(&event->body.capture_thread_id, rare, sizeof(uint64_t));
        rare += sizeof(uint64_t);
    }
    if (record->has_activities) {
        event->body.activity_id = rare;
        event->body.related_activity_id = rare + sizeof NO_ACTIVITY;
    }
}

static void deliver_oldest(struct merger *merger) {
    const struct merger_source *source = merger->runs[0].source;
    struct merger_record *record = take_oldest(merger);
    struct event event;
    event.source = source != NULL ? source->id : 0;
    unpack(record, &event);
    deliver(merger, &event);
    release_record(merger, record);
}

void merger_free(struct merger *merger) {
    if (merger == NULL)
        return;
    while (merger->run_count > 0)
        release_record(merger, take_oldest(merger));
    free(merger->runs);
    free(merger);
}

void merger_add_source(struct merger *merger, struct merger_source *source, int64_t settled_ns) {
    *source = (struct merger_source){.settled_ns = settled_ns, .id = ++merger->last_source_id, .next = merger->sources};
    merger->sources = source;
}

void merger_remove_source(struct merger *merger, struct merger_source *source) {
    while (source->queued > 0)
        deliver_oldest(merger);
    struct merger_source **link = &merger->sources;
    while (*link != source)
        link = &(*link)->next;
    *link = source->next;
}

static struct merger_record *allocate_record(struct merger *merger, size_t size) {
    size = roundup(size, 8);
    struct chunk *chunk = merger->current;
    if (chunk == NULL || chunk->capacity - chunk->used < size) {
        size_t capacity = MAX(size, CHUNK_BYTES);
        chunk = malloc(sizeof *chunk + capacity);
        if (chunk == NULL)
            return NULL;
        *chunk = (struct chunk){.capacity = capacity};
        merger->current = chunk;
        merger->bytes += capacity;
    }
    struct merger_record *record = (void *)(chunk->bytes + chunk->used);
    chunk->used += size;
    chunk->records++;
    return record;
}

static uint8_t *append(uint8_t *end, const void *bytes, size_t size) {
    return size > 0 ? mempcpy(end, bytes, size) : end;
}

static bool is_activity(const uint8_t *id) {
    return id != NULL && memcmp(id, NO_ACTIVITY, sizeof NO_ACTIVITY) != 0;
}

static struct merger_record *pack(struct merger *merger, const struct event *event, bool holds_stack) {
    const struct nettrace_event *body = &event->body;
    size_t stack_size = holds_stack ? body->stack_depth * sizeof *body->stack : 0;
    size_t writer_size = body->capture_thread_id != body->thread_id ? sizeof body->capture_thread_id : 0;
    size_t id_size = is_activity(body->activity_id) || is_activity(body->related_activity_id) ? sizeof NO_ACTIVITY : 0;
    struct merger_record *record =
        allocate_record(merger, sizeof *record + stack_size + body->payload_size + writer_size + 2 * id_size);
    if (record == NULL)
        return NULL;
    *record = (struct merger_record){
        .metadata = body->metadata,
        .time_ns = body->time_ns,
        .thread_id = body->thread_id,
        .stack = holds_stack ? (const void *)(record + 1) : body->stack,
        .stack_key = body->stack_key,
        .payload_size = body->payload_size,
        .chunk_offset = ((uint8_t *)record - merger->current->bytes) / 8,
        .stack_depth = body->stack_depth,
        .pointer_size = event->pointer_size,
        .kind = event->kind,
        .holds_stack = holds_stack,
        .has_writer = writer_size > 0,
        .has_activities = id_size > 0,
    };
    uint8_t *end = append((uint8_t *)(record + 1), body->stack, stack_size);
    end = append(end, body->payload, body->payload_size);
    end = append(end, &body->capture_thread_id, writer_size);
    append(append(end, body->activity_id, id_size), body->related_activity_id, id_size);
    return record;
}

void merger_push(struct merger *merger, struct merger_source *source, const struct event *event) {
    while (merger_bytes(merger) > merger->limit_bytes && merger->run_count > 0)
        deliver_oldest(merger);
    struct merger_record *record = NULL;
    if (ARRAY_RESERVE(merger->runs, merger->run_capacity, merger->run_count + 1))
        record = pack(merger, event, source == NULL || !source->lends_stacks);
    if (record == NULL) {
        merger_flush(merger);
        struct event unqueued = *event;
        unqueued.source = source != NULL ? source->id : 0;
        deliver(merger, &unqueued);
        return;
    }
    if (source != NULL && source->last != NULL && source->last->time_ns <= event->body.time_ns)
        source->last->next = record;
    else
        add_run(merger, source, record);
    if (source != NULL) {
        source->last = record;
        source->queued++;
    }
}

static void deliver_until(struct merger *merger, int64_t time_ns) {
    while (merger->run_count > 0 && merger->runs[0].time_ns <= time_ns)
        deliver_oldest(merger);
}

int64_t merger_advance(struct merger *merger, int64_t now_ns) {
    for (const struct merger_source *source = merger->sources; source != NULL; source = source->next)
        now_ns = MIN(now_ns, source->settled_ns);
    deliver_until(merger, now_ns);
    return now_ns;
}

void merger_flush(struct merger *merger) {
    deliver_until(merger, INT64_MAX);
}

bool merger_is_empty(const struct merger *merger) {
    return merger->run_count == 0;
}

size_t merger_bytes(const struct merger *merger) {
    return merger->bytes + merger->run_count * sizeof *merger->runs;
}
