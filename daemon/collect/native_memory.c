#include "daemon/collect/native_memory.h"

#include "base/clock.h"
#include "base/macros.h"

#include <unistd.h>

/* A page this young may be a passing buffer's. In a gap, another stack could take its place unseen. */
#define PASSING_NS (50 * NS_PER_MS)

void native_memory_init(struct native_memory *memory, const struct collect_context *context, int64_t now_ns) {
    *memory = (struct native_memory){.tracker = {MAX(context->limits.tracked_objects, 4),
                                                 (uint64_t)sysconf(_SC_PAGESIZE), .random = {(uint64_t)now_ns}},
                                     .burst.start_ns = now_ns};
    kept_stacks_init(&memory->stacks, context);
}

void native_memory_free(struct native_memory *memory) {
    page_tracker_free(&memory->tracker);
    kept_stacks_free(&memory->stacks);
}

static void renumber(void *owner, struct stack_copier *copier) {
    const struct page_tracker *tracker = owner;
    for (size_t i = 0; i < tracker->count; i++)
        if (tracker->pages[i].stack != PAGE_NO_STACK)
            tracker->pages[i].stack = stack_copier_copy(copier, tracker->pages[i].stack);
}

void native_memory_set_stack(struct native_memory *memory, const struct collect_context *context,
                             struct page_touch touch, const struct raw_stack *stack, uint32_t mark) {
    if (!page_tracker_has(&memory->tracker, touch))
        return;
    if (kept_stacks_need_compaction(&memory->stacks, memory->tracker.count))
        kept_stacks_compact(&memory->stacks, context, renumber, &memory->tracker);
    page_tracker_set_stack(&memory->tracker, touch, kept_stacks_add(&memory->stacks, stack, mark));
}

void native_memory_note_gap(struct native_memory *memory, int64_t time_ns) {
    memory->totals.has_gaps = true;
    page_tracker_forget_since(&memory->tracker, time_ns - PASSING_NS);
}

/* A burst speaks for a pause only after the next burst, in which the pages of passing buffers fault again and go. */
void native_memory_pause(struct native_memory *memory, int64_t time_ns) {
    if (memory->burst.end_ns != 0)
        return;
    struct listened_time former = memory->former_burst;
    double echo =
        (double)(memory->burst.start_ns - former.end_ns) / (double)MAX(former.end_ns - former.start_ns, PASSING_NS);
    for (size_t i = 0; i < memory->tracker.count; i++) {
        struct tracked_page *page = &memory->tracker.pages[i];
        if (page->touched_ns >= former.start_ns && page->touched_ns < former.end_ns)
            page->echo = (float)echo;
    }
    memory->burst.end_ns = time_ns - PASSING_NS;
    memory->totals.has_paused = true;
    page_tracker_forget_since(&memory->tracker, memory->burst.end_ns);
}

void native_memory_resume(struct native_memory *memory, int64_t time_ns) {
    memory->former_burst = memory->burst;
    memory->burst = (struct listened_time){.start_ns = time_ns};
}

void native_memory_lose_sight(struct native_memory *memory) {
    memory->totals.has_looked = false;
    memory->totals.has_gaps = true;
    memory->burst.end_ns = memory->former_burst.end_ns = 0;
}

void native_memory_end_look(struct native_memory *memory, const struct page_look *look) {
    struct native_totals *totals = &memory->totals;
    int64_t followed_bytes = page_tracker_end_look(&memory->tracker, look);
    *totals = (struct native_totals){.has_looked = true,
                                     .has_gaps = totals->has_gaps,
                                     .has_paused = totals->has_paused,
                                     .lacks_totals = !look->has_totals};
    if (!look->has_totals)
        return;
    for (enum memory_use use = 0; use < USE_COUNT; use++) {
        int64_t bytes = MAX(look->held_bytes[use] - (use == USE_NATIVE ? followed_bytes : 0), 0);
        if (!memory->has_first_totals)
            memory->first_bytes[use] = bytes;
        totals->older_bytes += MIN(bytes, memory->first_bytes[use]);
        totals->gained_bytes[use] = MAX(bytes - memory->first_bytes[use], 0);
    }
    memory->has_first_totals = true;
}

static bool counts_in(const struct tracked_page *page, const struct window *window) {
    return page->is_held && page->touched_ns < window->end_ns && page->stack != PAGE_NO_STACK;
}

/* Echoes get no more than has really come. */
static double granted_share(const struct native_memory *memory, const struct window *window) {
    double claimed_bytes = 0;
    for (size_t i = 0; i < memory->tracker.count; i++)
        if (counts_in(&memory->tracker.pages[i], window))
            claimed_bytes += (double)memory->tracker.pages[i].bytes * memory->tracker.pages[i].echo;
    return claimed_bytes > 0 ? MIN((double)memory->totals.gained_bytes[USE_NATIVE] / claimed_bytes, 1) : 0;
}

void native_memory_fill(const struct native_memory *memory, struct window *window) {
    const struct page_tracker *tracker = &memory->tracker;
    struct stack_copier copier = kept_stacks_copier(&memory->stacks, window, PROFILE_NATIVE);
    struct native_totals *totals = &window->native;
    double granted = granted_share(memory, window);
    *totals = memory->totals;
    totals->page_bytes = (int64_t)tracker->page_bytes;
    for (size_t i = 0; i < tracker->count; i++) {
        const struct tracked_page *page = &tracker->pages[i];
        if (!counts_in(page, window))
            continue;
        int64_t echoed_bytes = (int64_t)((double)page->bytes * page->echo * granted);
        int64_t bytes = page->bytes + echoed_bytes;
        stack_table_add(copier.table, stack_copier_copy(&copier, page->stack),
                        (bytes + totals->page_bytes / 2) / totals->page_bytes, bytes);
        totals->gained_bytes[USE_NATIVE] -= echoed_bytes;
        totals->samples++;
    }
    map_free(&copier.copies);
}
