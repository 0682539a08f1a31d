#include "daemon/target/captures.h"

#include "base/runtime_traits.h"
#include "daemon/collect/requests.h"
#include "daemon/findings/triggers.h"

#include <stdlib.h>

#define CAPTURE_NS (12 * NS_PER_SECOND) /* longer than from one burst to the next */
#define LAST_STACKS_NS NS_PER_SECOND    /* before the end */
#define SHORTEST_REST_NS (15 * NS_PER_SECOND)
#define STACKS_SECONDS 0.4   /* of the sampler, for both times */
#define STACKS_OF_BUDGET 0.2 /* bursts leave a quarter unused */
#define NATIVE_RETRY_NS NS_PER_HOUR
#define REQUESTED_TYPES (PROFILE_BIT(PROFILE_WALL) | PROFILE_BIT(PROFILE_AWAIT) | PROFILE_BIT(PROFILE_NATIVE))

struct captures {
    const struct target_context *context;
    struct windows *windows;
    struct triggers triggers;
    int64_t due_ns;
    int64_t reviewed_ns;

    struct capture_order running; /* no reason between captures */
    int64_t end_ns;
    int64_t stacks_due_ns; /* or NEVER */
    int64_t rest_until_ns;
    int64_t requested_until_ns; /* until it has started; else 0 */
    bool is_requested;          /* the one that runs */
    uint64_t count;

    int64_t stacks_asked_ns; /* while they are being taken; else 0 */
    struct thread_dump *dumps[WINDOW_MAX_DUMPS - 1];

    bool watches_native;
    struct error native_refusal;
    int64_t native_retry_ns;
};

struct captures *captures_new(const struct target_context *context, struct windows *windows) {
    struct captures *captures = malloc(sizeof *captures);
    if (captures == NULL)
        return NULL;
    *captures = (struct captures){context, windows, .stacks_due_ns = NEVER};
    triggers_init(&captures->triggers, &context->settings.thresholds);
    return captures;
}

void captures_free(struct captures *captures) {
    if (captures == NULL)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(captures->dumps); i++)
        thread_dump_free(captures->dumps[i]);
    triggers_free(&captures->triggers);
    free(captures);
}

/* A process with no type on is left alone, and an older runtime does not bear sessions that come and go. */
static bool are_possible(const struct target_context *context) {
    return target_is_running(context) && context->phase.has_begun && context->chosen_types != 0 &&
           runtime_traits(context->candidate.version.major)->survives_session_churn;
}

static bool are_automatic(const struct target_context *context) {
    return context->settings.captures && are_possible(context);
}

/* Stacks */

/* In a window too long to hold them all, the latest replace those before them. */
static void on_stacks(void *state, struct window_result *result, const struct error *err) {
    (void)err;
    struct captures *captures = state;
    captures->stacks_asked_ns = 0;
    if (result != NULL && result->threads != NULL && result->threads->count > 0) {
        size_t place = 0;
        while (place + 1 < ARRAY_LENGTH(captures->dumps) && captures->dumps[place] != NULL)
            place++;
        thread_dump_free(captures->dumps[place]);
        captures->dumps[place] = result->threads;
        result->threads = NULL;
    }
    window_result_free(result);
}

static void take_stacks(struct captures *captures, struct windows_moment moment) {
    int64_t last_ns = captures->end_ns - LAST_STACKS_NS;
    captures->stacks_due_ns = moment.now_ns < last_ns - LAST_STACKS_NS ? last_ns : NEVER;
    unsigned types = PROFILE_BIT(PROFILE_WALL) | (captures->context->chosen_types & PROFILE_BIT(PROFILE_LOCKS));
    struct slice_options options = {types, THREAD_DUMP_PATIENCE_NS, on_stacks, captures};
    struct slice *slice = windows_start_slice(captures->windows, &options, moment, &(struct error){0});
    if (slice == NULL)
        return;
    slice_take_stacks(slice);
    captures->stacks_asked_ns = moment.now_ns;
}

bool captures_cover(const struct captures *captures, const struct window *window) {
    return captures->stacks_asked_ns == 0 || captures->stacks_asked_ns >= window->end_ns;
}

void captures_exchange(struct captures *captures, struct window_result *result) {
    if (are_automatic(captures->context))
        triggers_see_requests(&captures->triggers, &result->series, clock_monotonic());
    for (size_t i = 0; i < ARRAY_LENGTH(captures->dumps); i++) {
        struct thread_dump *dump = captures->dumps[i];
        if (dump == NULL || profile_get_info(dump->names)->start_ns > result->start_unix_ns + result->duration_ns)
            continue;
        window_result_add_dump(result, DUMP_ALL_THREADS, dump);
        captures->dumps[i] = NULL;
    }
}

/* Steps */

static void review(struct captures *captures, const struct vitals *vitals, int64_t now_ns) {
    const struct target_context *context = captures->context;
    struct requests *requests = pipeline_context(context->pipeline)->requests;
    captures->reviewed_ns = now_ns;
    struct readings readings = readings_of_vitals(vitals);
    triggers_see_vitals(&captures->triggers, &readings, now_ns);
    triggers_see_lock_wait(&captures->triggers, pipeline_longest_lock_wait(context->pipeline, context->phase.merged_ns),
                           now_ns);
    if (requests_signs(requests)->inbound_ns == 0)
        return;
    struct long_requests long_ones;
    requests_list_long(requests, context->phase.merged_ns, &long_ones);
    triggers_see_long_requests(&captures->triggers, &long_ones, now_ns);
}

static void step_native(struct captures *captures, const struct capture_conditions *conditions, int64_t now_ns) {
    if ((captures_types(captures) & PROFILE_BIT(PROFILE_NATIVE)) != 0 && conditions->native_refusal->code != 0) {
        captures->native_refusal = *conditions->native_refusal;
        captures->native_retry_ns = now_ns + NATIVE_RETRY_NS;
        captures->running.types &= ~PROFILE_BIT(PROFILE_NATIVE);
    }
    captures->watches_native = are_automatic(captures->context) && triggers_want_native(&captures->triggers, now_ns) &&
                               now_ns >= captures->native_retry_ns &&
                               (captures->watches_native || conditions->has_room);
}

static void begin(struct captures *captures, struct capture_order order, int64_t end_ns) {
    captures->running = order;
    captures->end_ns = end_ns;
    captures->stacks_due_ns = 0;
    captures->count++;
}

/* Stacks are taken whatever the budget, so the rest after them pays for that. */
static void end(struct captures *captures, double sampler_cost, int64_t now_ns) {
    double seconds = STACKS_SECONDS * sampler_cost / (STACKS_OF_BUDGET * captures->context->overhead);
    captures->rest_until_ns = now_ns + MAX((int64_t)(seconds * NS_PER_SECOND) - CAPTURE_NS, SHORTEST_REST_NS);
    captures->running = (struct capture_order){0};
    captures->stacks_due_ns = NEVER;
    if (captures->is_requested)
        windows_rotate(captures->windows); /* whoever asked is waiting for it to be stored */
    captures->is_requested = false;
}

static void begin_if_due(struct captures *captures, bool has_room, int64_t now_ns) {
    if (captures->requested_until_ns != 0) {
        bool is_possible = has_room && are_possible(captures->context);
        begin(captures, (struct capture_order){"a diagnosis has asked for it", is_possible ? REQUESTED_TYPES : 0},
              MAX(captures->requested_until_ns, captures->is_requested ? captures->end_ns : 0));
        captures->requested_until_ns = 0;
        captures->is_requested = true;
    } else if (has_room && are_automatic(captures->context) && captures->running.reason == NULL &&
               now_ns >= captures->rest_until_ns) {
        struct capture_order order = triggers_take(&captures->triggers, now_ns);
        if (order.reason != NULL)
            begin(captures, order, now_ns + CAPTURE_NS);
    }
}

bool captures_are_due(const struct captures *captures, int64_t now_ns) {
    return now_ns >= captures->due_ns && captures->context->phase.has_begun;
}

int64_t captures_step(struct captures *captures, const struct capture_conditions *conditions,
                      struct windows_moment moment) {
    int64_t now_ns = moment.now_ns;
    bool is_allowed = captures->is_requested || are_automatic(captures->context);
    if (captures->running.reason != NULL && (now_ns >= captures->end_ns || !is_allowed))
        end(captures, conditions->sampler_cost, now_ns);
    if (are_automatic(captures->context) && now_ns - captures->reviewed_ns >= TRIGGERS_STEP_NS)
        review(captures, &conditions->vitals, now_ns);
    step_native(captures, conditions, now_ns);
    begin_if_due(captures, conditions->has_room, now_ns);
    if (now_ns >= captures->stacks_due_ns && captures->stacks_asked_ns == 0 && conditions->has_room &&
        are_possible(captures->context))
        take_stacks(captures, moment);
    bool is_running = captures->running.reason != NULL;
    captures->due_ns = is_running ? 0 : now_ns + TRIGGERS_STEP_NS;
    return is_running ? captures->end_ns : NEVER;
}

void captures_request(struct captures *captures, int64_t duration_ns, int64_t now_ns) {
    captures->requested_until_ns = MAX(captures->requested_until_ns, now_ns + duration_ns);
    captures->due_ns = 0;
}

unsigned captures_types(const struct captures *captures) {
    unsigned types = captures->running.types | (captures->watches_native ? PROFILE_BIT(PROFILE_NATIVE) : 0);
    return captures->context->chosen_types != 0 ? types : 0;
}

void captures_describe(const struct captures *captures, struct process_status *status) {
    const struct capture_order *running = &captures->running;
    int64_t now_ns = clock_monotonic();
    status->captures = captures->count;
    status->captured_types = captures_types(captures) & ~status->types;
    if (running->reason != NULL)
        process_status_note(status, "A capture is taking every thread's stack%s%s, because %s.",
                            running->types != 0 ? " and " : "",
                            running->types != 0 ? profile_type_list(running->types).text : "", running->reason);
    if ((status->types & PROFILE_BIT(PROFILE_NATIVE)) != 0)
        return;
    if (captures->watches_native)
        process_status_note(status, "native is on for a while, because memory has grown outside the managed heap.");
    else if (triggers_want_native(&captures->triggers, now_ns) && now_ns < captures->native_retry_ns)
        process_status_note(status, "Memory has grown outside the managed heap, but native cannot be had: %s.",
                            captures->native_refusal.text);
}
