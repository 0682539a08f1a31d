#include "daemon/collect/async_frames.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/collect/resumed.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

bool async_frame_is_machinery(const char *name) {
    return text_starts_with(name, "System.Runtime.CompilerServices.") ||
           text_starts_with(name, "System.Threading.Tasks.TplEventSource.") ||
           text_starts_with(name, "System.Diagnostics.Tracing.") || resume_part_of(name) != RESUME_NONE ||
           strcmp(name, "[System.Private.CoreLib.dll]") == 0;
}

static uint64_t call_before(uint64_t return_address) {
    return (return_address - 1) & INT64_MAX;
}

static uint32_t generation_for(const struct symbols *symbols, uint32_t function) {
    return 1 + (uint32_t)(function != 0 ? symbols_reuse_generation(symbols) : symbols_generation(symbols));
}

static struct async_frame frame_at(struct async_frames *frames, uint64_t address, int64_t time_ns) {
    struct async_frame *frame = &frames->cache[map_slot(address, ASYNC_CACHED_ADDRESSES)];
    if (frame->address == address && frame->generation == generation_for(frames->symbols, frame->function))
        return *frame;
    struct symbol symbol;
    symbols_lookup(frames->symbols, call_before(address), time_ns, &symbol);
    uint32_t function = symbol.kind == SYMBOL_METHOD ? (uint32_t)XXH3_64bits(symbol.name, strlen(symbol.name)) | 1 : 0;
    *frame = (struct async_frame){address,
                                  generation_for(frames->symbols, function),
                                  function,
                                  function != 0 && async_frame_is_machinery(symbol.name),
                                  resume_part_of(symbol.name) == RESUME_BOX,
                                  resume_is_dispatcher(symbol.name),
                                  text_starts_with(symbol.name, "Microsoft.AspNetCore.")};
    return *frame;
}

static size_t skip_machinery(struct async_frames *frames, const struct raw_stack *stack) {
    size_t level = 0;
    while (level + 1 < stack->depth && frame_at(frames, stack->addresses[level], stack->time_ns).is_machinery)
        level++;
    return level;
}

static uint16_t height_of(const struct raw_stack *stack, size_t level) {
    return stack->truncated ? 0 : (uint16_t)(stack->depth - level);
}

/* Precompiled machinery has no name until a rundown. The first named method beyond it is then the best guess. */
struct async_site async_site_of(struct async_frames *frames, const struct raw_stack *stack, struct async_call *call) {
    struct async_site site = {.time_ns = stack->time_ns};
    *call = (struct async_call){0};
    size_t first = skip_machinery(frames, stack);
    for (size_t level = first; level < stack->depth && site.depth < ASYNC_SITE_DEPTH && site.function == 0; level++) {
        struct async_frame frame = frame_at(frames, stack->addresses[level], stack->time_ns);
        if (frame.is_machinery)
            continue;
        site.addresses[site.depth++] = stack->addresses[level];
        site.function = frame.function;
        *call = (struct async_call){frame.function, height_of(stack, level), stack->addresses + level + 1,
                                    stack->depth - level - 1};
    }
    return site;
}

struct async_origin *async_origin_of(struct async_frames *frames, const struct raw_stack *stack) {
    size_t first = skip_machinery(frames, stack);
    size_t limit = MIN(stack->depth, first + RUNTIME_STACK_LIMIT);
    size_t end = first;
    bool is_resumed = false;
    while (end < limit && !is_resumed)
        is_resumed = frame_at(frames, stack->addresses[end++], stack->time_ns).is_box;
    struct async_origin *origin = malloc(async_origin_bytes(end - first));
    if (origin == NULL)
        return NULL;
    *origin =
        (struct async_origin){stack->time_ns, height_of(stack, first), (uint16_t)(end - first),
                              !is_resumed && (stack->truncated || end < stack->depth),
                              is_resumed && frame_at(frames, stack->addresses[end - 1], stack->time_ns).is_dispatcher};
    for (size_t i = 0; i < origin->depth; i++)
        origin->addresses[i] = stack->addresses[first + i];
    return origin;
}

/* Either stack may be cut, so they are compared as far as both go. */
static bool has_callers_of(const struct async_origin *origin, size_t level, const struct async_call *call) {
    size_t count = MIN(origin->depth - level - 1, call->caller_count);
    return count == 0 || memcmp(origin->addresses + level + 1, call->callers, count * sizeof *call->callers) == 0;
}

/* An earlier call of the same method has frames of the same name: its own, and the stub that started it. Either can be
 * at this call's height by chance, but nothing above a frame changes while its call lasts. */
size_t async_origin_find(struct async_frames *frames, const struct async_origin *origin,
                         const struct async_call *call) {
    bool has_heights = origin->height != 0 && call->height != 0;
    bool is_past_own = false;
    for (size_t level = 0; level < origin->depth && call->function != 0; level++) {
        struct async_frame frame = frame_at(frames, origin->addresses[level], origin->time_ns);
        bool is_caller = frame.function == call->function;
        if (is_caller && is_past_own && (!has_heights || origin->height - level == call->height) &&
            has_callers_of(origin, level, call))
            return level;
        is_past_own |= frame.function != 0 && !frame.is_machinery && (has_heights || !is_caller);
    }
    return 0;
}

bool async_origin_passes_server(struct async_frames *frames, const struct async_origin *origin, size_t depth) {
    for (size_t level = 0; level < MIN(depth, origin->depth); level++)
        if (frame_at(frames, origin->addresses[level], origin->time_ns).is_server)
            return true;
    return false;
}

bool async_site_holds(const struct async_frames *frames, const struct async_site *site, uint64_t address) {
    if (site->function == 0)
        return false;
    struct symbol symbol;
    symbols_locate(frames->symbols, call_before(site->addresses[site->depth - 1]), site->time_ns, &symbol);
    struct source_lines lines = symbol.lines;
    symbols_locate(frames->symbols, call_before(address), site->time_ns, &symbol);
    return lines.file != NULL && symbol.lines.file != NULL && lines.first == symbol.lines.first &&
           lines.last == symbol.lines.last;
}
