#include "daemon/heap/static_order.h"

#include "base/macros.h"

#include <stdlib.h>

#define NONE UINT32_MAX

/* Past this many candidates in all, the remaining gaps are left undecided. */
#define MAX_WORK ((size_t)50000000)

struct assembly_state {
    uint32_t
        runs; /* of anchors in their order. More than one: it is loaded several times, and its order says nothing. */
    uint32_t nearest; /* in a sweep, its least far field that the static before may be */
    size_t step;      /* for which `nearest` holds */
};

struct solver {
    const struct static_order *order;
    struct assembly_state *assemblies;
    size_t step, work;
};

/* The statics between two anchors, or before the first or after the last. */
struct gap {
    size_t begin, end;
    uint32_t before, after; /* the anchors' fields, or NONE */
    size_t candidate_count;
    bool has_stranger; /* a static with no candidate */
};

static uint32_t assembly_of(const struct solver *solver, uint32_t field) {
    return field != NONE ? solver->order->fields[field].assembly : NONE;
}

static struct gap gap_at(const struct static_order *order, size_t begin) {
    struct gap gap = {begin, begin, begin > 0 ? order->statics[begin - 1].candidates[0] : NONE, NONE, 0, false};
    for (; gap.end < order->static_count && order->statics[gap.end].candidate_count != 1; gap.end++) {
        gap.candidate_count += order->statics[gap.end].candidate_count;
        gap.has_stranger |= order->statics[gap.end].candidate_count == 0;
    }
    if (gap.end < order->static_count)
        gap.after = order->statics[gap.end].candidates[0];
    return gap;
}

static bool is_within_run(const struct solver *solver, const struct gap *gap) {
    return gap->after != NONE && gap->before < gap->after &&
           assembly_of(solver, gap->before) == assembly_of(solver, gap->after);
}

static void count_runs(struct solver *solver) {
    for (uint32_t i = 0; i < solver->order->assembly_count; i++)
        solver->assemblies[i].runs = 0;
    for (struct gap gap = gap_at(solver->order, 0); gap.after != NONE; gap = gap_at(solver->order, gap.end + 1))
        solver->assemblies[assembly_of(solver, gap.after)].runs += !is_within_run(solver, &gap);
}

/* An anchor that no neighbour bears out may be a namesake in an assembly that we cannot see. */
static void drop_doubtful_anchors(struct solver *solver) {
    const struct static_order *order = solver->order;
    for (struct gap gap = gap_at(order, 0), next; gap.after != NONE; gap = next) {
        next = gap_at(order, gap.end + 1);
        bool is_alone = !is_within_run(solver, &gap) && !is_within_run(solver, &next);
        if (is_alone && (order->lacks_assemblies || gap.has_stranger || next.has_stranger ||
                         solver->assemblies[assembly_of(solver, gap.after)].runs > 1))
            order->statics[gap.end].candidate_count = 0;
    }
}

/* One way through a gap, and what the static that it has last passed may be. */
struct sweep {
    bool is_forward;
    uint32_t from, to; /* the assemblies of the anchors */
    size_t exits;      /* how many assemblies could end with that static, up to 2 */
    uint32_t exit;     /* the first of them */
};

/* The statics of an assembly with one run of anchors all lie around that run. */
static bool is_free(const struct solver *solver, uint32_t assembly) {
    return solver->assemblies[assembly].runs != 1;
}

static bool comes_before(const struct sweep *sweep, uint32_t a, uint32_t b) {
    return sweep->is_forward ? a < b : a > b;
}

static void note_possible(struct solver *solver, struct sweep *sweep, uint32_t field) {
    uint32_t assembly = assembly_of(solver, field);
    struct assembly_state *state = &solver->assemblies[assembly];
    if (state->step != solver->step || comes_before(sweep, field, state->nearest))
        state->nearest = field;
    bool can_end = is_free(solver, assembly) || (assembly == sweep->from && assembly != sweep->to);
    if (can_end && state->step != solver->step && sweep->exits++ == 0)
        sweep->exit = assembly;
    state->step = solver->step;
}

static bool can_follow(const struct solver *solver, const struct sweep *sweep, uint32_t field) {
    uint32_t assembly = assembly_of(solver, field);
    const struct assembly_state *state = &solver->assemblies[assembly];
    if (state->step == solver->step && (state->runs > 1 || comes_before(sweep, state->nearest, field)))
        return true;
    bool can_begin = is_free(solver, assembly) || (assembly == sweep->to && assembly != sweep->from);
    return can_begin && (sweep->exits > 1 || (sweep->exits == 1 && sweep->exit != assembly));
}

static void sweep_static(struct solver *solver, struct sweep *sweep, const struct listed_static *listed, bool *is_out) {
    for (uint32_t i = 0; i < listed->candidate_count; i++)
        is_out[i] |= !can_follow(solver, sweep, listed->candidates[i]);
    solver->step++;
    sweep->exits = 0;
    for (uint32_t i = 0; i < listed->candidate_count; i++)
        if (!is_out[i])
            note_possible(solver, sweep, listed->candidates[i]);
}

/* Rules out the candidates that no order leads to. `is_out` has a place for each, static by static. */
static void sweep_gap(struct solver *solver, const struct gap *gap, bool is_forward, bool *is_out) {
    uint32_t start = is_forward ? gap->before : gap->after, goal = is_forward ? gap->after : gap->before;
    struct sweep sweep = {is_forward, assembly_of(solver, start), assembly_of(solver, goal), start == NONE, NONE};
    solver->step++;
    if (start != NONE)
        note_possible(solver, &sweep, start);
    for (size_t i = 0, passed = 0; i < gap->end - gap->begin; i++) {
        const struct listed_static *listed = &solver->order->statics[is_forward ? gap->begin + i : gap->end - 1 - i];
        size_t place = is_forward ? passed : gap->candidate_count - passed - listed->candidate_count;
        sweep_static(solver, &sweep, listed, is_out + place);
        passed += listed->candidate_count;
    }
}

/* To be the only one left is not enough for a candidate that is far from any anchor, when its rivals fell only because
 * their assemblies have anchors elsewhere: one of those may have been loaded again. */
static uint32_t choose(const struct solver *solver, const struct gap *gap, const struct listed_static *listed,
                       const bool *is_out) {
    const struct declared_field *fields = solver->order->fields, *chosen = NULL;
    for (uint32_t i = 0; i < listed->candidate_count; i++) {
        const struct declared_field *field = &fields[listed->candidates[i]];
        if (!is_out[i] && chosen != NULL && field->full_name != chosen->full_name)
            return 0;
        chosen = is_out[i] ? chosen : field;
    }
    if (chosen == NULL)
        return 0;
    bool is_beside_anchor =
        chosen->assembly == assembly_of(solver, gap->before) || chosen->assembly == assembly_of(solver, gap->after);
    for (uint32_t i = 0; !is_beside_anchor && i < listed->candidate_count; i++) {
        const struct declared_field *rival = &fields[listed->candidates[i]];
        if (rival->assembly != chosen->assembly && rival->full_name != chosen->full_name)
            return 0;
    }
    return chosen->full_name;
}

static bool decide_gap(struct solver *solver, const struct gap *gap) {
    if (gap->begin == gap->end || gap->has_stranger ||
        (solver->order->lacks_assemblies && !is_within_run(solver, gap)) ||
        (solver->work += gap->candidate_count) > MAX_WORK)
        return true;
    bool *is_out = calloc(gap->candidate_count, sizeof *is_out);
    if (is_out == NULL)
        return false;
    sweep_gap(solver, gap, true, is_out);
    sweep_gap(solver, gap, false, is_out);
    for (size_t i = gap->begin, place = 0; i < gap->end; i++) {
        struct listed_static *listed = &solver->order->statics[i];
        listed->full_name = choose(solver, gap, listed, is_out + place);
        place += listed->candidate_count;
    }
    free(is_out);
    return true;
}

bool static_order_decide(const struct static_order *order) {
    struct solver solver = {order, .assemblies = calloc(MAX(order->assembly_count, 1), sizeof *solver.assemblies)};
    if (solver.assemblies == NULL)
        return false;
    count_runs(&solver);
    drop_doubtful_anchors(&solver);
    count_runs(&solver);
    for (size_t i = 0; i < order->static_count; i++) {
        struct listed_static *listed = &order->statics[i];
        listed->full_name = listed->candidate_count == 1 ? order->fields[listed->candidates[0]].full_name : 0;
    }
    bool has_memory = true;
    for (size_t begin = 0; has_memory && begin < order->static_count;) {
        struct gap gap = gap_at(order, begin);
        has_memory = decide_gap(&solver, &gap);
        begin = gap.end + 1;
    }
    free(solver.assemblies);
    return has_memory;
}
