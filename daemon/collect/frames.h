/* The frames that one owner's stacks refer to: a window's, or those of tracked objects.
 *
 * Addresses on one line of a method share a frame, and its name is copied, so it outlives the method. An address with
 * no final name yet is a *pending* frame until a rundown or a library's symbols give it one, and so is one whose PDB is
 * yet to be looked for. */
#ifndef DOTPROF_COLLECT_FRAMES_H
#define DOTPROF_COLLECT_FRAMES_H

#include "base/map.h"
#include "daemon/collect/event.h"
#include "daemon/profile/profile.h"
#include "daemon/symbols/symbols.h"
#include "intern/frame_table.h"
#include "intern/stack_table.h"

/* Ids of pending frames have this bit. FRAME_RESERVED_BIT is in no id, so an owner can keep other things in a stack.
 * Labels follow the frames as tags, which have both. */
#define FRAME_PENDING_BIT UINT32_C(0x80000000)
#define FRAME_RESERVED_BIT UINT32_C(0x40000000)

/* A stack as it was seen, before naming. */
struct raw_stack {
    int64_t time_ns;
    const uint64_t *addresses; /* leaf first */
    size_t depth;              /* at most NETTRACE_STACK_DEPTH_MAX */
    uint64_t key;              /* the same only for the same addresses; 0 if there is none */
    bool exact_leaf;           /* the first address is no return address */
    bool may_be_fault;         /* the first one above the runtime's exception dispatch may be none either */
    bool truncated;
    const char *leaf;   /* a frame to put below the addresses, such as "new System.String"; or NULL */
    uint64_t leaf_key;  /* the same only for the same leaf; 0 if there is none */
    const char *thread; /* this and the next are labels; or NULL */
    const char *activity;
};

enum {
    RUNTIME_STACK_LIMIT = 100, /* the runtime drops the frames above these, and does not say so */
    SOURCE_KEY_SHIFT = 44,
};

static inline bool event_may_be_fault(const struct event *event) {
    const struct nettrace_metadata *metadata = event->body.metadata;
    if (metadata == NULL || metadata->id != RUNTIME_EVENT_EXCEPTION_THROWN ||
        metadata->provider != NETTRACE_PROVIDER_RUNTIME)
        return false;
    struct runtime_payload payload = event_payload(event);
    return runtime_exception_may_be_fault(&payload);
}

/* The stack of a traced event, borrowed from it. */
static inline struct raw_stack raw_stack_of(const struct event *event) {
    const struct nettrace_event *body = &event->body;
    return (struct raw_stack){
        .time_ns = body->time_ns,
        .addresses = body->stack,
        .depth = body->stack_depth,
        .key = body->stack_key != 0 ? (uint64_t)event->source << SOURCE_KEY_SHIFT ^ body->stack_key : 0,
        .may_be_fault = event_may_be_fault(event),
        .truncated =
            body->stack_depth == RUNTIME_STACK_LIMIT && !(body->metadata != NULL && body->metadata->is_format_6),
    };
}

/* Room for any raw stack's frames, and for those that collectors add. */
enum { FRAMES_MAX_DEPTH = NETTRACE_STACK_DEPTH_MAX + 16 };

struct frame_facts {
    const char *name;
    const char *module;
    struct source_lines lines;
    bool is_marker; /* it stands for no address, and `kind` and `role` mean nothing */
    enum symbol_kind kind;
    enum library_role role;
};

struct frames {
    struct symbols *symbols; /* borrowed */
    struct frame_table names;
    struct frame_table labels;    /* the value as a name, and the key as a module */
    struct frame_origin *origins; /* by id */
    size_t origin_capacity;
    struct pending_frame *pending;
    size_t pending_count;
    size_t pending_capacity;
    size_t unnamed_count; /* of those */
    struct map pending_by_address;
    struct cached_address *cache; /* an idle process never gets one */
    size_t uncached_count;        /* of the addresses looked up until then */
};

/* Allocates nothing. Past the limit, or without memory, new frames are FRAME_OVERFLOW. */
void frames_init(struct frames *frames, struct symbols *symbols, size_t limit_bytes);
void frames_free(struct frames *frames);
size_t frames_bytes(const struct frames *frames);

uint32_t frames_marker(struct frames *frames, const char *name);

/* Writes the stack's frames, leaf first, then its labels, and returns how many. A full table drops labels. */
size_t frames_of_stack(struct frames *frames, const struct raw_stack *stack, uint32_t *out);

struct profile_label frames_label_of(const struct frames *frames, uint32_t tag);

/* The id in `to` of a frame or a label of `from`. */
uint32_t frames_copy(struct frames *to, const struct frames *from, uint32_t id);

/* Told of each address that has no final name yet, with the best that is known of it. */
typedef void unnamed_visitor(void *context, uint64_t address, int64_t seen_ns, const struct symbol *symbol);

/* Looks the pending frames up again. `visit` may be NULL. */
void frames_name_pending(struct frames *frames, unnamed_visitor *visit, void *context);

/* Gives every pending frame the best name that there is now, such as "[stub]" or "[unknown]". */
void frames_settle(struct frames *frames);

/* Writes the frame that each id stands for: itself, unless it is a pending frame that has since been named. */
void frames_resolve(const struct frames *frames, const uint32_t *ids, size_t count, uint32_t *out);

/* Of a frame that is not pending. */
struct frame_facts frames_facts(const struct frames *frames, uint32_t id);

#endif
