#include "daemon/collect/kernel_stacks.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/collect/gc_stats.h"
#include "daemon/collect/native_memory.h"
#include "daemon/collect/native_stack.h"

#include <stdlib.h>
#include <string.h>

/* Enough for the samples of a few cores while a rundown is under way. */
#define WAITING_LIMIT_BYTES (64 * MIB)

enum { ACTIVITY_SIZE = 256 };

struct sample_facts {
    int64_t period_ns;
    uint32_t mark;
    bool is_chain_cut;
    char thread_name[16];
    bool is_in_burst;
    struct address_range page;
};

/* The event's stack is the chain, unless the payload ends after the facts: then it is the result. */
struct payload {
    struct sample_facts facts;
    uint64_t registers[REGISTER_COUNT];
    uint8_t bytes[KERNEL_STACK_MAX_BYTES];
};

struct waiting_sample {
    struct waiting_sample *next;
    size_t size;
    uint64_t awaited;
    struct sample_facts facts;
    char activity[ACTIVITY_SIZE];
    struct stack_copy copy;
    uint64_t words[]; /* its chain, then its bytes */
};

static struct walker walker_of(struct kernel_stacks *stacks, bool is_early) {
    return (struct walker){stacks->context->code.symbols, &stacks->rules, is_early, &THIS_MACHINE};
}

static uint32_t mark_of_end(enum walk_end end, bool is_chain_cut) {
    if (end == WALK_AT_ROOT)
        return 0;
    return end == WALK_CUT || is_chain_cut ? NATIVE_MARK_CUT : NATIVE_MARK_MAY_BE_CUT;
}

static uint32_t mark_of(const struct walk *walk, bool is_chain_cut) {
    return mark_of_end(walk->end, is_chain_cut) | (walk->is_unoptimized ? NATIVE_MARK_UNOPTIMIZED : 0) |
           (walk->is_guessed ? NATIVE_MARK_GUESSED : 0);
}

void kernel_stacks_push(struct kernel_stacks *stacks, const struct kernel_capture *capture, struct merger *merger,
                        struct merger_source *source) {
    const struct stack_copy *copy = &capture->copy;
    struct payload payload;
    payload.facts = (struct sample_facts){capture->period_ns,
                                          NATIVE_MARK | (capture->in_kernel ? NATIVE_MARK_IN_KERNEL : 0),
                                          capture->is_chain_cut,
                                          "",
                                          false,
                                          capture->page};
    text_copy(payload.facts.thread_name, sizeof payload.facts.thread_name, capture->thread_name);
    struct event event = {EVENT_KERNEL_SAMPLE,
                          .body = {.time_ns = copy->time_ns,
                                   .thread_id = capture->thread_id,
                                   .payload = (const void *)&payload,
                                   .payload_size = sizeof payload.facts,
                                   .stack = copy->chain,
                                   .stack_depth = (uint32_t)MIN(copy->chain_depth, WALK_MAX_DEPTH)}};
    struct walk walk;
    struct walker walker = walker_of(stacks, true);
    if (copy->size > 0)
        walk_stack(&walker, copy, &walk);
    if (copy->size == 0) {
        payload.facts.mark |= mark_of_end(WALK_WITH_CHAIN, capture->is_chain_cut) |
                              (capture->is_unoptimized ? NATIVE_MARK_UNOPTIMIZED : 0);
    } else if (walk.awaited == 0) {
        payload.facts.mark |= mark_of(&walk, capture->is_chain_cut);
        event.body.stack = walk.addresses;
        event.body.stack_depth = (uint32_t)walk.depth;
    } else {
        size_t size = MIN(copy->size, sizeof payload.bytes);
        memcpy(payload.registers, copy->registers, sizeof payload.registers);
        memcpy(payload.bytes, copy->bytes, size);
        event.body.payload_size = (uint32_t)(offsetof(struct payload, bytes) + size);
    }
    merger_push(merger, source, &event);
}

bool kernel_stacks_is_fault(const struct event *event) {
    struct sample_facts facts;
    memcpy(&facts, event->body.payload, sizeof facts);
    return facts.page.end != 0;
}

static void add_fault(const struct collect_context *context, const struct sample_facts *facts,
                      const struct raw_stack *stack) {
    struct page_touch touch = {stack->time_ns, facts->page.start, facts->page.end - facts->page.start};
    if (context->native != NULL)
        native_memory_set_stack(context->native, context, touch, stack, facts->mark);
}

/* A sample that has waited may belong to a window that has closed meanwhile. */
static void add(const struct kernel_stacks *stacks, const struct sample_facts *facts, struct raw_stack stack,
                bool has_waited) {
    stack.exact_leaf = true;
    stack.thread = facts->thread_name;
    if (facts->page.end != 0) {
        add_fault(stacks->context, facts, &stack);
        return;
    }
    struct sample sample = {stack, facts->mark, .count = 1, .value = facts->period_ns};
    for (struct window *window = stacks->context->windows; window != NULL; window = window->next) {
        bool holds = has_waited ? stack.time_ns >= window->start_ns && stack.time_ns < window->end_ns
                                : window->state == WINDOW_OPEN;
        if (holds && (window->types & PROFILE_BIT(PROFILE_CPU)) != 0)
            window_add(window, PROFILE_CPU, facts->is_in_burst ? LISTENING_IN_BURSTS : LISTENING_CONTINUOUSLY, &sample);
    }
}

static void add_walk(const struct kernel_stacks *stacks, struct sample_facts facts, const struct walk *walk,
                     struct raw_stack stack, bool has_waited) {
    facts.mark |= mark_of(walk, facts.is_chain_cut);
    if (!walk->is_guessed || walk->awaited == 0) /* then more time would have changed nothing about a guess */
        facts.mark &= ~(uint32_t)NATIVE_MARK_CROWDED_OUT;
    stack.addresses = walk->addresses;
    stack.depth = walk->depth;
    add(stacks, &facts, stack, has_waited);
}

/* Returns whether it was added, and freed. */
static bool try_waiting(struct kernel_stacks *stacks, struct waiting_sample *sample, bool is_overdue) {
    struct walker walker = walker_of(stacks, false);
    if (!is_overdue && walk_still_awaits(&walker, sample->awaited, sample->copy.time_ns))
        return false;
    struct walk walk;
    walk_stack(&walker, &sample->copy, &walk);
    sample->awaited = walk.awaited;
    if (walk.awaited != 0 && !is_overdue)
        return false;
    struct raw_stack stack = {sample->copy.time_ns, .activity = sample->activity[0] != '\0' ? sample->activity : NULL};
    add_walk(stacks, sample->facts, &walk, stack, true);
    stacks->waiting_bytes -= sample->size;
    free(sample);
    return true;
}

static void make_room(struct kernel_stacks *stacks, size_t size) {
    size_t limit = MIN(stacks->context->limits.stack_table_bytes, WAITING_LIMIT_BYTES);
    while (stacks->oldest != NULL && stacks->waiting_bytes + size > limit) {
        struct waiting_sample *sample = stacks->oldest;
        stacks->oldest = sample->next;
        sample->facts.mark |= NATIVE_MARK_CROWDED_OUT;
        (void)try_waiting(stacks, sample, true);
    }
}

static bool keep_waiting(struct kernel_stacks *stacks, const struct sample_facts *facts, const struct stack_copy *copy,
                         uint64_t awaited) {
    size_t chain_size = copy->chain_depth * sizeof *copy->chain;
    size_t size = sizeof(struct waiting_sample) + chain_size + copy->size;
    make_room(stacks, size);
    struct waiting_sample *sample = malloc(size);
    if (sample == NULL)
        return false;
    *sample = (struct waiting_sample){.size = size, .awaited = awaited, .facts = *facts, .copy = *copy};
    if (stacks->context->activity != NULL)
        text_copy(sample->activity, sizeof sample->activity, stacks->context->activity);
    sample->copy.chain = chain_size > 0 ? memcpy(sample->words, copy->chain, chain_size) : sample->words;
    sample->copy.bytes = memcpy(sample->words + copy->chain_depth, copy->bytes, copy->size);
    *(stacks->oldest != NULL ? &stacks->newest->next : &stacks->oldest) = sample;
    stacks->newest = sample;
    stacks->waiting_bytes += size;
    return true;
}

static void feed_copy(struct kernel_stacks *stacks, const struct sample_facts *facts,
                      const struct nettrace_event *body) {
    struct stack_copy copy = {body->time_ns, .bytes = body->payload + offsetof(struct payload, bytes),
                              .size = body->payload_size - offsetof(struct payload, bytes), .chain = body->stack,
                              .chain_depth = body->stack_depth};
    memcpy(copy.registers, body->payload + offsetof(struct payload, registers), sizeof copy.registers);
    struct walker walker = walker_of(stacks, false);
    struct walk walk;
    walk_stack(&walker, &copy, &walk);
    if (walk.awaited == 0 || !keep_waiting(stacks, facts, &copy, walk.awaited))
        add_walk(stacks, *facts, &walk, (struct raw_stack){body->time_ns, .activity = stacks->context->activity},
                 false);
}

static bool is_collector_thread(const char *name) {
    return strcmp(name, ".NET Server GC") == 0 || strcmp(name, ".NET BGC") == 0 || strcmp(name, ".NET Background") == 0;
}

void kernel_stacks_feed(struct kernel_stacks *stacks, const struct event *event) {
    const struct collect_context *context = stacks->context;
    const struct nettrace_event *body = &event->body;
    struct sample_facts facts;
    memcpy(&facts, body->payload, sizeof facts);
    facts.is_in_burst = context->feeds.states[FEED_KERNEL].limited;
    if (facts.page.end == 0)
        facts.period_ns = feed_weighed(&context->feeds.states[FEED_KERNEL], facts.period_ns);
    if (gc_stats_paused(context->gc) || is_collector_thread(facts.thread_name))
        facts.mark |= NATIVE_MARK_IN_COLLECTION;
    if (body->payload_size > sizeof facts) {
        feed_copy(stacks, &facts, body);
        return;
    }
    struct raw_stack stack = {body->time_ns, body->stack, body->stack_depth, .activity = context->activity};
    add(stacks, &facts, stack, false);
}

static bool is_unloaded(const struct code_events *code, uint64_t address, int64_t time_ns) {
    struct method_body body;
    return symbols_find_body(code->symbols, address, time_ns, &body) &&
           !symbols_find_body(code->symbols, address, code->unloaded_ns + 1, &body);
}

static bool holds_unloaded(const struct code_events *code, const struct stack_copy *copy) {
    bool holds = false;
    for (size_t i = 0; i < copy->chain_depth && !holds; i++)
        holds = is_unloaded(code, (copy->chain[i] - (i > 0)) & INT64_MAX, copy->time_ns);
    return holds;
}

static void retry(struct kernel_stacks *stacks, int64_t overdue_ns, bool releases_unloaded) {
    for (struct waiting_sample **link = &stacks->oldest, *sample; (sample = *link) != NULL;) {
        struct waiting_sample *next = sample->next;
        bool is_overdue = sample->copy.time_ns < overdue_ns ||
                          (releases_unloaded && holds_unloaded(&stacks->context->code, &sample->copy));
        if (try_waiting(stacks, sample, is_overdue)) {
            *link = next;
        } else {
            stacks->newest = sample;
            link = &sample->next;
        }
    }
}

void kernel_stacks_retry(struct kernel_stacks *stacks, int64_t overdue_ns) {
    retry(stacks, overdue_ns, false);
}

void kernel_stacks_release_unloaded(struct kernel_stacks *stacks) {
    if (stacks->released_ns != stacks->context->code.unloaded_ns)
        retry(stacks, INT64_MIN, true);
    stacks->released_ns = stacks->context->code.unloaded_ns;
}

bool kernel_stacks_wait_before(const struct kernel_stacks *stacks, int64_t time_ns) {
    return stacks->oldest != NULL && stacks->oldest->copy.time_ns < time_ns;
}

size_t kernel_stacks_bytes(const struct kernel_stacks *stacks) {
    return stacks->waiting_bytes + rule_table_bytes(&stacks->rules);
}

void kernel_stacks_free(struct kernel_stacks *stacks) {
    for (struct waiting_sample *sample; (sample = stacks->oldest) != NULL; free(sample))
        stacks->oldest = sample->next;
    rule_table_free(&stacks->rules);
}
