#include "daemon/heap/builder.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "daemon/heap/linker.h"
#include "daemon/heap/nested_names.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_THREADS = 4096, MAX_PAUSES = 4096 };

struct pause {
    int64_t begin_ns, end_ns;
};

/* One thread writes a whole dump and then the end of its collection. With the server collector that is not always the
 * same thread, and the events of different threads come in no order. */
struct heap_builder {
    struct heap_graph *graph; /* has only names until the end */
    struct heap_type_table types;
    struct heap_listing listing;
    struct nettrace_header header;
    struct heap_progress progress;
    struct error failure; /* once spoiled */
    uint64_t thread;      /* that writes the dump */
    int64_t end_ns;       /* of its collection */
    bool is_proven;       /* a sequence point after that has shown no loss */
    struct map rivals;    /* the threads that are within a dump that we have passed over */
    struct map suspended; /* a thread, to when it began to stop the application */
    struct pause *pauses;
    size_t pause_count, pause_capacity;
};

struct heap_builder *heap_builder_new(void) {
    struct heap_builder *builder = calloc(1, sizeof *builder);
    if (builder == NULL)
        return NULL;
    builder->graph = heap_graph_new();
    if (builder->graph == NULL || heap_type_table_open(&builder->types, builder->graph, &builder->failure) < 0) {
        heap_builder_free(builder);
        return NULL;
    }
    return builder;
}

static void free_all_but_graph(struct heap_builder *builder) {
    heap_listing_free(&builder->listing);
    heap_type_table_close(&builder->types);
    map_free(&builder->rivals);
    map_free(&builder->suspended);
    free(builder->pauses);
    builder->pauses = NULL;
}

void heap_builder_free(struct heap_builder *builder) {
    if (builder == NULL)
        return;
    free_all_but_graph(builder);
    heap_graph_free(builder->graph);
    free(builder);
}

/* `failure` has been set. The memory goes at once, since the rest of the stream must still be read. */
static void spoil(struct heap_builder *builder) {
    builder->progress.state = HEAP_DUMP_SPOILED;
    heap_listing_free(&builder->listing);
}

static int read_part(struct heap_builder *builder, const struct nettrace_event *event,
                     const struct runtime_payload *payload) {
    uint64_t thread = event->capture_thread_id;
    if (builder->progress.state == HEAP_DUMP_ENDED || map_find(&builder->rivals, thread) != NULL)
        return 0;
    if (builder->progress.state == HEAP_DUMP_ARRIVING && thread != builder->thread) {
        if (builder->rivals.count == MAX_THREADS || thread == MAP_NO_KEY)
            return error_set(&builder->failure, -EPROTO, "the heap dump comes from too many threads");
        return map_put(&builder->rivals, thread, 0) ? 0 : error_out_of_memory(&builder->failure);
    }
    builder->progress.state = HEAP_DUMP_ARRIVING;
    builder->thread = thread;
    int result = heap_listing_add(&builder->listing, &builder->types, event->metadata->id, payload, &builder->failure);
    builder->progress.objects = builder->listing.index.count;
    return result;
}

/* While a collection is being forced, any other that blocks lists the heap too: with the garbage of older generations,
 * unless it is a full one. */
static int read_collection_end(struct heap_builder *builder, const struct nettrace_event *event,
                               const struct runtime_payload *payload) {
    map_remove(&builder->rivals, event->capture_thread_id);
    if (builder->progress.state != HEAP_DUMP_ARRIVING || event->capture_thread_id != builder->thread)
        return 0;
    struct runtime_gc_end end;
    if (!runtime_gc_end_decode(payload, &end))
        return error_set(&builder->failure, -EPROTO, "the end of the heap dump's collection is cut short");
    if (end.depth < RUNTIME_GENERATION_2) {
        heap_listing_free(&builder->listing);
        builder->progress = (struct heap_progress){.state = HEAP_DUMP_AWAITED};
    } else {
        builder->progress.state = HEAP_DUMP_ENDED;
        builder->end_ns = event->time_ns;
    }
    return 0;
}

/* Without memory for these two, the pause is only unknown. */
static void note_suspension(struct heap_builder *builder, const struct nettrace_event *event) {
    uint64_t *begin_ns = map_insert_within(&builder->suspended, event->capture_thread_id, MAX_THREADS);
    if (begin_ns != NULL)
        *begin_ns = (uint64_t)event->time_ns;
}

static void note_restart(struct heap_builder *builder, const struct nettrace_event *event) {
    const uint64_t *begin_ns = map_find(&builder->suspended, event->capture_thread_id);
    if (begin_ns != NULL && builder->pause_count < MAX_PAUSES &&
        ARRAY_RESERVE(builder->pauses, builder->pause_capacity, builder->pause_count + 1))
        builder->pauses[builder->pause_count++] = (struct pause){(int64_t)*begin_ns, event->time_ns};
    map_remove(&builder->suspended, event->capture_thread_id);
}

static int read_event(struct heap_builder *builder, const struct nettrace_event *event) {
    struct runtime_payload payload = {event->payload, event->payload_size, event->metadata->version,
                                      builder->header.pointer_size};
    switch (event->metadata->id) {
    case HEAP_EVENT_OBJECTS:
    case HEAP_EVENT_REFERENCES:
    case HEAP_EVENT_ROOTS:
    case HEAP_EVENT_DEPENDENCIES:
    case HEAP_EVENT_STATICS:
        return read_part(builder, event, &payload);
    case RUNTIME_EVENT_BULK_TYPE:
        return heap_type_table_read(&builder->types, &payload, builder->progress.state != HEAP_DUMP_ENDED,
                                    &builder->failure);
    case RUNTIME_EVENT_GC_END:
        return read_collection_end(builder, event, &payload);
    case RUNTIME_EVENT_GC_SUSPEND_BEGIN:
        note_suspension(builder, event);
        return 0;
    case RUNTIME_EVENT_GC_RESTART_END:
        note_restart(builder, event);
        return 0;
    default:
        return 0;
    }
}

static int on_header(void *context, const struct nettrace_header *header, struct error *err) {
    (void)err;
    ((struct heap_builder *)context)->header = *header;
    return 0;
}

static int on_event(void *context, const struct nettrace_event *event, struct error *err) {
    (void)err;
    struct heap_builder *builder = context;
    if (event->metadata->provider == NETTRACE_PROVIDER_RUNTIME && builder->progress.state != HEAP_DUMP_SPOILED &&
        read_event(builder, event) < 0)
        spoil(builder);
    return 0;
}

/* A runtime whose buffer is full drops a dump's large events, yet may fit in the small one that ends the collection,
 * with a number that shows no gap. Only the next sequence point tells. */
static int on_sequence_point(void *context, int64_t time_ns, struct error *err) {
    (void)err;
    struct heap_builder *builder = context;
    builder->is_proven |= builder->progress.state == HEAP_DUMP_ENDED && time_ns >= builder->end_ns;
    return 0;
}

static int on_lost(void *context, uint64_t count, struct error *err) {
    (void)err;
    struct heap_builder *builder = context;
    if (builder->is_proven)
        return 0;
    builder->progress.events_lost += count;
    int earlier = builder->failure.code;
    if (earlier != -ENOMEM && earlier != -E2BIG) /* a loss explains any contradiction */
        error_set(&builder->failure, -ENOBUFS, "the runtime dropped %" PRIu64 " of the heap dump's events",
                  builder->progress.events_lost);
    spoil(builder);
    return 0;
}

struct nettrace_sink heap_builder_sink(struct heap_builder *builder) {
    return (struct nettrace_sink){on_header, on_event, on_sequence_point, on_lost, builder, .ignores_stacks = true};
}

struct heap_progress heap_builder_progress(const struct heap_builder *builder) {
    return builder->progress;
}

/* Another thread may have begun to stop the application while it waited for its turn, so the first to end counts. */
static int64_t pause_of_dump(const struct heap_builder *builder) {
    struct pause found = {0};
    for (size_t i = 0; i < builder->pause_count; i++) {
        struct pause pause = builder->pauses[i];
        if (pause.begin_ns <= builder->end_ns && builder->end_ns <= pause.end_ns &&
            (found.end_ns == 0 || pause.end_ns < found.end_ns))
            found = pause;
    }
    return found.end_ns - found.begin_ns;
}

static int check_whole(const struct heap_builder *builder, struct error *err) {
    if (builder->progress.state == HEAP_DUMP_SPOILED) {
        *err = builder->failure;
        return err->code;
    }
    if (builder->progress.state == HEAP_DUMP_AWAITED)
        return error_set(err, -ENODATA, "the runtime sent no heap dump");
    return builder->is_proven ? 0
                              : error_set(err, -ENODATA, "the stream ends before the heap dump is known to be whole");
}

int heap_builder_name_nested_types(struct heap_builder *builder, pid_t pid, struct error *err) {
    return builder->is_proven ? heap_name_nested_types(&builder->types, pid, err) : 0;
}

int heap_builder_finish(struct heap_builder *builder, struct heap_graph **graph, struct error *err) {
    *graph = NULL;
    int result = check_whole(builder, err);
    if (result == 0 && (result = heap_link(&builder->listing, &builder->types, err)) == 0) {
        *graph = builder->graph;
        builder->graph = NULL;
        (*graph)->origin.taken_ns =
            MAX(builder->header.start_unix_ns + (builder->end_ns - builder->header.start_ns), 0);
        (*graph)->origin.pause_ns = pause_of_dump(builder);
    }
    free_all_but_graph(builder);
    return result;
}
