#include "daemon/collect/frames.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "daemon/profile/profile.h"

#include <stdlib.h>
#include <string.h>

enum { CACHED_ADDRESSES = 4096, ADDRESSES_WORTH_CACHE = 512, MAX_DISPATCH_FRAMES = 4 };

struct frame_origin {
    uint8_t kind;
    uint8_t role;
    bool is_marker;
};

#define NO_CALLEE UINT64_MAX

/* An address as a stack had it. */
struct site {
    uint64_t address;
    int64_t seen_ns;
    uint64_t callee; /* where an instruction may have faulted: the address below it, or NO_CALLEE; elsewhere 0 */
};

struct pending_frame {
    struct site site;
    uint32_t frame; /* its own id until it is named */
    uint32_t
        function; /* of one that awaits only its lines, since the method may be unloaded by then; or FRAME_OVERFLOW */
};

struct cached_address {
    uint64_t address;
    uint32_t generation; /* of the symbols, plus 1: for a named frame, of their reuses */
    uint32_t frame;
};

void frames_init(struct frames *frames, struct symbols *symbols, size_t limit_bytes) {
    *frames = (struct frames){.symbols = symbols};
    frame_table_init(&frames->names, limit_bytes);
    frame_table_init(&frames->labels, limit_bytes / 8);
}

void frames_free(struct frames *frames) {
    frame_table_reset(&frames->names);
    frame_table_reset(&frames->labels);
    free(frames->origins);
    free(frames->pending);
    map_free(&frames->pending_by_address);
    free(frames->cache);
}

static size_t pending_bytes(const struct frames *frames) {
    return frames->pending_capacity * sizeof *frames->pending + map_bytes(&frames->pending_by_address);
}

size_t frames_bytes(const struct frames *frames) {
    return frame_table_bytes(&frames->names) + frame_table_bytes(&frames->labels) +
           frames->origin_capacity * sizeof *frames->origins + pending_bytes(frames) +
           (frames->cache != NULL ? CACHED_ADDRESSES * sizeof *frames->cache : 0);
}

static uint32_t intern(struct frames *frames, struct frame frame, struct frame_origin origin) {
    uint32_t new_id = frames->names.count;
    if (!ARRAY_RESERVE(frames->origins, frames->origin_capacity, new_id + 2))
        return FRAME_OVERFLOW;
    uint32_t function = frame_table_intern(&frames->names, frame.name, frame.module);
    uint32_t id = frame_table_locate(&frames->names, function, frame.lines);
    for (; new_id < frames->names.count; new_id++)
        frames->origins[new_id] = origin;
    return id;
}

static uint32_t intern_symbol(struct frames *frames, const struct symbol *symbol) {
    return intern(frames, (struct frame){symbol->name, symbol->module, .lines = symbol->lines},
                  (struct frame_origin){symbol->kind, symbol->role, false});
}

uint32_t frames_marker(struct frames *frames, const char *name) {
    return intern(frames, (struct frame){.name = name}, (struct frame_origin){.is_marker = true});
}

/* Returns how many it wrote: none without a value, or without room. */
static size_t put_label(struct frames *frames, const char *key, const char *value, uint32_t *out) {
    uint32_t id = value != NULL ? frame_table_intern(&frames->labels, value, key) : FRAME_OVERFLOW;
    *out = id | STACK_TAG_BITS;
    return id != FRAME_OVERFLOW;
}

struct profile_label frames_label_of(const struct frames *frames, uint32_t tag) {
    struct frame label = frame_table_get(&frames->labels, tag & ~STACK_TAG_BITS);
    return (struct profile_label){label.module, label.name};
}

static bool is_pending(uint32_t id) {
    return (id & STACK_TAG_BITS) == FRAME_PENDING_BIT;
}

static uint64_t key_of(struct site site) {
    return (site.address ^ site.callee * UINT64_C(0x9e3779b97f4a7c15)) & INT64_MAX;
}

static uint32_t intern_pending(struct frames *frames, struct site site, uint32_t function) {
    const uint64_t *known = map_find(&frames->pending_by_address, key_of(site));
    if (known != NULL && frames->pending[*known & ~FRAME_PENDING_BIT].function == function)
        return (uint32_t)*known;
    uint32_t id = (uint32_t)frames->pending_count | FRAME_PENDING_BIT;
    if (pending_bytes(frames) > frames->names.limit || (id & FRAME_RESERVED_BIT) != 0 ||
        !ARRAY_RESERVE(frames->pending, frames->pending_capacity, frames->pending_count + 1) ||
        !map_put(&frames->pending_by_address, key_of(site), id))
        return function;
    frames->pending[frames->pending_count++] = (struct pending_frame){site, id, function};
    frames->unnamed_count++;
    return id;
}

static bool has_final_name(const struct symbol *symbol) {
    if (symbol->kind == SYMBOL_METHOD)
        return symbol->module_known;
    return (symbol->kind == SYMBOL_NATIVE || symbol->kind == SYMBOL_LIBRARY) && symbol->final;
}

static void widen(struct source_lines *lines, struct source_lines more) {
    if (lines->file == NULL || lines->file != more.file)
        return;
    uint32_t last = MAX(lines->last, more.last);
    if (more.first < lines->first)
        *lines = more;
    lines->last = last;
}

/* The same exception can come from an instruction at the stack's address, or from a helper that returns there. */
static void locate_fault(struct symbols *symbols, struct site site, struct symbol *symbol) {
    symbols_locate(symbols, site.address + 1, site.seen_ns, symbol);
    struct symbol exact = *symbol;
    if (exact.kind == SYMBOL_METHOD && exact.start > site.address)
        return;
    symbols_locate(symbols, site.address, site.seen_ns, symbol);
    if (symbol->start == exact.start)
        widen(&symbol->lines, exact.lines);
}

static void locate(struct symbols *symbols, struct site site, struct symbol *symbol) {
    bool may_be_fault = site.callee == NO_CALLEE;
    bool awaits_callee = false;
    if (site.callee != 0 && site.callee != NO_CALLEE) {
        symbols_lookup(symbols, site.callee, site.seen_ns, symbol);
        may_be_fault = text_starts_with(symbol->name, "System.Runtime.EH.");
        awaits_callee = !has_final_name(symbol);
    }
    if (may_be_fault)
        locate_fault(symbols, site, symbol);
    else
        symbols_locate(symbols, site.address, site.seen_ns, symbol);
    symbol->awaits_lines |= awaits_callee && symbol->lines.file != NULL;
}

static uint32_t look_up(struct frames *frames, struct site site) {
    struct symbol symbol;
    locate(frames->symbols, site, &symbol);
    if (!has_final_name(&symbol))
        return intern_pending(frames, site, FRAME_OVERFLOW);
    uint32_t frame = intern_symbol(frames, &symbol);
    return symbol.awaits_lines ? intern_pending(frames, site, frame) : frame;
}

/* False if the method that a pending frame was known to be in has been forgotten. */
static bool locate_again(const struct frames *frames, const struct pending_frame *pending, struct symbol *symbol) {
    locate(frames->symbols, pending->site, symbol);
    return pending->function == FRAME_OVERFLOW ||
           (symbol->kind == SYMBOL_METHOD &&
            strcmp(symbol->name, frame_table_get(&frames->names, pending->function).name) == 0);
}

/* A return address can lie just past its method. The top bit keeps nonsense away from MAP_NO_KEY. */
static uint64_t address_at(const struct raw_stack *stack, size_t level) {
    return (stack->addresses[level] - (level > 0 || !stack->exact_leaf)) & INT64_MAX;
}

static size_t frames_of_addresses(struct frames *frames, const struct raw_stack *stack, uint32_t *out) {
    if (frames->cache == NULL && (frames->uncached_count += stack->depth) >= ADDRESSES_WORTH_CACHE)
        frames->cache = calloc(CACHED_ADDRESSES, sizeof *frames->cache);
    uint32_t generation = (uint32_t)symbols_generation(frames->symbols) + 1;
    uint32_t reuses = (uint32_t)symbols_reuse_generation(frames->symbols) + 1;
    struct cached_address uncached = {0};
    size_t i = 0;
    for (; stack->may_be_fault && i < MIN(stack->depth, MAX_DISPATCH_FRAMES + 1); i++)
        out[i] = look_up(
            frames, (struct site){address_at(stack, i), stack->time_ns, i > 0 ? address_at(stack, i - 1) : NO_CALLEE});
    for (; i < stack->depth; i++) {
        uint64_t address = address_at(stack, i);
        struct cached_address *cached =
            frames->cache != NULL ? &frames->cache[map_slot(address, CACHED_ADDRESSES)] : &uncached;
        if (cached->address != address || cached->generation != (is_pending(cached->frame) ? generation : reuses)) {
            uint32_t frame = look_up(frames, (struct site){address, stack->time_ns, 0});
            *cached = (struct cached_address){address, is_pending(frame) ? generation : reuses, frame};
        }
        out[i] = cached->frame;
    }
    return stack->depth;
}

size_t frames_of_stack(struct frames *frames, const struct raw_stack *stack, uint32_t *out) {
    size_t depth = 0;
    if (stack->leaf != NULL)
        out[depth++] = frames_marker(frames, stack->leaf);
    depth += frames_of_addresses(frames, stack, out + depth);
    if (stack->depth == 0 && !stack->exact_leaf)
        out[depth++] = frames_marker(frames, "[native]"); /* the thread was in no managed method */
    if (stack->truncated)
        out[depth++] = frames_marker(frames, PROFILE_FRAME_TRUNCATED);
    depth += put_label(frames, STACK_LABEL_THREAD, stack->thread, out + depth);
    return depth + put_label(frames, STACK_LABEL_ACTIVITY, stack->activity, out + depth);
}

static uint32_t resolve(const struct frames *frames, uint32_t id) {
    return is_pending(id) ? frames->pending[id & ~FRAME_PENDING_BIT].frame : id;
}

void frames_resolve(const struct frames *frames, const uint32_t *ids, size_t count, uint32_t *out) {
    for (size_t i = 0; i < count; i++)
        out[i] = resolve(frames, ids[i]);
}

uint32_t frames_copy(struct frames *to, const struct frames *from, uint32_t id) {
    if (stack_is_tag(id)) {
        put_label(to, frames_label_of(from, id).key, frames_label_of(from, id).value, &id);
        return id;
    }
    id = resolve(from, id);
    if (is_pending(id)) {
        const struct pending_frame *pending = &from->pending[id & ~FRAME_PENDING_BIT];
        if (pending->function == FRAME_OVERFLOW || locate_again(from, pending, &(struct symbol){0}))
            return look_up(to, pending->site);
        id = pending->function;
    }
    struct frame frame = frame_table_get(&from->names, id);
    return id == FRAME_OVERFLOW ? id : intern(to, frame, from->origins[id]);
}

static void name(struct frames *frames, struct pending_frame *pending, uint32_t frame) {
    const uint64_t *latest = map_find(&frames->pending_by_address, key_of(pending->site));
    if (latest != NULL && *latest == pending->frame)
        map_remove(&frames->pending_by_address, key_of(pending->site));
    pending->frame = frame;
    frames->unnamed_count--;
}

static void look_up_pending(struct frames *frames, bool takes_any_name, unnamed_visitor *visit, void *context) {
    for (size_t i = 0; i < frames->pending_count && frames->unnamed_count > 0; i++) {
        struct pending_frame *pending = &frames->pending[i];
        if (!is_pending(pending->frame))
            continue;
        struct symbol symbol;
        if (!locate_again(frames, pending, &symbol))
            name(frames, pending, pending->function);
        else if (takes_any_name || (has_final_name(&symbol) && !symbol.awaits_lines))
            name(frames, pending, intern_symbol(frames, &symbol));
        else if (has_final_name(&symbol))
            pending->function = intern_symbol(frames, &symbol);
        else if (visit != NULL)
            visit(context, pending->site.address, pending->site.seen_ns, &symbol);
    }
}

void frames_name_pending(struct frames *frames, unnamed_visitor *visit, void *context) {
    look_up_pending(frames, false, visit, context);
}

void frames_settle(struct frames *frames) {
    look_up_pending(frames, true, NULL, NULL);
}

struct frame_facts frames_facts(const struct frames *frames, uint32_t id) {
    struct frame frame = frame_table_get(&frames->names, id);
    struct frame_origin origin = id == FRAME_OVERFLOW ? (struct frame_origin){.is_marker = true} : frames->origins[id];
    return (struct frame_facts){frame.name, frame.module, frame.lines, origin.is_marker, origin.kind, origin.role};
}
