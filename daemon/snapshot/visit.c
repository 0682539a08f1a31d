#include "daemon/snapshot/visit.h"

#include "base/clock.h"
#include "base/macros.h"

#include <stdlib.h>

#define TICK_MS 50
#define RESET_PATIENCE_NS (30 * NS_PER_SECOND)

enum visit_stage { VISIT_IDLE, VISIT_BEFORE, VISIT_SESSION, VISIT_AFTER };

struct visit {
    struct pipeline *pipeline; /* which every engine needs; ours stays empty */
    struct engine *engine;
    uv_timer_t timer;
    struct visit_order order;
    enum visit_stage stage;
    int64_t stage_ns;   /* when it began */
    int64_t give_up_ns; /* NEVER unless interrupted */
};

static void enter(struct visit *visit, enum visit_stage stage, int64_t now_ns) {
    visit->stage = stage;
    visit->stage_ns = now_ns;
}

static int judge(const struct visit *visit, struct error *err) {
    const struct engine_state *state = engine_state(visit->engine);
    if (visit->give_up_ns != NEVER)
        return error_set(err, -EINTR, "interrupted");
    if (state->has_process_ended && !state->direct.is_whole)
        return error_set(err, -ESRCH, "the process has ended");
    *err = state->direct.failure;
    if (err->code == -ECONNRESET || (err->code == 0 && !state->direct.is_whole))
        error_set(err, -ECONNRESET, "the process broke off the connection; has it ended?");
    return err->code;
}

static void finish(struct visit *visit) {
    struct error err;
    visit->stage = VISIT_IDLE;
    uv_timer_stop(&visit->timer);
    visit->order.done(visit->order.context, judge(visit, &err) < 0 ? &err : NULL);
}

static void step_engine(struct visit *visit, int64_t now_ns) {
    static const struct plan nothing;
    const struct visit_order *order = &visit->order;
    bool is_over = order->is_enough != NULL && (*order->is_enough || now_ns - visit->stage_ns >= order->duration_ns);
    if (is_over || visit->give_up_ns != NEVER)
        engine_stop_direct(visit->engine);
    int64_t give_up_ns = visit->stage == VISIT_SESSION ? NEVER : visit->stage_ns + RESET_PATIENCE_NS;
    engine_note_silence(visit->engine, now_ns);
    merger_advance(pipeline_merger(visit->pipeline), now_ns);
    engine_step(visit->engine, &nothing, MIN(give_up_ns, visit->give_up_ns), now_ns);
}

static void step(uv_timer_t *timer) {
    struct visit *visit = timer->data;
    int64_t now_ns = clock_monotonic();
    step_engine(visit, now_ns);
    const struct engine_state *state = engine_state(visit->engine);
    if (visit->stage == VISIT_SESSION && !state->direct.is_pending)
        enter(visit, VISIT_AFTER, now_ns);
    if (!engine_is_idle(visit->engine))
        return;
    if (visit->stage == VISIT_BEFORE && visit->give_up_ns == NEVER && !state->has_process_ended) {
        enter(visit, VISIT_SESSION, now_ns);
        engine_start_direct(visit->engine, &visit->order.request, now_ns);
    } else {
        finish(visit);
    }
}

static void wake(void *context) {
    struct visit *visit = context;
    if (visit->stage != VISIT_IDLE)
        uv_timer_start(&visit->timer, step, 0, TICK_MS);
}

static void free_visit(struct visit *visit) {
    engine_free(visit->engine);
    pipeline_free(visit->pipeline);
    free(visit);
}

struct visit *visit_open(uv_loop_t *loop, const struct candidate *candidate, const struct settings *settings,
                         struct error *err) {
    static const struct collect_limits limits = {MIB, 1, MIB, MIB};
    struct visit *visit = calloc(1, sizeof *visit);
    if (visit != NULL && (visit->pipeline = pipeline_new(&limits, false, err)) != NULL)
        visit->engine = engine_new(
            &(struct session_context){loop, candidate, settings, visit->pipeline, .wake = wake, .context = visit});
    if (visit == NULL || visit->engine == NULL) {
        if (visit != NULL)
            free_visit(visit);
        error_out_of_memory(err);
        return NULL;
    }
    visit->give_up_ns = NEVER;
    uv_timer_init(loop, &visit->timer);
    visit->timer.data = visit;
    return visit;
}

void visit_start(struct visit *visit, const struct visit_order *order) {
    visit->order = *order;
    if (order->resets_first)
        engine_request_reset(visit->engine);
    uv_update_time(visit->timer.loop); /* the caller may have blocked */
    enter(visit, VISIT_BEFORE, clock_monotonic());
    wake(visit);
}

void visit_interrupt(struct visit *visit, int64_t patience_ns) {
    visit->give_up_ns = MIN(visit->give_up_ns, clock_monotonic() + patience_ns);
    wake(visit);
}

static void on_timer_closed(uv_handle_t *timer) {
    free_visit(timer->data);
}

void visit_close(struct visit *visit) {
    if (visit != NULL)
        uv_close((uv_handle_t *)&visit->timer, on_timer_closed);
}
